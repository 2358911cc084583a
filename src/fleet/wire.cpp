#include "fleet/wire.hpp"

#include "base/json_integer.hpp"

namespace gpuvet::fleet {

Json to_json(const launch::Meeting& meeting) {
  return {{"address", meeting.address}, {"port", meeting.port}, {"name", meeting.name}, {"ranks", meeting.ranks}};
}

launch::Meeting meeting_from_json(const Json& object) {
  return {object.at("address").get<std::string>(), integer_at<int>(object, "port"),
          object.at("name").get<std::string>(), integers_named<int>("ranks", object.at("ranks"))};
}

std::string as_characters(std::string_view bytes) {
  std::string characters;
  for (const char byte : bytes) {
    const auto value = static_cast<unsigned char>(byte);
    if (value >= 0x80U) characters += static_cast<char>(0xC0U | (value >> 6U));
    characters += static_cast<char>(value >= 0x80U ? value & 0xBFU : value);
  }
  return characters;
}

std::string as_bytes(std::string_view characters) {
  std::string bytes;
  unsigned high = 0;
  for (const char part : characters) {
    const auto value = static_cast<unsigned char>(part);
    if (value >= 0xC0U) {
      high = (value & 3U) << 6U;
    } else {
      bytes += static_cast<char>(value >= 0x80U ? high | (value & 0x3FU) : value);
    }
  }
  return bytes;
}

}  // namespace gpuvet::fleet
