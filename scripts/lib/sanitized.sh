# shellcheck shell=bash
# The second build tree, in which the core is compiled with the sanitizers.
# shellcheck source=scripts/lib/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

sanitized=$build/sanitized

# Clang compiles this tree in half of GCC's time, and has libFuzzer. Older releases cannot read libstdc++'s ranges.
has_clang() {
  command -v clang++-19 >/dev/null && command -v ld.lld-19 >/dev/null && [[ -d $(clang++-19 --print-resource-dir)/lib ]]
}

# configure_sanitized [CMAKE OPTION]: after scripts/setup, whose nvml.h it takes.
configure_sanitized() (
  lock_checkout
  # CMake reads these only the first time.
  if has_clang; then export CC=clang-19 CXX=clang++-19 LDFLAGS=-fuse-ld=lld; fi
  quietly cmake -S "$root" --preset sanitized "-D$(grep '^NVML_INCLUDE_DIR:' "$build/CMakeCache.txt")" "$@" ||
    die "CMake could not configure $sanitized"
)
