# Completes gpuvet in fish. The program itself says what fits, so this serves every release.

function __gpuvet_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    set -l program (string replace -r -- '^~/' "$HOME/" $words[1])
    set -l answer ($program __complete $words[2..] "$typed" 2>/dev/null)
    string join \n -- $answer[2..]
    set -l lead (string match -r -- '^-[^=]*=' "$typed")
    set -l path (string replace -r -- '^-[^=]*=' '' "$typed")
    switch "$answer[1]"
        case files
            string join \n -- "$lead"(__fish_complete_path "$path")
        case folders
            string join \n -- "$lead"(__fish_complete_directories "$path")
    end
end

complete -c gpuvet -f -a '(__gpuvet_complete)'
