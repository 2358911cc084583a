# shellcheck shell=bash
# The compilers and libraries of a release, which build for glibc 2.28 whatever this machine has.
# shellcheck source=scripts/lib/packages.sh
source "$(dirname "${BASH_SOURCE[0]}")/packages.sh"

compilers=$deps/release/compilers
libraries=$deps/release/libraries
compiler_prefix=$compilers/bin/$(uname -m)-conda-linux-gnu

# conda_environment FOLDER FINISH ARGUMENT...: made anew, and then given to the function FINISH, when the arguments change.
conda_environment() {
  local folder=$1 finish=$2
  shift 2
  [[ -f $folder/packages.txt && $(<"$folder/packages.txt") == "$*" ]] && return
  command -v micromamba >/dev/null || die "a release is built with conda-forge's compilers: put micromamba on the PATH"
  say "fetching conda-forge's packages into $folder"
  rm -rf "$folder"
  quietly micromamba create --yes --prefix "$folder" --override-channels --channel conda-forge "$@" ||
    die "micromamba could not install $*"
  "$finish"
  echo "$*" >"$folder/packages.txt"
}

# copy_licenses FOLDER RECORD...: the licences of those packages of conda-meta/, each in a folder of its name and version.
copy_licenses() {
  local record texts
  mkdir -p "$1"
  for record in "${@:2}"; do
    texts=$(python3 -c 'import json, sys; print(json.load(sys.stdin)["link"]["source"])' <"$record")/info/licenses
    if [[ -d $texts ]]; then cp -r "$texts" "$1/$(basename "${record%-*}")"; fi
  done
}

finish_compilers() {
  # conda-forge's GCC would have every program look for libraries in its folder.
  sed -i 's|%{!static:-rpath [^}]*}||' "$compilers"/lib/gcc/*/*/specs
  copy_licenses "$compilers/licenses" "$compilers"/conda-meta/cuda-cudart-static-*.json
}

# conda-forge lacks it, and the distribution's binary needs a newer glibc, so the distribution's source is compiled.
build_xlsxwriter() {
  local work=$libraries/xlsxwriter
  local apt=(apt-get -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=- -o "Dir::State::Lists=$work/lists"
    -o "Dir::Cache=$work")
  mkdir -p "$work/lists/partial" "$work/source" "$libraries/licenses/libxlsxwriter"
  # shellcheck disable=SC2016 # apt's own variables
  apt-get indextargets --no-release-info --format 'deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)' 'Created-By: Packages' |
    sort -u >"$work/sources.list"
  # A source that has only binaries fails the update.
  "${apt[@]}" update >/dev/null 2>&1 || true
  (cd "$work" && quietly "${apt[@]}" source --download-only libxlsxwriter) || die "apt-get could not fetch libxlsxwriter's source"
  tar -xf "$work"/libxlsxwriter_*.orig.tar.* -C "$work/source" --strip-components=1 --exclude='*/test/*'
  {
    quietly cmake -S "$work/source" -B "$work/build" -G Ninja "-DCMAKE_C_COMPILER=$compiler_prefix-gcc" -DCMAKE_BUILD_TYPE=None \
      "-DCMAKE_C_FLAGS=-O1 -ffunction-sections -ffile-prefix-map=$work/=" "-DCMAKE_PREFIX_PATH=$libraries" \
      "-DCMAKE_INSTALL_PREFIX=$libraries" -DCMAKE_INSTALL_LIBDIR=lib &&
      quietly cmake --build "$work/build" --target install
  } || die "could not compile libxlsxwriter"
  cp "$work/source/License.txt" "$libraries/licenses/libxlsxwriter"
  rm -rf "$work"
}

# describe_library NAME CFLAGS LIBS: for pkg-config.
describe_library() {
  printf 'Name: %s\nDescription: %s\nVersion: 0\nCflags: %s\nLibs: %s\n' "$1" "$1" "-I'$libraries/include' $2" \
    "-L'$libraries/lib' $3" >"$libraries/lib/pkgconfig/$1.pc"
}

finish_libraries() {
  sed -i "s|/etc\b|$libraries|g; /^Requires.private/d" "$libraries"/lib/pkgconfig/*.pc
  copy_licenses "$libraries/licenses" "$libraries"/conda-meta/*.json
  cp -r "$libraries/share/licenses/libstdc++" "$libraries/licenses/gcc-runtime"
  cp /usr/share/common-licenses/GPL-3 "$libraries/licenses/gcc-runtime"
  cp -r "$compilers"/licenses/* "$libraries/licenses"
  build_xlsxwriter
  describe_library xlsxwriter "" "-lxlsxwriter -lz"
  describe_library cpp-httplib -DCPPHTTPLIB_OPENSSL_SUPPORT "-lssl -lcrypto"
  # Its own description adds all of protobuf, of which it loads only the small part.
  describe_library sentencepiece "" -lsentencepiece
}

install_portable_toolchain() {
  local platform=linux-64
  [[ $(uname -m) != aarch64 ]] || platform=linux-aarch64
  # CUDA 12.8 is the first to know Blackwell.
  conda_environment "$compilers" finish_compilers "gxx_impl_$platform=12.4" "sysroot_$platform=2.28" cuda-nvcc-impl=12.8 \
    cuda-cudart-static=12.8
  # The libraries look for settings and plug-ins under their prefix. /etc is root's on every machine, and gives OpenSSL the
  # machine's certificates. This build of libxml2, which hwloc needs, is the one without ICU's 30 MB.
  # The header of libfyaml 0.9.6 is not valid C++.
  conda_environment "$libraries" finish_libraries --relocate-prefix /etc cli11=2.3.2 cpp-httplib=0.18.7 expat=2.8 fmt=9.1 \
    libfyaml==0.9 libhwloc=2.13 libjpeg-turbo=3.2 libpng=1.6 libsentencepiece=0.1.96 libutf8proc=2.11 \
    'libxml2-16=2.15.4=hbdfff7e*' nlohmann_json=3.11.2 openssl=3.5 pcre2=10.47 simdjson=3.10 zlib=1.3
}

# configure_portable FOLDER NVCC OPTION...
configure_portable() {
  # The build runs each worker for its catalogue, and this is where the programs look for their libraries.
  mkdir -p "$1/lib"
  ln -sfn "$libraries/lib" "$1/lib/gpuvet"
  PKG_CONFIG_LIBDIR=$libraries/lib/pkgconfig quietly cmake -S "$root" -B "$1" -G Ninja "-DCMAKE_PREFIX_PATH=$libraries" \
    "-DCMAKE_C_COMPILER=$compiler_prefix-gcc" "-DCMAKE_CXX_COMPILER=$compiler_prefix-g++" \
    "-DCMAKE_CUDA_COMPILER=$2" "-DCMAKE_CUDA_HOST_COMPILER=$compiler_prefix-g++" \
    "-DCMAKE_CXX_FLAGS=-pthread -fmacro-prefix-map=$libraries/=" "-DCMAKE_CXX_STANDARD_LIBRARIES=-ldl -lrt -liconv" \
    "-DCMAKE_EXE_LINKER_FLAGS=-L$libraries/lib -Wl,-rpath-link,$libraries/lib" "${@:3}" ||
    die "CMake could not configure $1"
}
