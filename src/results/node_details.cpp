#include "results/node_details.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <initializer_list>
#include <system_error>

#include "base/error.hpp"
#include "base/file_error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "machine/inventory.hpp"
#include "results/fleet_run.hpp"

namespace gpuvet::results {
namespace {

/// SuperBench's sys_info.json holds all of `lspci -vvv`.
constexpr std::size_t max_file_bytes = 64 * mib;

using Path = std::initializer_list<const char*>;

const Json& at(const Json& root, Path path) {
  static const Json nothing;
  const Json* value = &root;
  for (const char* key : path) {
    const auto found = value->find(key);
    if (found == value->end()) return nothing;
    value = &*found;
  }
  return *value;
}

/// Empty for what nvidia-smi could not read.
std::string text_at(const Json& root, Path path) {
  const Json& value = at(root, path);
  const std::string text(value.is_string() ? trim(value.get_ref<const std::string&>()) : "");
  return text == "N/A" ? "" : text;
}

/// Of "16x" or "700.00 W", as our inventory would give it.
std::string number_at(const Json& root, Path path) {
  const std::string text = text_at(root, path);
  const auto number = parse_number(text.substr(0, text.find_first_not_of("0123456789.")));
  return number ? fmt::format("{:g}", *number) : "";
}

template <class Number>
std::string text_of(const std::optional<Number>& number) {
  return number ? fmt::format("{:g}", static_cast<double>(*number)) : "";
}

/// A run's files are shared by its nodes, so the last run's are kept.
class DetailsReader {
 public:
  NodeDetails read(const FleetNode& node) {
    if (node.run != run_) read_run(node.run);
    details_ = {.problems = run_problems_};
    if (!node.folder.empty()) {
      with_file(node.folder / "inventory.json", details_.problems,
                [&](const Json& file) { add_inventory(machine::inventory_from_json(file)); });
    }
    complete_hardware(node.folder);
    if (record_) details_.command = record_->command;
    if (record_ && record_->is_fleet()) {
      add_share_of_fleet(node);
    } else {
      if (record_) add_plan(jobs_in(record_->rounds));
      add_verdict(node.name);
    }
    return std::move(details_);
  }

  NodeDetails take(const machine::Inventory& inventory, std::vector<const PlannedJob*> jobs, const fs::path& folder) {
    add_inventory(inventory);
    complete_hardware(folder);
    add_plan(std::move(jobs));
    return std::move(details_);
  }

 private:
  template <class Use>
  static void with_file(const fs::path& path, std::vector<UnreadFile>& problems, const Use& use) {
    if (std::error_code ignored; !fs::exists(path, ignored)) return;
    std::optional<Json> document;
    try {
      document = parse_json(read_user_text(path, max_file_bytes));
    } catch (const InputError& error) {
      problems.push_back(unread_file(error));
      return;
    }
    try {
      if (!document || !document->is_object()) throw InputError("it is cut off or is not a JSON object");
      use(*document);
    } catch (const InputError& error) {
      problems.push_back({path.string(), error.what()});
    } catch (const Json::exception& error) {
      problems.push_back({path.string(), error.what()});
    }
  }

  void read_run(const fs::path& run) {
    run_ = run;
    record_.reset();
    verdict_.clear();
    findings_.clear();
    by_node_.clear();
    run_problems_.clear();
    if (run.empty()) return;
    try {
      if (std::error_code ignored; fs::exists(run / "run.json", ignored)) record_ = read_record(run);
    } catch (const InputError& error) {
      run_problems_.push_back(unread_file(error));
    }
    with_file(run / "verdict.json", run_problems_, [&](const Json& file) {
      const std::string verdict = text_at(file, {"verdict"});
      if (verdict != "pass" && verdict != "warn" && verdict != "incomplete" && verdict != "fail") {
        throw InputError("it has no verdict");
      }
      verdict_ = verdict;
      for (const Json& finding : at(file, {"findings"})) {
        const std::string status = text_at(finding, {"status"});
        if (status == "warn" || status == "error" || status == "fail") findings_.push_back(finding);
      }
    });
    if (record_ && record_->is_fleet()) sort_by_node(record_->nodes);
  }

  /// Leaves those about no one node. What came of comparing the nodes is not their own, and can be found again.
  void sort_by_node(const std::vector<std::string>& nodes) {
    for (const std::string& node : nodes) by_node_[node];
    for (Json& finding : std::exchange(findings_, {})) {
      if (text_at(finding, {"detail", "source"}) == "outliers") continue;
      const auto own = by_node_.find(text_at(finding, {"node"}));
      const bool is_of_one = own != by_node_.end() && !by_node_.contains(text_at(finding, {"peer"}));
      (is_of_one ? own->second : findings_).push_back(std::move(finding));
    }
  }

  void add_share_of_fleet(const FleetNode& node) {
    if (const auto own = by_node_.find(node.name); own != by_node_.end()) details_.findings = own->second;
    details_.run_findings = std::exchange(findings_, {});
    try {
      const NodeRecord own = node.folder.empty() ? NodeRecord{} : read_node_record(node.folder);
      add_plan(jobs_in(own.rounds));
      for (const PlannedJob* job : jobs_in(own.rounds)) {
        if (!keeps_to_its_node(*job)) details_.shared_keys.insert(job->key.substr(0, job->key.find('/')));
      }
    } catch (const InputError& error) {
      details_.problems.push_back(unread_file(error));
    }
    if (verdict_.empty()) return;
    details_.verdict = "pass";
    for (const auto& [status, verdict] : {std::pair{"warn", "warn"}, {"error", "incomplete"}, {"fail", "fail"}}) {
      for (const Json& finding : details_.findings) {
        if (finding.at("status") == status) details_.verdict = verdict;
      }
    }
  }

  void complete_hardware(const fs::path& folder) {
    if (!folder.empty()) {
      with_file(folder / "sys_info.json", details_.problems, [&](const Json& file) { add_sys_info(file); });
    }
    for (std::size_t rank = 0; rank < details_.gpus.size(); ++rank) {
      set("gpu_model", rank, details_.gpus[rank].model);
      set("serial", rank, details_.gpus[rank].serial);
    }
  }

  /// The first value of a setting stands.
  void set(const std::string& name, const std::string& value) {
    if (!value.empty()) details_.settings.emplace(name, value);
  }
  template <class Part>
  void set(const char* name, const Part& part, const std::string& value) {
    set(fmt::format("{}:{}", name, part), value);
  }

  void add_inventory(const machine::Inventory& inventory) {
    set("driver", inventory.driver.version);
    if (const auto cuda = inventory.driver.cuda_version)
      set("cuda", fmt::format("{}.{}", *cuda / 1000, *cuda % 1000 / 10));
    set("cpu_model", inventory.host.cpu_model);
    set("kernel", inventory.host.kernel);
    for (const machine::Gpu& gpu : inventory.gpus) {
      const std::size_t rank = details_.gpus.size();
      details_.gpus.push_back({gpu.name, gpu.uuid, gpu.serial, gpu.index});
      set("vbios", rank, gpu.vbios);
      set("pcie_generation", rank, text_of(gpu.slot_link.generation));
      set("pcie_width", rank, text_of(gpu.slot_link.width));
      set("power_limit_w", rank, text_of(gpu.power_limit_w));
      set("max_sm_clock_mhz", rank, text_of(gpu.max_sm_clock_mhz));
      set("max_memory_clock_mhz", rank, text_of(gpu.max_memory_clock_mhz));
      if (gpu.ecc_enabled) set("ecc", rank, *gpu.ecc_enabled ? "enabled" : "disabled");
    }
  }

  void add_sys_info(const Json& file) {
    const Json& nvidia = at(file, {"Accelerator", "nvidia_info"});
    set("driver", text_at(nvidia, {"driver_version"}));
    set("cuda", text_at(nvidia, {"cuda_version"}));
    set("cpu_model", text_at(file, {"CPU", "Model name"}));
    set("product", text_at(file, {"System", "system_product"}));
    set("ofed", text_at(file, {"Network", "ofed_version"}));
    set("fabric_manager", text_at(file, {"Accelerator", "nvidia-fabricmanager_version"}));
    if (const auto uname = split(text_at(file, {"System", "uname"}), ' '); uname.size() > 2) set("kernel", uname[2]);

    const bool has_inventory = !details_.gpus.empty();
    // XML made JSON has no list for one GPU.
    const Json& listed = at(nvidia, {"gpu"});
    for (const Json& gpu : listed.is_object() ? Json::array({listed}) : listed) {
      const std::string uuid = text_at(gpu, {"uuid"});
      std::size_t rank = details_.gpus.size();
      if (has_inventory) {
        rank = std::ranges::find(details_.gpus, uuid, &GpuDetails::uuid) - details_.gpus.begin();
      } else {
        details_.gpus.push_back({text_at(gpu, {"product_name"}), uuid, text_at(gpu, {"serial"}), rank});
      }
      if (rank < details_.gpus.size()) add_smi_gpu(gpu, rank);
    }
    add_adapters(at(file, {"Network", "ib", "ib_device_status"}));
  }

  void add_smi_gpu(const Json& gpu, std::size_t rank) {
    const Json& link = at(gpu, {"pci", "pci_gpu_link_info"});
    set("vbios", rank, text_at(gpu, {"vbios_version"}));
    set("gsp_firmware", rank, text_at(gpu, {"gsp_firmware_version"}));
    // An idle GPU lowers its link's speed, but keeps its width.
    set("pcie_generation", rank, number_at(link, {"pcie_gen", "max_link_gen"}));
    if (const std::string width = number_at(link, {"link_widths", "current_link_width"}); !width.empty()) {
      details_.settings[fmt::format("pcie_width:{}", rank)] = width;
    }
    set("power_limit_w", rank, number_at(gpu, {"gpu_power_readings", "current_power_limit"}));
    set("power_limit_w", rank, number_at(gpu, {"power_readings", "power_limit"}));
    set("max_sm_clock_mhz", rank, number_at(gpu, {"max_clocks", "sm_clock"}));
    set("max_memory_clock_mhz", rank, number_at(gpu, {"max_clocks", "mem_clock"}));
    set("ecc", rank, lower_case(text_at(gpu, {"ecc_mode", "current_ecc"})));
  }

  /// ibstat's headings are "CA 'mlx5_0'" and "Port 1:".
  void add_adapters(const Json& adapters) {
    if (!adapters.is_object()) return;
    for (const auto& [heading, adapter] : adapters.items()) {
      const auto quoted = split(heading, '\'');
      const std::string& name = quoted.size() == 3 ? quoted[1] : heading;
      set("ib_firmware", name, text_at(adapter, {"Firmware version"}));
      set("ib_rate", name, text_at(adapter, {"Port 1:", "Rate"}));
    }
  }

  void add_plan(std::vector<const PlannedJob*> jobs) {
    std::ranges::stable_sort(jobs, [](const PlannedJob* left, const PlannedJob* right) {
      return strverscmp((left->folder + '/').c_str(), (right->folder + '/').c_str()) < 0;
    });
    for (const PlannedJob* job : jobs) {
      const auto gpu = std::ranges::find(details_.gpus, job->device, &GpuDetails::uuid);
      const bool is_known = !job->device.empty() && gpu != details_.gpus.end();
      details_.job_gpus[job->key].push_back(is_known ? std::optional<int>(gpu - details_.gpus.begin()) : std::nullopt);
    }
  }

  void add_verdict(const std::string& node) {
    details_.verdict = verdict_;
    // A run that has a record is of one node, under whatever name its summary now has.
    for (const Json& finding : findings_) {
      const std::string named = text_at(finding, {"node"});
      if (record_ || named.empty() || named == node) details_.findings.push_back(finding);
    }
  }

  fs::path run_;
  std::optional<RunRecord> record_;
  std::string verdict_;
  std::vector<Json> findings_;
  /// Of a fleet's run.
  std::map<std::string, std::vector<Json>> by_node_;
  std::vector<UnreadFile> run_problems_;
  NodeDetails details_;
};

}  // namespace

UnreadFile unread_file(const InputError& error) {
  const auto* const of_file = dynamic_cast<const FileError*>(&error);
  return of_file != nullptr ? UnreadFile{of_file->file(), of_file->cause()} : UnreadFile{"", error.what()};
}

NodeDetails read_details(const FleetNode& node) { return DetailsReader().read(node); }

std::vector<NodeDetails> read_details(const Fleet& fleet) {
  DetailsReader reader;
  std::vector<NodeDetails> details;
  details.reserve(fleet.nodes.size());
  for (const FleetNode& node : fleet.nodes) details.push_back(reader.read(node));
  return details;
}

NodeDetails details_of(const machine::Inventory& inventory, const std::vector<JobResult>& jobs,
                       const fs::path& folder) {
  std::vector<const PlannedJob*> plan;
  plan.reserve(jobs.size());
  for (const JobResult& result : jobs) plan.push_back(&result.job);
  return DetailsReader().take(inventory, std::move(plan), folder);
}

bool keeps_to_its_node(const PlannedJob& job) { return !job.team && !job.parameters.contains("hostfile"); }

void drop_shared_metrics(Fleet& fleet, const std::vector<NodeDetails>& details) {
  std::map<std::string, std::vector<std::size_t>> sharing;
  for (std::size_t row = 0; row < details.size(); ++row) {
    for (const std::string& key : details[row].shared_keys) sharing[key].push_back(row);
  }
  for (FleetMetric& metric : fleet.metrics) {
    const auto rows = sharing.find(metric.name.substr(0, metric.name.find('/')));
    if (rows == sharing.end()) continue;
    for (const std::size_t row : rows->second) metric.values[row] = missing;
    if (std::ranges::all_of(metric.values, is_missing)) metric.values.clear();
  }
  std::erase_if(fleet.metrics, [](const FleetMetric& metric) { return metric.values.empty(); });
}

}  // namespace gpuvet::results
