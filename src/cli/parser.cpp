#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/command_spec.hpp"
#include "cli/usage.hpp"

namespace gpuvet::cli {
namespace {

/// An option's one-dash name of any length, and its two-dash name.
struct Spellings {
  std::string brief;
  std::string full;
};

std::optional<Spellings> spellings_of(const Option& option) {
  const auto names = split(option.names, ',');
  if (names.size() != 2 || names[0].starts_with("--")) return std::nullopt;
  return Spellings{names[0], names[1]};
}

void add_option(CLI::App& app, Option option) {
  // CLI11 has no names like SuperBench's -sr, so spell_out replaces them before it looks.
  if (const auto names = spellings_of(option); names && names->brief.size() > 2) {
    option.names = names->full;
    option.help += fmt::format(" (or {})", names->brief);
  }
  CLI::Option* added = nullptr;
  if (const auto* flag = std::get_if<bool*>(&option.target)) {
    added = app.add_flag(option.names, **flag, option.help);
  } else if (const auto* list = std::get_if<std::vector<std::string>*>(&option.target)) {
    added = app.add_option(option.names, **list, option.help)->type_name(option.value_name);
  } else {
    auto* const value = std::get<std::optional<std::string>*>(option.target);
    added = app.add_option_function<std::string>(
                   option.names, [value](const std::string& text) { *value = text; }, option.help)
                ->type_name(option.value_name)
                ->expected(option.may_lack_value ? 0 : 1, 1);
  }
  if (!option.group.empty()) added->group(option.group);
}

void add_common_flags(CLI::App& app, CommonFlags& flags) {
  const std::string group = "Common options";
  app.add_flag("--json", flags.json, "Print one JSON document on standard output")->group(group);
  const auto choose_format = [&flags](const std::string& format) {
    if (format != "json") throw InputError("--output: " + unknown_name("format", format, {"json"}));
    flags.json = true;
  };
  app.add_option_function<std::string>("-o,--output", choose_format, "The same as --json")
      ->type_name("json")
      ->group(group);
  app.add_flag("--verbose,--debug", flags.verbose, "Also show what goes to sb-run.log")->group(group);
  app.add_flag("--only-show-errors", flags.only_errors, "Show no progress and no warnings")->group(group);
}

void declare(CLI::App& app, const CommandSpec& command, CommonFlags& flags) {
  // Words that nothing takes are refused below, with a suggestion that CLI11 would not make.
  app.allow_extras();
  app.require_subcommand(0, 1);
  for (const Option& option : command.options) add_option(app, option);
  add_common_flags(app, flags);
  for (const CommandSpec& subcommand : command.subcommands) {
    declare(*app.add_subcommand(subcommand.name, subcommand.summary), subcommand, flags);
  }
}

std::vector<std::string> subcommand_names(const CommandSpec& command) {
  std::vector<std::string> names(command.subcommands.size());
  std::ranges::transform(command.subcommands, names.begin(), &CommandSpec::name);
  return names;
}

/// Adds the commands below `parent` that have the option, as they are typed.
void add_takers(const CLI::App& parent, const std::string& path, const std::string& option,
                std::vector<std::string>& takers) {
  for (const CLI::App* command : parent.get_subcommands([](const CLI::App*) { return true; })) {
    if (command->get_option_no_throw(option) != nullptr) takers.push_back(path + command->get_name());
    add_takers(*command, path + command->get_name() + ' ', option, takers);
  }
}

[[noreturn]] void refuse(const CLI::App& app, const CommandSpec& command, const std::string& word) {
  if (word.size() > 1 && word.starts_with('-')) {
    const std::string name = word.substr(0, word.find('='));
    const CLI::App* root = &app;
    while (root->get_parent() != nullptr) root = root->get_parent();
    std::vector<std::string> takers;
    add_takers(*root, "", name, takers);
    if (!takers.empty()) {
      throw InputError(
          fmt::format("unknown option '{}' for {}; it belongs to: {}", name, command.name, join(takers, ", ")));
    }
    std::vector<std::string> flags;
    for (const CLI::Option* option : app.get_options()) {
      for (const std::string& known : option->get_lnames()) flags.push_back("--" + known);
    }
    throw InputError(unknown_name("option", name, flags));
  }
  if (!command.subcommands.empty()) throw InputError(unknown_name("command", word, subcommand_names(command)));
  throw InputError(fmt::format("unexpected argument '{}'; {}", printable(word),
                               command.command_line != nullptr ? "put -- before a command to run" : "see --help"));
}

const CommandSpec* command_named(const CommandSpec& root, const std::vector<std::string>& arguments) {
  const CommandSpec* command = &root;
  for (auto word = arguments.begin(); word != arguments.end() && *word != "--"; ++word) {
    const auto named = std::ranges::find(command->subcommands, *word, &CommandSpec::name);
    if (named != command->subcommands.end()) command = &*named;
  }
  return command;
}

/// Turns -sr, and the -d=FILE that Python's parser takes, into the two-dash names.
void spell_out(const CommandSpec& command, std::vector<std::string>& arguments) {
  for (const Option& option : command.options) {
    const auto names = spellings_of(option);
    for (auto word = arguments.begin(); names && word != arguments.end() && *word != "--"; ++word) {
      if ((*word == names->brief && word->size() > 2) || word->starts_with(names->brief + "=")) {
        word->replace(0, names->brief.size(), names->full);
      }
    }
  }
}

/// Done here since CLI11 would hand those words to the parent command, and take some of them for its own.
void take_command_line(const CommandSpec& command, std::vector<std::string>& arguments) {
  const auto dashes = std::ranges::find(arguments, "--");
  if (dashes == arguments.end() || command.command_line == nullptr) return;
  command.command_line->assign(dashes + 1, arguments.end());
  if (command.command_line->empty()) throw InputError("there is no command after --");
  arguments.erase(dashes, arguments.end());
}

const CommandSpec* chosen(const CLI::App& app, const CommandSpec& command) {
  const std::vector<std::string> rest = app.remaining();
  if (command.rest != nullptr) {
    *command.rest = rest;
  } else if (!rest.empty()) {
    refuse(app, command, rest.front());
  }
  for (const CommandSpec& subcommand : command.subcommands) {
    if (app.got_subcommand(subcommand.name)) return chosen(*app.get_subcommand(subcommand.name), subcommand);
  }
  if (command.run) return &command;
  throw InputError(
      fmt::format("{} needs a command: {}; see --help", command.name, join(subcommand_names(command), ", ")));
}

}  // namespace

std::vector<Option> common_options() {
  CLI::App app;
  CommonFlags unused;
  add_common_flags(app, unused);
  std::vector<Option> options;
  for (const CLI::Option* declared : app.get_options()) {
    Option& option = options.emplace_back(
        Option{declared->get_name(false, true), declared->get_type_name(), declared->get_description(), {}});
    if (declared->get_expected_max() > 0) option.target.emplace<std::optional<std::string>*>();
  }
  return options;
}

std::variant<const CommandSpec*, std::string> parse_arguments(const CommandSpec& root,
                                                              std::vector<std::string> arguments, CommonFlags& flags) {
  CLI::App app(root.summary, root.name);
  declare(app, root, flags);
  if (!arguments.empty() && arguments.front() == "help") {
    arguments.erase(arguments.begin());
    arguments.emplace_back("--help");
  }
  const CommandSpec& command = *command_named(root, arguments);
  take_command_line(command, arguments);
  spell_out(command, arguments);
  // Bad usage can end the parsing early, and its error must be JSON too.
  const bool json = std::ranges::find(arguments, "--json") != arguments.end();
  std::ranges::reverse(arguments);
  try {
    app.parse(arguments);
  } catch (const CLI::CallForHelp&) {
    return app.help();
  } catch (const CLI::ParseError& error) {
    flags.json = flags.json || json;
    throw InputError(fmt::format("{}; see --help", error.what()));
  }
  return chosen(app, root);
}

}  // namespace gpuvet::cli
