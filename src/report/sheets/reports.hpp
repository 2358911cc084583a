#pragma once

#include <vector>

#include "base/files.hpp"
#include "judge/rules/diagnosis.hpp"
#include "judge/rules/summary.hpp"

namespace gpuvet::sheets {

/// Each is named for its file's extension.
enum class Format { xlsx, json, jsonl, md, html };

struct ReportStyle {
  Format format;
  /// 0 leaves numbers as they are.
  int digits;
  /// Of a diagnosis: every node with its raw values, in place of the rejected ones with what the rules saw.
  bool has_all_nodes = false;
};

// Both write SuperBench's file into `folder` and give its path. They throw std::runtime_error.

fs::path write_diagnosis(const fs::path& folder, const results::Fleet& fleet, const rules::Diagnosis& diagnosis,
                         const ReportStyle& style);
/// As md, html or xlsx.
fs::path write_summary(const fs::path& folder, const results::Fleet& fleet,
                       const std::vector<rules::SummarySection>& sections, const ReportStyle& style);

}  // namespace gpuvet::sheets
