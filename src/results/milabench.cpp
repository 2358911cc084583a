#include "results/milabench.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/json.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "base/user_lines.hpp"

namespace gpuvet::results {
namespace {

// Not Json: sorted keys make a config's text the same in whatever order it was saved.
using Value = nlohmann::json;

constexpr std::size_t max_line_bytes = 64 * mib;
constexpr std::size_t max_problems = 5;
constexpr int max_nesting = 100;
constexpr double max_gpus = 1e6;

Value parse_line(std::string_view line) {
  const auto shallow = [](int depth, auto /*event*/, const Value& /*value*/) {
    if (depth > max_nesting) throw InputError("the line is nested too deep");
    return true;
  };
  Value event = Value::parse(line, shallow, false);
  if (event.is_discarded()) event = Value::parse(quote_non_finite(line), shallow, false);
  if (event.is_discarded()) throw InputError("the line is cut off or is not JSON");
  return event;
}

/// Null if it is absent, or if `object` is none.
const Value& member(const Value& object, const std::string& key) {
  static const Value nothing;
  const auto found = object.find(key);
  return found == object.end() ? nothing : *found;
}

/// None for null. It may be in quotes, NaN or infinite.
std::optional<double> number_of(const Value& value, std::string_view what) {
  if (value.is_null()) return std::nullopt;
  if (value.is_number()) return value.get<double>();
  if (value.is_string()) {
    const std::string text = lower_case(trim(value.get_ref<const std::string&>()));
    if (text == "nan") return std::numeric_limits<double>::quiet_NaN();
    if (text == "infinity" || text == "-infinity") return std::numeric_limits<double>::infinity();
    if (const auto number = parse_number(text)) return number;
  }
  throw InputError(fmt::format("the {} is not a number", what));
}

std::optional<double> finite_of(const Value& value, std::string_view what) {
  const auto number = number_of(value, what);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

/// A device is "3" in old runs and 3 in new ones, and some tools save that as 3.0.
std::string text_of(const Value& value) {
  if (value.is_null()) return {};
  if (value.is_number()) return fmt::format("{}", value.get<double>());
  return value.is_string() ? value.get<std::string>() : value.dump();
}

class FileReader {
 public:
  /// False if the rest of the file is another process's.
  bool add(std::string_view line, std::string place) {
    file_.place = std::move(place);
    try {
      return add_event(parse_line(line));
    } catch (const InputError& error) {
      complain(error.what());
      return true;
    }
  }

  void complain(std::string_view cause) {
    if (file_.problems.size() < max_problems) file_.problems.push_back(fmt::format("{}: {}", file_.place, cause));
  }

  MilabenchFile& file() { return file_; }
  /// Whether it has more than messages.
  bool is_process() const { return is_process_; }

 private:
  bool add_event(const Value& event) {
    const std::string kind = text_of(member(event, "event"));
    if (kind.empty()) throw InputError("the line is not one of milabench's events");
    const Value& data = member(event, "data");
    const bool is_repeat = (kind == "start" && file_.started) || (kind == "end" && file_.return_code) ||
                           (kind == "config" && !file_.name.empty() && file_.return_code);
    if (is_repeat) {
      complain(fmt::format("a second '{}' event, so the result is there twice; the rest is not read", kind));
      return false;
    }
    is_process_ = is_process_ || (kind != "message" && kind != "meta");
    if (kind == "config") add_config(data);
    if (kind == "data") add_record(data);
    if (kind == "start") file_.started = true;
    if (kind == "stop") file_.asked_to_stop = true;
    if (kind == "message") file_.message = text_of(member(data, "message"));
    if (kind == "error") file_.error = text_of(member(data, "type")) + ": " + text_of(member(data, "message"));
    if (kind == "end") {
      file_.return_code = finite_of(member(data, "return_code"), "return code");
      if (!file_.return_code) throw InputError("the 'end' event has no return code");
    }
    if (kind == "start" || kind == "end") {
      file_.identity += fmt::format(" {}", number_of(member(data, "time"), "time").value_or(0));
    }
    return true;
  }

  void add_config(const Value& config) {
    file_.name = text_of(member(config, "name"));
    if (file_.name.empty()) throw InputError("the config has no name");
    const Value& tag = member(config, "tag");
    file_.is_remote_worker = tag.is_array() && std::find(tag.begin(), tag.end(), "nolog") != tag.end();
    if (const Value& device = member(config, "device"); !device.is_null()) file_.device = text_of(device);
    file_.identity += Value::array({file_.name, tag, file_.device.value_or(""), member(config, "run_name"),
                                    text_of(member(config, "job-number"))})
                          .dump();

    const bool sees_all = member(member(config, "plan"), "method") == "njobs";
    const double each = sees_all ? static_cast<double>(member(config, "devices").size()) : 1;
    const double machines = finite_of(member(config, "num_machines"), "number of machines").value_or(1);
    file_.ngpu = static_cast<int>(std::clamp(each * machines, 0.0, max_gpus));
    const double weight = number_of(member(config, "weight"), "weight").value_or(0);
    if (!std::isfinite(weight) || weight < 0) throw InputError("the weight must be a number that is not negative");
    file_.weight = weight;
  }

  void add_record(const Value& record) {
    if (const auto loss = number_of(member(record, "loss"), "loss"); loss && !std::isfinite(*loss)) {
      note_bad_number(std::isnan(*loss) ? "the loss is NaN" : "the loss is infinite");
    }
    if (member(record, "task") == "train") add_rate(record);
    if (const Value& gpus = member(record, "gpudata"); gpus.is_object()) {
      for (const auto& gpu : gpus.items()) add_gpu(gpu.key(), gpu.value());
    }
  }

  void add_rate(const Value& record) {
    const auto rate = number_of(member(record, "rate"), "rate");
    if (!rate) return;
    if (!std::isfinite(*rate) || *rate < 0) {
      note_bad_number("a rate is NaN, infinite or negative");
      return;
    }
    file_.rates.push_back(*rate);
    file_.unit = text_of(member(record, "units"));
  }

  void add_gpu(const std::string& index, const Value& sample) {
    const Value& memory = member(sample, "memory");
    const auto used = memory.is_array() && !memory.empty() ? finite_of(memory.front(), "memory") : std::nullopt;
    // 1 MiB is what an unused GPU shows.
    if (!used || *used == 1 || finite_of(member(sample, "load"), "load") == 0.0) return;
    BusySamples& samples = file_.gpus[index];
    samples.used_mib.push_back(*used);
    if (const auto watts = finite_of(member(sample, "power"), "power")) samples.watts.push_back(*watts);
  }

  void note_bad_number(std::string_view cause) {
    if (file_.bad_number.empty()) file_.bad_number = fmt::format("{}: {}", file_.place, cause);
  }

  MilabenchFile file_;
  bool is_process_ = false;
};

}  // namespace

MilabenchFile read_milabench_file(const fs::path& path) {
  FileReader reader;
  MilabenchFile& file = reader.file();
  file.place = path.string() + ":1";
  try {
    UserLines lines(path, max_line_bytes);
    while (const auto line = lines.next()) {
      if (!trim(*line).empty() && !reader.add(*line, fmt::format("{}:{}", path.string(), lines.number()))) break;
    }
  } catch (const UnreadableFile& error) {
    reader.complain(error.what());
  }
  if (file.name.empty() && file.problems.empty()) {
    if (reader.is_process()) reader.complain("the file has no 'config' event, so its beginning is lost");
    if (!reader.is_process() && file.message.empty()) reader.complain("the file is empty");
  }
  if (const auto& device = file.device) std::erase_if(file.gpus, [&](const auto& gpu) { return gpu.first != *device; });
  return std::move(file);
}

}  // namespace gpuvet::results
