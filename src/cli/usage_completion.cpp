#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <memory>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/console.hpp"
#include "cli/usage.hpp"
#include "launch/workers.hpp"
#include "machine/health.hpp"
#include "suite/suite.hpp"

namespace gpuvet::cli {
namespace {

class Completions {
 public:
  explicit Completions(std::string typed) : typed_(std::move(typed)) {}

  /// What follows is the value of `option=`.
  void continue_after(std::string option) { lead_ = std::move(option); }

  void offer(const std::string& word, std::string_view description = {}) {
    const std::string whole = lead_ + word;
    // A catalogue's text goes onto the user's command line.
    const bool is_plain = matches_whole(whole, "[A-Za-z0-9_.,:=+/@%-]+");
    if (is_plain && whole.starts_with(typed_)) lines_ += fmt::format("{}\t{}\n", whole, printable(description));
  }
  void allow(const char* paths) { paths_ = paths; }

  bool empty() const { return lines_.empty(); }
  std::string text() const { return fmt::format("{}\n{}", paths_, lines_); }

 private:
  std::string typed_;
  std::string lead_;
  const char* paths_ = "nothing";
  std::string lines_;
};

void offer_benchmarks(Completions& found, const std::vector<BenchmarkSpec>& benchmarks) {
  for (const BenchmarkSpec& benchmark : benchmarks) found.offer(benchmark.name, benchmark.summary);
  if (!found.empty()) return;
  constexpr std::string_view framework = "pytorch-";
  for (const BenchmarkSpec& benchmark : benchmarks) {
    if (benchmark.name.starts_with(framework)) found.offer(benchmark.name.substr(framework.size()), benchmark.summary);
  }
}

/// By the name that the help shows for the value.
void offer_values(Completions& found, const Option& option) {
  const std::string& value = option.value_name;
  if (value == "DIR") found.allow("folders");
  if (value.starts_with("FILE") || value == "PATH" || value == "OLD NEW" || option.names == "suite") {
    found.allow("files");
  }
  std::vector<std::string> words;
  if (option.names == "suite") words = suite::built_in_suites();
  if (value == "CHECK") words = machine::health_checks();
  if (value == lower_case(value)) words = split(value, '|');
  for (const std::string& word : words) found.offer(word);
  if (option.names == "-n,--name") offer_benchmarks(found, launch::discover_workers().benchmarks());
}

/// Only its kind is of use, so its target is null.
Option option_for(const ParameterSpec& parameter) {
  Option option{"--" + parameter.name, parameter.type == ParameterType::path ? "PATH" : "VALUE", parameter.help, {}};
  if (parameter.list) {
    option.target.emplace<std::vector<std::string>*>();
  } else if (parameter.type != ParameterType::flag) {
    option.target.emplace<std::optional<std::string>*>();
  }
  return option;
}

/// Where the words before the cursor have led.
struct Cursor {
  const CommandSpec* command = nullptr;
  std::vector<Option> options = {};
  /// The option that the next word would be a value of.
  std::optional<Option> open = {};
  std::size_t positionals = 0;
  /// Of `benchmark run`.
  std::optional<BenchmarkSpec> benchmark = {};

  void enter(const CommandSpec& next) {
    command = &next;
    options = next.options;
    std::ranges::move(common_options(), std::back_inserter(options));
  }

  std::optional<Option> option_named(const std::string& name) const {
    for (const Option& option : options) {
      if (std::ranges::count(split(option.names, ','), name) > 0) return option;
    }
    return std::nullopt;
  }

  void take_benchmark(const std::string& name) {
    try {
      const std::vector<BenchmarkSpec> benchmarks = launch::discover_workers().benchmarks();
      benchmark = suite::find_benchmark(name, benchmarks);
      std::ranges::transform(benchmark->parameters, std::back_inserter(options), option_for);
    } catch (const InputError&) {
      benchmark.reset();  // Running it will say what is wrong.
    }
  }

  void pass(const std::string& word) {
    if (word.starts_with('-')) {
      open = option_named(word);
      if (open && is_flag(*open)) open.reset();
    } else if (open) {
      if (!takes_several(*open)) open.reset();
    } else if (const auto named = std::ranges::find(command->subcommands, word, &CommandSpec::name);
               named != command->subcommands.end()) {
      enter(*named);
    } else if (++positionals == 1 && command->rest != nullptr) {
      take_benchmark(word);
    }
  }

  void offer_values_of(Completions& found, const Option& option) const {
    offer_values(found, option);
    const ParameterSpec* parameter = benchmark ? benchmark->find_parameter(option.names.substr(2)) : nullptr;
    if (parameter == nullptr) return;
    for (const std::string& choice : parameter->choices) found.offer(choice);
  }

  void offer_options(Completions& found, bool with_brief) const {
    for (const Option& option : options) {
      for (const std::string& name : split(option.names, ',')) {
        if (name.starts_with(with_brief ? "-" : "--")) found.offer(name, option.help);
      }
    }
  }

  /// False if the command has no place for another plain word.
  bool offer_arguments(Completions& found) const {
    for (const CommandSpec& subcommand : command->subcommands) found.offer(subcommand.name, subcommand.summary);
    if (command->rest != nullptr && positionals == 0) {
      offer_benchmarks(found, launch::discover_workers().benchmarks());
      return true;
    }
    const auto positional = std::ranges::find_if(options, is_positional);
    if (positional == options.end() || (positionals > 0 && !takes_several(*positional))) {
      return !command->subcommands.empty();
    }
    offer_values(found, *positional);
    return true;
  }
};

}  // namespace

std::string completions(const CommandSpec& root, std::vector<std::string> words) {
  if (words.empty()) words.emplace_back();
  const std::string typed = words.back();
  words.pop_back();
  Completions found(typed);
  if (std::ranges::count(words, "--") > 0) {
    found.allow("files");
    return found.text();
  }
  Cursor cursor;
  cursor.enter(root);
  for (const std::string& word : words) cursor.pass(word);

  if (const std::size_t equals = typed.find('='); typed.starts_with('-') && equals != std::string::npos) {
    found.continue_after(typed.substr(0, equals + 1));
    if (const auto option = cursor.option_named(typed.substr(0, equals))) cursor.offer_values_of(found, *option);
  } else if (typed.starts_with('-')) {
    cursor.offer_options(found, typed.size() > 1);
  } else if (cursor.open) {
    cursor.offer_values_of(found, *cursor.open);
  } else if (!cursor.offer_arguments(found)) {
    cursor.offer_options(found, false);
  }
  return found.text();
}

CommandSpec completion_spec() {
  const auto shell = std::make_shared<std::optional<std::string>>();
  const auto show = [shell](const Console& console) {
    const std::map<std::string, const char*> scripts{{"bash", "bash-completion/completions/gpuvet"},
                                                     {"fish", "fish/vendor_completions.d/gpuvet.fish"},
                                                     {"zsh", "zsh/site-functions/_gpuvet"}};
    if (!*shell) throw InputError("completion needs a shell: bash, zsh or fish");
    const auto script = scripts.find(**shell);
    if (script == scripts.end()) throw InputError(unknown_name("shell", **shell, {"bash", "zsh", "fish"}));
    const std::string text = read_user_text(install_root() / "share" / script->second, mib);
    if (console.json) {
      print_json({{"shell", script->first}, {"script", text}});
    } else {
      print(text);
    }
    return static_cast<int>(ExitCode::ok);
  };
  return {.name = "completion",
          .summary = "Print the script that completes gpuvet's words in a shell",
          .options = {{"shell", "bash|zsh|fish", "The shell that will read it", shell.get()}},
          .run = show};
}

}  // namespace gpuvet::cli
