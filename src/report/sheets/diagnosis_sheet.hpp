#pragma once

#include "report/sheets/reports.hpp"
#include "report/sheets/sheet.hpp"

namespace gpuvet::sheets {

/// SuperBench's rows and columns, with the names and the rounding that it gives them in that format.
Sheet diagnosis_sheet(const results::Fleet& fleet, const rules::Diagnosis& diagnosis, const ReportStyle& style);

}  // namespace gpuvet::sheets
