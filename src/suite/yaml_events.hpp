#pragma once

#include <functional>
#include <memory>
#include <string>

struct fy_diag;
struct fy_parser;

namespace gpuvet::suite {

struct YamlEvent {
  enum class Type { scalar, alias, list, mapping, collection_end, stream_end };

  Type type = Type::stream_end;
  /// A scalar's value, or the anchor that an alias names.
  std::string text;
  bool plain = true;
  std::string anchor;
  /// In full: "tag:yaml.org,2002:str".
  std::string tag;
  std::string place;
};

/// Gives the name of a line of the input, counted from 1.
using PlaceOfLine = std::function<std::string(int)>;

/// The only user of libfyaml. The values of several documents follow one another, with no event between them.
class YamlEvents {
 public:
  YamlEvents(std::string text, PlaceOfLine place_of_line);
  // The parser points into `text_`.
  YamlEvents(const YamlEvents&) = delete;
  YamlEvents& operator=(const YamlEvents&) = delete;
  ~YamlEvents() = default;

  /// Throws InputError for text that is not YAML.
  YamlEvent next();

 private:
  [[noreturn]] void fail() const;

  std::string text_;
  PlaceOfLine place_of_line_;
  int line_ = 1;
  std::unique_ptr<fy_diag, void (*)(fy_diag*)> diagnostics_;
  std::unique_ptr<fy_parser, void (*)(fy_parser*)> parser_;
};

}  // namespace gpuvet::suite
