#pragma once

#include <algorithm>
#include <type_traits>
#include <utility>
#include <vector>

namespace gpuvet {

/// For short lists whose order matters.
template <class T>
void add_once(std::vector<T>& list, std::type_identity_t<T> value) {
  if (std::ranges::find(list, value) == list.end()) list.push_back(std::move(value));
}

template <class T>
void sort_unique(std::vector<T>& list) {
  std::ranges::sort(list);
  list.erase(std::unique(list.begin(), list.end()), list.end());
}

}  // namespace gpuvet
