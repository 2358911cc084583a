#include "info/xml.hpp"

#include <expat.h>

#include <memory>
#include <vector>

#include "base/text.hpp"
#include "info/notes.hpp"

namespace gpuvet::info {
namespace {

/// Copying and printing JSON recurse. nvidia-smi goes six deep.
constexpr std::size_t most_depth = 50;

struct Element {
  Json children = Json::object();
  std::string text;
};

struct Reader {
  std::vector<Element> open{1};
  bool too_deep = false;
};

void on_start(void* data, const char* /*name*/, const char** attributes) {
  auto& reader = *static_cast<Reader*>(data);
  reader.too_deep = reader.too_deep || reader.open.size() > most_depth;
  if (reader.too_deep) return;
  Element& element = reader.open.emplace_back();
  for (; *attributes != nullptr; attributes += 2) element.children['@' + std::string(attributes[0])] = attributes[1];
}

void on_text(void* data, const char* text, int length) {
  static_cast<Reader*>(data)->open.back().text.append(text, static_cast<std::size_t>(length));
}

void on_end(void* data, const char* name) {
  auto& reader = *static_cast<Reader*>(data);
  if (reader.too_deep) return;
  Element element = std::move(reader.open.back());
  reader.open.pop_back();
  Json value = text_or_null(std::string(trim(element.text)));
  if (!element.children.empty()) {
    if (!value.is_null()) element.children["#text"] = value;
    value = std::move(element.children);
  }
  Json& siblings = reader.open.back().children;
  if (!siblings.contains(name)) {
    siblings[name] = std::move(value);
    return;
  }
  Json& earlier = siblings[name];
  if (!earlier.is_array()) earlier = Json::array({earlier});
  earlier.push_back(std::move(value));
}

}  // namespace

std::optional<Json> xml_to_json(std::string_view text) {
  const std::unique_ptr<XML_ParserStruct, void (*)(XML_Parser)> parser(XML_ParserCreate(nullptr), XML_ParserFree);
  if (!parser) throw std::bad_alloc();
  Reader reader;
  XML_SetUserData(parser.get(), &reader);
  XML_SetElementHandler(parser.get(), on_start, on_end);
  XML_SetCharacterDataHandler(parser.get(), on_text);
  if (XML_Parse(parser.get(), text.data(), static_cast<int>(text.size()), 1) != XML_STATUS_OK || reader.too_deep) {
    return std::nullopt;
  }
  return std::optional<Json>(std::in_place, std::move(reader.open.front().children));
}

}  // namespace gpuvet::info
