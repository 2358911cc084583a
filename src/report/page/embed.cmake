# Writes OUTPUT, which defines what assets.hpp declares, from the files of FOLDER.

set(source "#include \"report/page/assets.hpp\"\n")
foreach(kind html css js)
  file(GLOB files ${FOLDER}/*.${kind})
  string(APPEND source "const std::string_view gpuvet::page::assets::${kind} =\n")
  foreach(file ${files})
    file(READ ${file} text)
    string(APPEND source "R\"asset(${text})asset\"\n")
  endforeach()
  string(APPEND source ";\n")
endforeach()
file(WRITE ${OUTPUT} "${source}")
