# shellcheck shell=bash
# What every script shares: the folders, messages and the build step.

root=$(dirname "$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")")
build=$root/build
deps=$root/.deps
# shellcheck disable=SC2034 # for the scripts that source this file
venv=$deps/venv
# shellcheck disable=SC2034
torch_venv=$deps/torch

say() { printf 'gpuvet: %s\n' "$*" >&2; }

# 3 is gpuvet's "incomplete". 1 would tell the caller that a part of the machine failed its checks.
die() {
  say "$@"
  exit 3
}

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) && return
  printf '%s\n' "$output" >&2
  return 1
}

# Held until the calling shell or subshell ends, so that scripts started together take turns.
lock_checkout() {
  { mkdir -p "$deps" && exec 9>"$deps/lock"; } || die "cannot write to $deps: use a copy of the source that you own"
  flock -n 9 || { say "waiting for another build in $root" && flock 9; }
}

# Ninja's output less its lines about having nothing to do. On a terminal, progress stays on one line.
show_progress() {
  local line erase=""
  [[ -t 2 && ${TERM:-dumb} != dumb ]] && erase=$'\r\e[K'
  while IFS= read -r line; do
    case $line in
      *"Re-checking globbed directories"* | "ninja: no work to do.") ;;
      \[[0-9]*) if [[ $erase ]]; then printf '%s%.79s' "$erase" "$line"; else printf '%s\n' "$line"; fi ;;
      *) printf '%s%s\n' "$erase" "$line" ;;
    esac
  done >&2
  printf '%s' "$erase" >&2
}

has_torch() { grep -qs '^GPUVET_TORCH:[A-Z]*=.' "$build/CMakeCache.txt"; }

# build_target TARGET [TREE]
build_target() (
  set -o pipefail
  lock_checkout
  cmake --build "${2:-$build}" --target "$1" </dev/null 2>&1 9>&- | show_progress || die "the build failed: see the errors above"
)
