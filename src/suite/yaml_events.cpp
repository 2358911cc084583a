#include "suite/yaml_events.hpp"

#include <libfyaml.h>

#include <algorithm>
#include <optional>
#include <stdexcept>

#include "base/json.hpp"
#include "base/text.hpp"
#include "suite/problems.hpp"

namespace gpuvet::suite {
namespace {

std::string text_of(fy_token* token) {
  if (token == nullptr) return {};
  std::size_t length = 0;
  const char* text = fy_token_get_text(token, &length);
  return text == nullptr ? std::string() : std::string(text, length);
}

/// None if it was misread. libfyaml 0.7 gets a few spellings wrong, such as two escaped quotes in a row. It works out
/// a scalar's length apart from its bytes, and in those cases the two disagree.
std::optional<std::string> checked_text_of(fy_token* scalar) {
  std::string text = text_of(scalar);
  if (text.empty()) return text;
  const std::unique_ptr<fy_token_iter, void (*)(fy_token_iter*)> reader(fy_token_iter_create(scalar),
                                                                        fy_token_iter_destroy);
  if (!reader) throw std::runtime_error("cannot read a YAML value");
  std::string bytes(text.size() + 1, '\0');
  if (fy_token_iter_read(reader.get(), bytes.data(), bytes.size()) != std::ssize(text)) return std::nullopt;
  return text;
}

fy_diag* create_silent_diagnostics() {
  fy_diag_cfg config{};
  fy_diag_cfg_default(&config);
  config.fp = nullptr;
  config.output_fn = [](fy_diag*, void*, const char*, std::size_t) {};
  config.level = FYET_ERROR;
  fy_diag* diagnostics = fy_diag_create(&config);
  if (diagnostics == nullptr) throw std::runtime_error("cannot set up the YAML parser");
  fy_diag_set_collect_errors(diagnostics, true);
  return diagnostics;
}

fy_parser* create_parser(fy_diag* diagnostics) {
  fy_parse_cfg config{};
  // SuperBench's parser lets a [...] that spans lines be indented anyhow.
  // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): the enum is a set of bits.
  config.flags = static_cast<fy_parse_cfg_flags>(FYPCF_QUIET | FYPCF_JSON_NONE | FYPCF_SLOPPY_FLOW_INDENTATION);
  config.diag = diagnostics;
  return fy_parser_create(&config);
}

std::optional<YamlEvent> convert(const fy_event& event) {
  using Type = YamlEvent::Type;
  switch (event.type) {
    case FYET_SCALAR:
      return YamlEvent{
          .type = Type::scalar,
          .plain = event.scalar.value == nullptr || fy_token_scalar_style(event.scalar.value) == FYSS_PLAIN,
          .anchor = text_of(event.scalar.anchor),
          .tag = text_of(event.scalar.tag)};
    case FYET_ALIAS:
      return YamlEvent{.type = Type::alias, .text = text_of(event.alias.anchor)};
    case FYET_SEQUENCE_START:
      return YamlEvent{
          .type = Type::list, .anchor = text_of(event.sequence_start.anchor), .tag = text_of(event.sequence_start.tag)};
    case FYET_MAPPING_START:
      return YamlEvent{.type = Type::mapping,
                       .anchor = text_of(event.mapping_start.anchor),
                       .tag = text_of(event.mapping_start.tag)};
    case FYET_SEQUENCE_END:
    case FYET_MAPPING_END:
      return YamlEvent{.type = Type::collection_end};
    case FYET_STREAM_END:
      return YamlEvent{.type = Type::stream_end};
    default:
      return std::nullopt;
  }
}

/// A cause that is hard to see in an editor, and that the parser's own words would not point to.
std::optional<std::string> likely_cause(const std::string& text, int line, std::string_view parsers_words) {
  const std::vector<std::string> lines = split(text, '\n');
  const auto index = static_cast<std::size_t>(line - 1);
  if (index >= lines.size()) return std::nullopt;
  if (lines[index].find('\t') < lines[index].find_first_not_of(" \t")) {
    return "the line is indented with a tab; use spaces";
  }
  if (lines[index].find("\u00a0") != std::string::npos) return "the line holds a no-break space; use an ordinary one";
  for (const char* quote : {"\u2018", "\u201c", "\u201e"}) {
    if (lines[index].find(quote) != std::string::npos) return "the line holds typeset quotes; use plain ones";
  }
  if (parsers_words.find("multiline plain key") != std::string_view::npos) {
    return "the line is not 'key: value'; put a space after the colon, or '#' before a title";
  }
  return std::nullopt;
}

/// libfyaml can take a bad byte for the end of the input, and silently drop the rest of the suite.
void require_utf8(const std::string& text, const PlaceOfLine& place_of_line) {
  const auto is_utf8 = [](const std::string& part) {
    const Json string = part;
    using Handler = Json::error_handler_t;
    return string.dump(-1, ' ', false, Handler::ignore) == string.dump(-1, ' ', false, Handler::replace);
  };
  if (is_utf8(text)) return;
  const std::vector<std::string> lines = split(text, '\n');
  const auto line = std::ranges::find_if_not(lines, is_utf8) - lines.begin() + 1;
  fail_at(place_of_line(static_cast<int>(line)), "this text is not UTF-8; save it in that encoding");
}

}  // namespace

YamlEvents::YamlEvents(std::string text, PlaceOfLine place_of_line)
    : text_(std::move(text)),
      place_of_line_(std::move(place_of_line)),
      diagnostics_(create_silent_diagnostics(), fy_diag_destroy),
      parser_(create_parser(diagnostics_.get()), fy_parser_destroy) {
  require_utf8(text_, place_of_line_);
  // libfyaml 0.7 misreads a block scalar that runs up to the end of the input.
  if (!text_.ends_with('\n')) text_ += '\n';
  if (!parser_ || fy_parser_set_string(parser_.get(), text_.data(), text_.size()) != 0) {
    throw std::runtime_error("cannot set up the YAML parser");
  }
}

YamlEvent YamlEvents::next() {
  const auto release = [this](fy_event* event) { fy_parser_event_free(parser_.get(), event); };
  while (true) {
    const std::unique_ptr<fy_event, decltype(release)> raw(fy_parser_parse(parser_.get()), release);
    if (!raw) fail();
    std::optional<YamlEvent> event = convert(*raw);
    if (!event) continue;
    const bool is_scalar = raw->type == FYET_SCALAR;
    const std::optional<std::string> text = is_scalar ? checked_text_of(raw->scalar.value) : event->text;
    // A value that is left out has no token, and stands on the line of its key.
    const bool left_out = is_scalar && event->plain && text == "";
    const fy_mark* mark = left_out ? nullptr : fy_event_start_mark(raw.get());
    if (mark != nullptr) line_ = mark->line + 1;
    event->place = place_of_line_(line_);
    if (!text)
      fail_at(event->place, "the YAML library misreads this spelling; use double quotes on one line, or a '|' block");
    event->text = *text;
    return *std::move(event);
  }
}

void YamlEvents::fail() const {
  void* position = nullptr;
  const fy_diag_error* error = fy_diag_errors_iterate(diagnostics_.get(), &position);
  const int line = error != nullptr && error->line > 0 ? error->line : line_;
  const std::string cause = error != nullptr && error->msg != nullptr ? error->msg : "the parser gave no reason";
  fail_at(place_of_line_(line),
          "not valid YAML: " + likely_cause(text_, line, cause).value_or(std::string(trim(cause))));
}

}  // namespace gpuvet::suite
