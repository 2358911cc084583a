#include "workers/tools/image.hpp"

#include <fmt/format.h>

#include <system_error>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/temporary_folder.hpp"
#include "base/text.hpp"
#include "workers/tools/last_will.hpp"
#include "workers/tools/return_codes.hpp"
#include "workers/tools/tool.hpp"

namespace gpuvet::tools {
namespace {

using machine::ContainerEngine;
using Variables = std::map<std::string, std::string>;

/// It must fit in a pipe. Some registries' tokens have thousands of bytes.
constexpr std::size_t max_password_bytes = 32 * kib;
constexpr Seconds short_command{120};

/// None if no login is asked for.
std::optional<std::string> password_of(const sdk::Job& job) {
  const auto variable = job.find<std::string>("password_env");
  const auto file = job.find<std::string>("password_file");
  if (!job.find<std::string>("username") && !variable && !file) return std::nullopt;
  if (!job.find<std::string>("username") || variable.has_value() == file.has_value()) {
    throw InputError("a login takes `username`, and either `password_env` or `password_file`");
  }
  std::string password = file ? read_user_text(*file, max_password_bytes)
                              : environment_variable(variable.value_or("").c_str()).value_or("");
  password = password.substr(0, password.find('\n'));
  if (password.empty() || password.size() > max_password_bytes) {
    throw InputError(file ? printable(*file) + " holds no password"
                          : "the variable that `password_env` names holds none");
  }
  return password;
}

/// A private folder for the engine to keep a login in, so that the user's own logins are neither changed nor added to.
class LoginFolder {
 public:
  LoginFolder()
      : path_(make_temporary_folder(fs::temp_directory_path(), "login")), removal_({"rm", "-rf", "--", path_}) {}
  LoginFolder(const LoginFolder&) = delete;
  LoginFolder& operator=(const LoginFolder&) = delete;
  ~LoginFolder() {
    std::error_code error;
    fs::remove_all(path_, error);
  }

  Variables variables(const ContainerEngine& engine) const {
    if (engine.kind == ContainerEngine::Kind::podman) return {{"REGISTRY_AUTH_FILE", path_ / "auth.json"}};
    // Docker's folder also says which daemon is meant.
    const fs::path own =
        environment_variable("DOCKER_CONFIG").value_or(environment_variable("HOME").value_or("") + "/.docker");
    const Json config = parse_json(read_if_readable(own / "config.json").value_or("")).value_or(Json());
    // With no entry in `auths` it would choose a credential store, and put the password there.
    Json kept{{"auths", {{"none.invalid", Json::object()}}}};
    if (config.contains("currentContext")) kept["currentContext"] = config.at("currentContext");
    write_by_rename(path_ / "config.json", dump_json(kept));
    fs::create_directory_symlink(fs::absolute(own / "contexts"), path_ / "contexts");
    return {{"DOCKER_CONFIG", path_}};
  }

 private:
  fs::path path_;
  LastWill removal_;
};

void log_in(sdk::Job& job, const ContainerEngine& engine, const std::string& image, const std::string& password,
            const Variables& variables) {
  std::vector<std::string> arguments{engine.program, "login", "--username=" + job.text("username"), "--password-stdin"};
  // A first part that could not be a user's name is a registry. Without one the engine has its default.
  const std::string first = image.substr(0, image.find('/'));
  if (first != image && (first.find_first_of(".:") != std::string::npos || first == "localhost")) {
    arguments.push_back(first);
  }
  Pipe pipe = make_pipe();
  write_all(pipe.write.get(), password, "the pipe for the password");
  pipe.write.close();
  const Outcome outcome = run_tool(
      job, {.arguments = arguments, .environment = variables, .timeout = short_command, .input = pipe.read.get()});
  if (!outcome.failure.empty()) throw sdk::JobError(return_code::pull_failed, "cannot log in, as " + outcome.failure);
}

void pull(sdk::Job& job, const ContainerEngine& engine, const std::string& image,
          const std::optional<std::string>& password) {
  job.progress("pulling " + image);
  std::optional<LoginFolder> folder;
  Variables variables;
  if (password) {
    variables = folder.emplace().variables(engine);
    log_in(job, engine, image, *password, variables);
  }
  const Outcome outcome =
      run_tool(job, {.arguments = {engine.program, "pull", "--quiet", image}, .environment = variables});
  if (!outcome.failure.empty()) {
    throw sdk::JobError(return_code::pull_failed, fmt::format("cannot pull {}, as {}", image, outcome.failure));
  }
}

Outcome inspect(sdk::Job& job, const ContainerEngine& engine, const std::string& image) {
  return run_tool(job, {.arguments = {engine.program, "image", "inspect", "--format={{json .Config}}", image},
                        .timeout = short_command});
}

}  // namespace

std::vector<std::string> fetch_image(sdk::Job& job, const ContainerEngine& engine, const std::string& image) {
  const auto password = password_of(job);
  const std::string policy = job.text("pull");
  if (policy == "always") pull(job, engine, image, password);
  Outcome found = inspect(job, engine, image);
  if (!found.failure.empty() && policy == "missing") {
    pull(job, engine, image, password);
    found = inspect(job, engine, image);
  }
  const auto config = parse_json(found.output);
  if (!found.failure.empty() || !config) {
    throw sdk::JobError(return_code::pull_failed,
                        fmt::format("the image {} is not here, with `pull` set to {}: {}", image, policy,
                                    found.failure.empty() ? "the engine does not describe it" : found.failure));
  }
  auto command = field_or<std::vector<std::string>>(*config, "Entrypoint");
  for (const std::string& word : field_or<std::vector<std::string>>(*config, "Cmd")) command.push_back(word);
  return command;
}

}  // namespace gpuvet::tools
