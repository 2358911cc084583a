#include "suite/milabench/system_file.hpp"

#include <algorithm>

#include "suite/references.hpp"

namespace gpuvet::milabench {
namespace {

void ignore_all_but(const Node* mapping, const std::vector<std::string>& read, Problems& problems) {
  if (mapping == nullptr) return;
  for (const Node& member : suite::members_of(*mapping)) {
    if (!member.is_null() && std::ranges::count(read, member.key) == 0) warn_of_ignored(member, problems);
  }
}

}  // namespace

Node read_system_file(const fs::path& path, Problems& problems) {
  Node root = read_yaml_file(path, problems);
  if (root.given("system") == nullptr) fail_at(root.place, "a system file is a mapping with the key 'system'");
  ignore_all_but(&root, {"system"}, problems);
  // What is ignored may refer to milabench's defaults, which we do not have.
  std::erase_if(root.children, [](const Node& member) { return member.key != "system"; });
  Node& written = mapping_in(root, "system", root.place);
  const Node* arch = written.given("arch");
  if (arch == nullptr) {
    put(written, "arch", word_at("cuda", written.place));
  } else if (arch->text != "cuda" && arch->text != "rocm" && arch->text != "cpu") {
    suite::fail_type(*arch, "cuda, rocm or cpu");
  }
  if (Node* docker = written.find("docker"); docker != nullptr && docker->given("args") != nullptr) {
    docker->find("args")->assign(list_at({}, docker->place));
  }
  ignore_all_but(&written, {"arch", "sshkey", "nodes", "docker", "docker_image", "gpu", "options"}, problems);
  ignore_all_but(written.given("gpu"), {"capacity"}, problems);
  ignore_all_but(written.given("options"), {"sizer"}, problems);
  if (Node* options = written.find("options")) {
    std::erase_if(options->children, [](const Node& member) { return member.key != "sizer"; });
  }
  erase_member(written, "dirs");
  return suite::resolve_references(root, problems).children.front();
}

bool is_cpu_system(const Node& system) {
  const Node* arch = system.given("arch");
  return arch != nullptr && arch->text == "cpu";
}

}  // namespace gpuvet::milabench
