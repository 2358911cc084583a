#compdef gpuvet
# Completes gpuvet in zsh. The program itself says what fits, so this serves every release.

_gpuvet() {
  local -a answer candidates
  local line found=1
  answer=("${(@f)$(${${(Q)words[1]}/#\~\//$HOME/} __complete "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)}")
  for line in "${(@)answer[2,-1]}"; do
    candidates+=("${${line%%$'\t'*}//:/\\:}${${line#*$'\t'}:+:${line#*$'\t'}}")
  done
  (($#candidates)) && _describe gpuvet candidates && found=0
  compset -P '-[^=]#='
  case $answer[1] in
    files) _files && found=0 ;;
    folders) _files -/ && found=0 ;;
  esac
  return found
}

# Either loaded from fpath at the first Tab, or sourced.
if [[ $funcstack[1] == _gpuvet ]]; then _gpuvet "$@"; else compdef _gpuvet gpuvet; fi
