#pragma once

#include <string_view>

/// The files of assets/, by their ending.
namespace gpuvet::page::assets {

extern const std::string_view html;
extern const std::string_view css;
extern const std::string_view js;

}  // namespace gpuvet::page::assets
