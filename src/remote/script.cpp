#include "remote/script.hpp"

#include <fmt/format.h>
#include <sys/utsname.h>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/shell_words.hpp"
#include "remote/copies.hpp"
#include "remote/marks.hpp"

namespace gpuvet::remote {
namespace {

constexpr std::string_view usher = "libexec/gpuvet/gpuvet-usher";

// When the copy is there, this starts no program but uname. `cat` takes what tar leaves unread, which the agent would
// otherwise get.
constexpr std::string_view deploy_template = R"sh(
machine=$(uname -m)
[ "$machine" = {machine} ] || fail "its processor is $machine, and this gpuvet is built for "{machine}
folder={folder}
copy=$folder/{hash}
is_whole() {{
  for file in {programs}; do [ -x "$copy/$file" ] || return; done
  for file in {filled}; do [ -s "$copy/$file" ] || return; done
  [ -f "$copy/{seal}" ]{verify}
}}
is_whole || (
  export LC_ALL=C
  mkdir -p "$folder" || exit
  say {lacks} "$(stat -Lc %i "$folder")"
  read -r turn || exit
  is_whole && exit
  umask 022
  trap 'exit 1' HUP INT PIPE TERM
  new=$(mktemp -d "$folder/{unpacking}XXXXXX") || exit
  trap 'rm -rf "$new"' EXIT
  chmod 755 "$new" && cd "$new" || exit
  say {unpacks}
  head -c {bytes} | {{ tar -xmof - && cat >/dev/null; }} && "$new/{usher}" settle "$copy"
) || exit 1
[ -O "$copy" ] || case $(stat -Lc %u "$copy") in
  0 | "$(stat -Lc %u "$HOME")") ;;
  *) fail "$copy belongs to another user" ;;
esac
)sh";

std::string processor() {
  utsname names{};
  if (::uname(&names) != 0) throw_errno("cannot learn the kind of processor");
  return names.machine;
}

/// A shell word. Relative paths are from the home, since the working folder depends on the launcher.
std::string folder_word(std::string_view given) {
  if (given.empty()) return R"("${XDG_CACHE_HOME:-${HOME:?}/.cache}/gpuvet")";
  if (given.starts_with('/')) return shell_quote(given);
  if (given == "~" || given.starts_with("~/")) given.remove_prefix(std::min<std::size_t>(given.size(), 2));
  return R"("${HOME:?}"/)" + shell_quote(given);
}

/// sudo clears the environment, and the GPUs that a scheduler has granted must stay the only ones.
std::string sudo_words(const network::Host& host) {
  // srun passes on only whole lines.
  const std::string prompt = shell_quote(fmt::format("\n{}{}\n", mark::prefix, mark::password));
  std::string words = fmt::format("sudo {} --", host.sudo_password.empty() ? "-n" : "-S -p " + prompt);
  for (const char* grant : {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"}) {
    words += fmt::format(R"( ${{{0}+env "{0}=${0}"}})", grant);
  }
  return words;
}

}  // namespace

std::string deploy_commands(const Tree& tree, std::size_t archive_bytes, const Access& access) {
  std::string programs;
  std::string filled;
  std::string sums;
  for (const TreeFile& file : tree.files) {
    if (file.is_program) programs += " " + shell_quote(file.name);
    if (file.size > 0) filled += " " + shell_quote(file.name);
    sums += " " + shell_quote(file.sha256 + "  " + file.name);
  }
  const std::string verify = R"( && (cd "$copy" && printf '%s\n')" + sums + " | sha256sum -c) >/dev/null 2>&1";
  using fmt::arg;
  return fmt::format(
      deploy_template, arg("machine", shell_quote(processor())), arg("folder", folder_word(access.deploy_folder)),
      arg("hash", tree.hash), arg("programs", programs), arg("filled", filled), arg("seal", seal_name),
      arg("verify", access.verifies_copy ? verify : ""), arg("lacks", mark::lacks), arg("unpacks", mark::unpacks),
      arg("unpacking", unpacking_prefix), arg("bytes", archive_bytes), arg("usher", usher));
}

std::string node_script(const std::string& deploy, const network::Host& host, const Access& access) {
  // A start-up file may have left a line unfinished.
  std::string script = fmt::format(R"({{
say() {{ printf '\n{}%s\n' "$*"; }}
fail() {{ printf '%s\n' "$*" >&2; exit 1; }}
say {}
{}
say {}
)",
                                   mark::prefix, mark::hello, deploy, mark::starts);
  const std::string agent = deploy.empty()
                                ? shell_quote((install_root() / "bin/gpuvet").string()) + " agent"
                                : fmt::format(R"("$copy/{}" {})", usher, access.container ? "container" : "agent");
  if (host.becomes_root) script += fmt::format("[ \"$(id -u)\" = 0 ] || exec {} {}\n", sudo_words(host), agent);
  return script + fmt::format("exec {}\n}}\n", agent);
}

}  // namespace gpuvet::remote
