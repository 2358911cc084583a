#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>

#include "base/environment.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "workers/ranks/peers.hpp"
#include "workers/ranks/sockets.hpp"
#include "workers/sdk/benchmark.hpp"
#include "workers/tools/megatron_options.hpp"
#include "workers/tools/megatron_output.hpp"
#include "workers/tools/tool.hpp"

namespace gpuvet::benchmarks {
namespace {

fs::path script_of(const sdk::Job& job) {
  auto checkout = job.find<std::string>("code_base");
  if (const auto micro = environment_variable("SB_MICRO_PATH"); micro && !checkout) {
    checkout = *micro + "/third_party/Megatron/" + (job.flag("deepspeed") ? "Megatron-DeepSpeed" : "Megatron-LM");
  }
  if (!checkout) throw InputError("give your Megatron checkout as code_base; gpuvet downloads none");
  const fs::path script = fs::absolute(fs::path(*checkout) / fmt::format("pretrain_{}.py", job.text("model")));
  if (std::error_code error; fs::is_regular_file(script, error)) return script;
  throw InputError(fmt::format("there is no {}; give your Megatron checkout as code_base", printable(script.string())));
}

/// torchrun's own, on this one of the nodes.
std::vector<std::string> launch_arguments(const sdk::Job& job, ranks::Peers& peers) {
  // The nodes themselves have met at MASTER_PORT.
  const Json port = peers.broadcast(ranks::own_address(ranks::listen_everywhere(0)).port());
  const auto gpus = job.find<std::int64_t>("num_gpus");
  return {"--nproc_per_node=" + (gpus ? std::to_string(*gpus) : "gpu"), fmt::format("--nnodes={}", peers.size()),
          fmt::format("--node_rank={}", peers.rank()),
          "--master_addr=" + (peers.size() > 1 ? peers.member(0).address : "127.0.0.1"),
          "--master_port=" + dump_json(port)};
}

std::map<std::string, std::string> environment_of(const sdk::Job& job) {
  // Some tokenizers would fetch their files.
  std::map<std::string, std::string> wanted{{"HF_HUB_OFFLINE", "1"}, {"PYTHONUNBUFFERED", "1"}};
  // Megatron refuses to start without it.
  if (job.flag("deepspeed") || job.integer("tensor_model_parallel_size") > 1)
    wanted["CUDA_DEVICE_MAX_CONNECTIONS"] = "1";
  std::erase_if(wanted, [](const auto& variable) { return environment_variable(variable.first.c_str()).has_value(); });
  return wanted;
}

/// torchrun ends on a table of its ranks, so the cause is in the first exception.
void require_trained(const tools::Outcome& outcome) {
  if (outcome.failure.empty()) return;
  for (const std::string& line : split(outcome.errors, '\n')) {
    const bool is_cause = line.find("Error: ") != std::string::npos || line.find(": error: ") != std::string::npos;
    if (is_cause && line.find("ChildFailedError") == std::string::npos) {
      throw sdk::JobError(return_code::tool_failed, "Megatron failed: " + printable(trim(line)));
    }
  }
  outcome.require_success(return_code::tool_failed);
}

/// Gives the lines with figures, of all nodes to rank 0.
std::string train(sdk::Job& job, ranks::Peers& peers, tools::Invocation call) {
  std::string lines;
  call.on_line = [&](std::string_view line) {
    if (line.find(" | ") != std::string_view::npos) lines += fmt::format("{}\n", line);
  };
  peers.alone("running Megatron");
  tools::Tool megatron(std::move(call));
  // Most nodes print nothing while they train, so only the job's timeout can tell a hang.
  tools::wait_until(job, [&] {
    peers.progress();
    peers.checkpoint();
    return !megatron.advance();
  });
  require_trained(megatron.finish());
  std::string all;
  for (const Json& part : peers.gather(lines)) all += part.get<std::string>();
  return all;
}

void report(sdk::Job& job, const std::string& format, const tools::MegatronLog& log) {
  const std::int64_t last = job.integer("num_steps") / job.integer("log-interval") * job.integer("log-interval");
  if (log.step_ms.empty()) throw tools::UnknownOutput("it logs no iteration");
  if (!log.is_loss_finite) throw sdk::JobError(return_code::invalid_result, "the loss is not a finite number");
  if (log.last_iteration < last)
    job.note(fmt::format("{}: it ended at iteration {} of {}", format, log.last_iteration, last));
  if (log.skipped_iterations > 0) {
    job.note(fmt::format("{}: {} overflowed, and had no update to time", format,
                         counted(static_cast<std::size_t>(log.skipped_iterations), "iteration")));
  }
  std::vector<double> rates;
  rates.reserve(log.step_ms.size());
  for (const double ms : log.step_ms) rates.push_back(job.get<double>("batch_size") * 1e3 / ms);
  for (const auto& [name, values] : {std::pair{"step_time", log.step_ms},
                                     {"throughput", rates},
                                     {"tflops", log.tflops},
                                     {"mem_allocated", log.allocated_gib},
                                     {"max_mem_allocated", log.max_allocated_gib}}) {
    if (!values.empty())
      job.report(fmt::format("{}_train_{}", format, name), sdk::summarize(values, sdk::Statistic::mean));
  }
}

void measure(sdk::Job& job, ranks::Peers& peers, std::vector<std::string> command, const std::string& format) {
  job.progress(format + " training");
  const std::vector<std::string> launch = launch_arguments(job, peers);
  command.insert(command.begin() + 1, launch.begin(), launch.end());
  if (format != "fp32") command.push_back("--" + format);
  // DeepSpeed would take the place of this process in its MPI world for that of each rank.
  tools::Invocation call{.environment = environment_of(job),
                         .withheld = {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
                                      "OMPI_COMM_WORLD_LOCAL_SIZE"}};
  Descriptor config;
  if (job.flag("deepspeed")) {
    // In memory, so that nothing is left behind. The ranks inherit it as their standard input.
    config = Descriptor(::memfd_create("deepspeed.json", MFD_CLOEXEC));
    if (!config.is_open()) throw_errno("cannot make DeepSpeed's config");
    write_all(config.get(), dump_json(tools::deepspeed_config(job, format)), "DeepSpeed's config");
    command.insert(command.end(), {"--deepspeed_config", "/proc/self/fd/0"});
    call.input = config.get();
  }
  call.arguments = std::move(command);
  const std::string lines = train(job, peers, std::move(call));
  try {
    if (peers.rank() == 0) job.attempt(format, [&] { report(job, format, tools::parse_megatron(lines)); });
  } catch (const tools::UnknownOutput& error) {
    job.problem(return_code::unparsable_output,
                fmt::format("{}: {}", format, tools::unreadable("Megatron", error).what()));
  }
}

void run(sdk::Job& job) {
  if (job.find<bool>("no_gpu") == true) throw InputError("Megatron needs GPUs, so no_gpu cannot be set");
  if (job.texts("precision").empty()) throw InputError("precision is empty, so there is nothing to measure");
  if (job.get<double>("duration") > 0) job.note("duration has no effect: Megatron runs for num_steps");
  const fs::path script = script_of(job);
  std::vector<std::string> command = tools::megatron_arguments(job);
  command.insert(command.begin(),
                 {tools::find_tool(job, "torchrun", "activate Megatron's Python environment"), script});
  ranks::Peers peers(job);
  if (peers.local_size() > 1) {
    throw InputError("Megatron starts a rank for each GPU itself, so the mode needs 'proc_num: 1'");
  }
  for (const std::string& precision : job.texts("precision")) {
    const std::string format = replace_all(replace_all(precision, "bfloat", "bf"), "float", "fp");
    // Nodes that have failed in one precision cannot keep in step for the next.
    if (peers.size() > 1) {
      measure(job, peers, command, format);
    } else {
      job.attempt(format, [&] { measure(job, peers, command, format); });
    }
  }
}

sdk::Benchmark with_presets(std::string name, std::string summary, const Json& presets) {
  return {
      .spec = {.name = std::move(name),
               .summary = std::move(summary),
               .needs_gpu = true,
               .parameters = tools::megatron_parameters(presets),
               .metrics = {{"<precision>_train_step_time", "ms", Better::lower, "The mean of the logged iterations"},
                           {"<precision>_train_throughput", "samples/s", Better::higher, "Of all ranks together"},
                           {"<precision>_train_tflops", "TFLOPS", Better::higher, "Of one GPU, by Megatron's count"},
                           {"<precision>_train_max_mem_allocated", "GiB", Better::neither,
                            "The most that tensors held"},
                           {"<precision>_train_mem_allocated", "GiB", Better::neither,
                            "What they hold between iterations"}},
               .type = "model"},
      .run = run};
}

/// SuperBench's, whose hidden size is half of the published model's.
Json lite_presets() {
  return Json::parse(R"({
    "model": "deepseek", "tokenizer_type": "DeepSeekV2Tokenizer", "patch_tokenizer_type": "DeepSeekV2Tokenizer",
    "load": "deepseek-ai/DeepSeek-V2-Lite", "no_load_optim": true, "no_load_rng": true, "ckpt_format": "torch",
    "train_mode": "pretrain", "dataloader_type": "cyclic", "eod_mask_loss": true, "extra_vocab_size": 2400,
    "seq_len": 4096, "max_padding_length": 4096, "transformer_impl": "transformer_engine",
    "num_layers": 27, "hidden_size": 1024, "ffn_hidden_size": 10944, "num_attn_heads": 16,
    "kv_lora_rank": 512, "qk_nope_head_dim": 128, "qk_rope_head_dim": 64, "v_head_dim": 128,
    "position_embedding_type": "rope", "rotary_base": 10000, "rotary_scaling_factor": 40, "no_rope_fusion": true,
    "normalization": "RMSNorm", "norm_epsilon": 1e-6, "swiglu": true, "no_bias_swiglu_fusion": true,
    "disable_bias_linear": true, "untie_embeddings_and_output_weights": true,
    "num_experts": 64, "moe_router_topk": 6, "moe_ffn_hidden_size": 1408, "moe_layer_freq": "1",
    "enable_shared_expert": true, "num_shared_experts": 2,
    "moe_router_load_balancing_type": "aux_loss", "moe_aux_loss_coeff": 0.01})");
}

}  // namespace

std::vector<sdk::Benchmark> megatron() {
  return {with_presets("megatron-gpt", "GPT pretraining by your checkout of Megatron-LM or Megatron-DeepSpeed",
                       Json::object()),
          with_presets("megatron-deepseek-v2", "DeepSeek-V2 pretraining by your checkout of ROCm's Megatron-LM",
                       Json{{"model", "deepseek"}}),
          with_presets("megatron-deepseek-v2-lite",
                       "DeepSeek-V2-Lite pretraining by your checkout of ROCm's Megatron-LM", lite_presets())};
}

}  // namespace gpuvet::benchmarks
