#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <string_view>

#include "protocol/return_code.hpp"
#include "workers/ranks/symbol.hpp"

/// NCCL 2.13 and later, loaded at run time. The CUDA toolkit has no nccl.h, so its binary interface is stated here.
namespace gpuvet::ranks::nccl {

using Communicator = struct Opaque*;
/// CUDA's or HIP's.
using Stream = void*;

struct UniqueId {
  std::array<char, 128> bytes;
};

// In NCCL's order.
enum class Type : int { int8, uint8, int32, uint32, int64, uint64, float16, float32, float64, bfloat16, e4m3, e5m2 };
enum class Reduction : int { sum, product, max, min, average };

/// On an AMD machine it is RCCL's, which has the same interface. Throws sdk::JobError.
Symbol find(const char* name);

/// All of it throws sdk::JobError, and so does making one if NCCL cannot be loaded.
struct Library {
  /// Throws unless `result` is success. `action` completes "NCCL could not ...".
  void check(int result, std::string_view action, int code = return_code::exception) const;
  /// The calls that `calls` makes start together, so that one thread can make those of several ranks.
  void grouped(std::string_view action, const std::function<void()>& calls, int code = return_code::exception) const;
  /// Each buffer has `bytes_for_each` for each of the `size` ranks.
  void all_to_all(const void* sent, void* received, std::size_t bytes_for_each, int size, Communicator communicator,
                  Stream stream) const;

  const char* (*last_error)(Communicator) = find("ncclGetLastError");
  const char* (*error_string)(int) = find("ncclGetErrorString");
  int (*version)(int*) = find("ncclGetVersion");
  int (*unique_id)(UniqueId*) = find("ncclGetUniqueId");
  int (*init_rank)(Communicator*, int size, UniqueId, int rank) = find("ncclCommInitRank");
  int (*async_error)(Communicator, int*) = find("ncclCommGetAsyncError");
  int (*destroy)(Communicator) = find("ncclCommDestroy");
  int (*abort)(Communicator) = find("ncclCommAbort");
  int (*group_start)() = find("ncclGroupStart");
  int (*group_end)() = find("ncclGroupEnd");

  int (*all_reduce)(const void*, void*, std::size_t, Type, Reduction, Communicator, Stream) = find("ncclAllReduce");
  int (*reduce)(const void*, void*, std::size_t, Type, Reduction, int root, Communicator, Stream) = find("ncclReduce");
  int (*reduce_scatter)(const void*, void*, std::size_t, Type, Reduction, Communicator,
                        Stream) = find("ncclReduceScatter");
  int (*broadcast)(const void*, void*, std::size_t, Type, int root, Communicator, Stream) = find("ncclBroadcast");
  int (*all_gather)(const void*, void*, std::size_t, Type, Communicator, Stream) = find("ncclAllGather");
  int (*send)(const void*, std::size_t, Type, int peer, Communicator, Stream) = find("ncclSend");
  int (*recv)(void*, std::size_t, Type, int peer, Communicator, Stream) = find("ncclRecv");
};

}  // namespace gpuvet::ranks::nccl
