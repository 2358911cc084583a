#include "workers/torch/tenants/sm_partitions.hpp"

#include <cuda.h>

#include "machine/driver_library.hpp"
#include "workers/gpu/buffer.hpp"
#include "workers/torch/kernels/sm_census.hpp"
#include "workers/torch/tenants/sm_allotment.hpp"

namespace gpuvet::ml {
namespace {

/// Once a module with dynamic parallelism is loaded, Hopper lends this many more to every green context.
constexpr int shared_sms = 2;

struct Driver {
  template <class Signature>
  using Function = machine::DriverFunction<Signature, CUDA_ERROR_NOT_SUPPORTED>;

  /// `action` completes "CUDA could not ...".
  void check(CUresult status, const char* action) const {
    if (status == CUDA_SUCCESS) return;
    const char* cause = "unknown error";
    error_string(status, &cause);
    throw sdk::JobError(return_code::exception,
                        fmt::format("CUDA could not {}: {}", action, cause != nullptr ? cause : "unknown error"));
  }

  machine::DriverLibrary library{"libcuda.so.1"};
  Function<decltype(cuGetErrorString)> error_string{library, {"cuGetErrorString"}};
  Function<decltype(cuDeviceGet)> device{library, {"cuDeviceGet"}};
  Function<decltype(cuDeviceGetDevResource)> resource{library, {"cuDeviceGetDevResource"}};
  Function<decltype(cuDevSmResourceSplitByCount)> split{library, {"cuDevSmResourceSplitByCount"}};
  Function<decltype(cuDevResourceGenerateDesc)> describe{library, {"cuDevResourceGenerateDesc"}};
  Function<decltype(cuGreenCtxCreate)> create{library, {"cuGreenCtxCreate"}};
  Function<decltype(cuGreenCtxDestroy)> destroy{library, {"cuGreenCtxDestroy"}};
  Function<decltype(cuGreenCtxStreamCreate)> create_stream{library, {"cuGreenCtxStreamCreate"}};
  Function<decltype(cuCtxFromGreenCtx)> as_context{library, {"cuCtxFromGreenCtx"}};
  Function<decltype(cuCtxSetCurrent)> set_current{library, {"cuCtxSetCurrent"}};
};

/// Which SMs a graph captured on the stream runs on, since that is how the tenants' kernels are launched.
std::vector<std::uint8_t> sms_used(cudaStream_t stream, int sm_count) {
  const gpu::Buffer seen = gpu::Buffer::on_device(census_places);
  gpu::fill_bytes(seen, 0, stream);
  launch_sm_census(seen.data<std::uint8_t>(), sm_count, stream);
  gpu::check_launch();
  gpu::check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), "begin a graph");
  launch_sm_census(seen.data<std::uint8_t>(), sm_count, stream);
  cudaGraph_t graph = nullptr;
  gpu::check(cudaStreamEndCapture(stream, &graph), "capture a graph");
  const std::unique_ptr<CUgraph_st, cudaError_t (*)(cudaGraph_t)> own_graph(graph, cudaGraphDestroy);
  cudaGraphExec_t runnable = nullptr;
  gpu::check(cudaGraphInstantiate(&runnable, graph), "prepare a graph");
  const std::unique_ptr<CUgraphExec_st, cudaError_t (*)(cudaGraphExec_t)> own_runnable(runnable, cudaGraphExecDestroy);
  gpu::check(cudaGraphLaunch(runnable, stream), "launch a graph");
  return gpu::download<std::uint8_t>(seen, stream);
}

}  // namespace

struct SmPartitions::State {
  State() = default;
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    for (cudaStream_t stream : streams) cudaStreamDestroy(stream);
    for (CUgreenCtx context : contexts) driver.destroy(context);
  }

  Driver driver;
  std::vector<CUgreenCtx> contexts;
  std::vector<int> sm_counts;
  std::vector<cudaStream_t> streams;
};

SmPartitions::SmPartitions(const gpu::Device& device, const std::vector<int>& sm_counts)
    : state_(std::make_unique<State>()) {
  const Driver& driver = state_->driver;
  CUdevice handle = 0;
  driver.check(driver.device(&handle, device.ordinal), "find the GPU");
  CUdevResource whole{};
  driver.check(driver.resource(handle, &whole, CU_DEV_RESOURCE_TYPE_SM), "read the GPU's SMs");
  const auto asked =
      static_cast<unsigned>(std::min(sm_group_size(sm_counts, device.compute_capability), device.sm_count));
  auto count = static_cast<unsigned>(device.sm_count);
  std::vector<CUdevResource> groups(count);
  driver.check(driver.split(groups.data(), &count, &whole, nullptr, 0, asked), "split the GPU's SMs");
  const auto group_size = static_cast<int>(count > 0 ? groups[0].sm.smCount : asked);

  CUdevResource* next = groups.data();
  for (const int allotted : allot_sm_groups(sm_counts, group_size, static_cast<int>(count), device.sm_count)) {
    CUdevResourceDesc description = nullptr;
    driver.check(driver.describe(&description, next, static_cast<unsigned>(allotted)), "join groups of SMs");
    CUgreenCtx context = nullptr;
    driver.check(driver.create(&context, description, handle, CU_GREEN_CTX_DEFAULT_STREAM), "make a green context");
    state_->contexts.push_back(context);
    state_->sm_counts.push_back(allotted * group_size);
    next += allotted;
  }
  confirm(device);
}

SmPartitions::~SmPartitions() = default;

int SmPartitions::sm_count(std::size_t partition) const { return state_->sm_counts.at(partition); }

cudaStream_t SmPartitions::add_stream(std::size_t partition) {
  const Driver& driver = state_->driver;
  cudaStream_t stream = nullptr;
  driver.check(driver.create_stream(&stream, state_->contexts.at(partition), CU_STREAM_NON_BLOCKING, 0),
               "make a stream in a green context");
  return state_->streams.emplace_back(stream);
}

void SmPartitions::enter(std::size_t partition) const {
  const Driver& driver = state_->driver;
  CUcontext context = nullptr;
  driver.check(driver.as_context(&context, state_->contexts.at(partition)), "use a green context");
  driver.check(driver.set_current(context), "enter a green context");
}

void SmPartitions::confirm(const gpu::Device& device) {
  for (std::size_t partition = 0; partition < state_->contexts.size(); ++partition) {
    const auto used = std::ranges::count(sms_used(add_stream(partition), device.sm_count), 1);
    if (used > 0 && used <= sm_count(partition) + shared_sms) continue;
    throw sdk::JobError(return_code::exception,
                        fmt::format("kernels in a partition of {} SMs ran on {}, so its figures would mislead; an MPS "
                                    "thread share can cause this",
                                    sm_count(partition), used));
  }
}

}  // namespace gpuvet::ml
