# shellcheck shell=bash
# Completes gpuvet in bash. The program itself says what fits, so this serves every release.

_gpuvet() {
  local line=${COMP_LINE:0:COMP_POINT} words answer candidate
  # COMP_WORDS is also split at = and :, so the line is read again, with its backslashes at work.
  # shellcheck disable=SC2162
  IFS=$' \t\n' read -a words <<<"$line"
  if [[ $line == *[[:space:]] && $line != *\\[[:space:]] ]]; then words+=(''); fi
  mapfile -t answer < <("${1/#\~\//$HOME/}" __complete "${words[@]:1}" 2>/dev/null)

  # Readline replaces only $2, which is what follows the last = or :.
  local kept=${words[-1]%"$2"}
  COMPREPLY=()
  for candidate in "${answer[@]:1}"; do
    candidate=${candidate%%$'\t'*}
    COMPREPLY+=("${candidate#"$kept"}")
  done
  case ${answer[0]-} in
    files) compopt -o default ;;
    folders) compopt -o dirnames ;;
  esac
}

complete -F _gpuvet gpuvet
