#include "workers/tools/megatron_options.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/shell_words.hpp"
#include "base/text.hpp"
#include "protocol/return_code.hpp"
#include "workers/ranks/peers.hpp"
#include "workers/sdk/parameters.hpp"

namespace gpuvet::tools {
namespace {

using namespace sdk::parameter;

/// A parameter that goes to the script as it is, if it is set.
struct Passed {
  std::string name;
  ParameterType type;
  Json fallback = nullptr;
  /// Empty if it is the name, with dashes.
  std::string option = {};

  std::string spelling() const { return "--" + (option.empty() ? replace_all(name, "_", "-") : option); }
};

std::vector<Passed> passed_parameters() {
  using enum ParameterType;
  std::vector<Passed> all{{"batch_size", integer, 32, "global-batch-size"},
                          {"micro_batch_size", integer, 2},
                          {"num_layers", integer, 32},
                          {"hidden_size", integer, 4096},
                          {"num_attn_heads", integer, 32, "num-attention-heads"},
                          {"seq_len", integer, 2048, "seq-length"},
                          {"tensor_model_parallel_size", integer, 1},
                          {"pipeline_model_parallel_size", integer, 1},
                          {"lr", number, 1.2e-4},
                          {"min_lr", number, 1e-6},
                          {"init_std", number, 0.009, "init-method-std"},
                          {"lr_decay_samples", integer, 43945312},
                          {"optimizer", text, "adam"},
                          {"hysteresis", integer, 2},
                          {"log-interval", integer, 1},
                          {"eval_iters", integer, 0},
                          {"eval_interval", integer, 10},
                          {"save_interval", integer, 10000},
                          {"seed", integer, 1234},
                          {"split", text, "949,50,1"},
                          {"num_workers", integer, 8},
                          {"override_opt_param_scheduler", flag, false, "override-opt_param-scheduler"}};
  const auto add = [&](ParameterType type, std::string_view names) {
    for (const std::string& name : split(names, ' ')) all.push_back({name, type, type == flag ? Json(false) : Json()});
  };
  add(integer,
      "max_padding_length ffn_hidden_size extra_vocab_size kv_lora_rank expert_model_parallel_size num_experts "
      "num_shared_experts moe_ffn_hidden_size moe_router_topk rotary_base rotary_scaling_factor qk_nope_head_dim "
      "qk_rope_head_dim v_head_dim");
  add(number, "norm_epsilon moe_aux_loss_coeff");
  add(path, "data_cache_path load");
  add(text,
      "dataset dataloader_type train_mode ckpt_format normalization transformer_impl moe_layer_freq "
      "moe_router_load_balancing_type patch_tokenizer_type position_embedding_type");
  add(flag,
      "mock_data sequence_parallel use_rotary_position_embeddings use_flash_attn swiglu disable_bias_linear "
      "untie_embeddings_and_output_weights eod_mask_loss enable_shared_expert no_async_tensor_model_parallel_allreduce "
      "no_gradient_accumulation_fusion no_masked_softmax_fusion no_bias_gelu_fusion no_bias_dropout_fusion "
      "no_bias_swiglu_fusion no_rope_fusion no_load_optim no_load_rng");
  return all;
}

/// Those that SuperBench takes and gives Megatron nothing for, and those with which it would download.
std::vector<ParameterSpec> idle_parameters() {
  constexpr const char* no_effect = "Accepted for SuperBench's sake, with no effect on Megatron.";
  std::vector<ParameterSpec> all;
  for (const char* name : {"vocab_url", "merges_url", "dataset_url"}) {
    all.push_back(path(name, "Accepted for SuperBench's sake: nothing is downloaded."));
  }
  for (const std::string& name : split("model_size num_nodes num_save hostfile sample_count distributed_impl "
                                       "distributed_backend log_n_steps deterministic_seed check_frequency",
                                       ' ')) {
    all.push_back(text(name, std::nullopt, {}, no_effect));
  }
  for (const char* name : {"pin_memory", "force_fp32", "exclude_copy_time", "enable_determinism"}) {
    all.push_back(flag(name, no_effect));
  }
  // Left unset, since the planner turns on a `no_gpu` that is off.
  all.push_back({.name = "no_gpu", .help = "An error: Megatron needs GPUs.", .type = ParameterType::flag});
  return all;
}

bool has_file(const fs::path& file) {
  std::error_code error;
  return fs::is_regular_file(file, error);
}

std::vector<std::string> data_arguments(const sdk::Job& job) {
  const fs::path home = job.find<std::string>("data_home").value_or("/tmp");
  const fs::path vocabulary = job.find<std::string>("vocab_path").value_or(home / "gpt2-vocab.json");
  const fs::path merges = job.find<std::string>("merge_path").value_or(home / "gpt2-merges.txt");
  const auto named = job.find<std::string>("tokenizer_type");
  const bool is_mock = job.flag("mock_data");
  if (is_mock && !named && !job.find<std::string>("vocab_path")) {
    return {"--tokenizer-type", "NullTokenizer", "--vocab-size", "50257"};
  }
  const auto required = [&](const std::string& file) {
    if (has_file(file)) return file;
    throw sdk::JobError(
        return_code::dataset,
        fmt::format("{} is missing, and nothing is downloaded; put GPT-2's vocabulary and the output of "
                    "Megatron's tools/preprocess_data.py in data_home, or set mock_data",
                    printable(file)));
  };
  std::vector<std::string> arguments{"--tokenizer-type", named.value_or("GPT2BPETokenizer")};
  if (arguments.back() == "GPT2BPETokenizer" || job.find<std::string>("vocab_path")) {
    arguments.insert(arguments.end(), {"--vocab-file", required(vocabulary)});
  }
  if (arguments[1] == "GPT2BPETokenizer" || job.find<std::string>("merge_path")) {
    arguments.insert(arguments.end(), {"--merge-file", required(merges)});
  }
  if (is_mock) return arguments;
  const std::string prefix = home / job.text("data_prefix");
  for (const char* ending : {".bin", ".idx"}) required(prefix + ending);
  arguments.insert(arguments.end(), {"--data-path", prefix});
  return arguments;
}

}  // namespace

std::vector<ParameterSpec> megatron_parameters(const Json& presets) {
  std::vector<ParameterSpec> all{
      path("code_base",
           "Your checkout; unset, Megatron-LM or Megatron-DeepSpeed in $SB_MICRO_PATH/third_party/Megatron."),
      text("model", "gpt", {}, "The script is the checkout's pretrain_<model>.py."),
      texts("precision", {"float32", "float16"}, {"float32", "float16", "bfloat16"}, "Each is a run of Megatron."),
      texts("model_action", {"train"}, {"train"}, "Megatron only trains."),
      at_most(1e9, integer("num_steps", 2048, 1, "Iterations, all of which count.")),
      at_most(1e9, integer("num_warmup", 64, 0, "Those of them in which the learning rate rises.")),
      at_most(1024, integer("num_gpus", std::nullopt, 1, "Megatron's ranks on each node; unset, one for each GPU.")),
      path("data_home", "The folder of the data and the vocabulary; unset, /tmp."),
      text("data_prefix", "dataset_text_document", {}, "The name of the data's .bin and .idx files there."),
      path("vocab_path", "Unset, gpt2-vocab.json in `data_home`."),
      path("merge_path", "Unset, gpt2-merges.txt in `data_home`."),
      text("tokenizer_type", std::nullopt, {}, "Unset, GPT2BPETokenizer, or for `mock_data` one that needs no file."),
      flag("deepspeed", "The checkout is Megatron-DeepSpeed."),
      at_most(3, integer("zero_stage", 1, 0, "With `deepspeed`: what ZeRO shards.")),
      flag("prescale_grad", "With `deepspeed`: scale the gradients before they are summed."),
      integer("train_tokens", 300000000000, 1, "With `deepspeed`: training also ends after so many."),
      text("data_impl", "mmap", {}, "With `deepspeed`: the format of the data."),
      {.name = "extra",
       .help = "More arguments for the script, split by the shell's quoting rules.",
       .type = ParameterType::shell_line},
      ranks::stall_timeout_parameter()};
  for (const Passed& passed : passed_parameters()) {
    ParameterSpec& parameter =
        all.emplace_back(ParameterSpec{.name = passed.name,
                                       .help = fmt::format("Megatron's `{}`.", passed.spelling()),
                                       .type = passed.type,
                                       .default_value = passed.fallback});
    if (passed.type == ParameterType::integer || passed.type == ParameterType::number) parameter.minimum = 0;
    if (passed.name.ends_with("_size") && !passed.fallback.is_null()) parameter.maximum = 1e9;
    if (parameter.maximum || passed.name == "log-interval") parameter.minimum = 1;
  }
  std::ranges::move(idle_parameters(), std::back_inserter(all));
  for (ParameterSpec& parameter : all) parameter.default_value = presets.value(parameter.name, parameter.default_value);
  return all;
}

std::vector<std::string> megatron_arguments(const sdk::Job& job) {
  if (job.integer("log-interval") > job.integer("num_steps")) throw InputError("log-interval is more than num_steps");
  // SuperBench's recipe.
  std::vector<std::string> arguments = split(
      fmt::format("--adam-beta1 0.9 --adam-beta2 0.95 --weight-decay 0.1 --clip-grad 1.0 --lr-decay-style cosine "
                  "--attention-dropout 0.0 --hidden-dropout 0.0 --max-position-embeddings {} --lr-warmup-samples {} "
                  "--train-samples {}",
                  job.integer("seq_len"), job.integer("num_warmup") * job.integer("batch_size"),
                  job.integer("num_steps") * job.integer("batch_size")),
      ' ');
  for (const Passed& passed : passed_parameters()) {
    const Json& value = job.request().parameters.at(passed.name);
    if (value.is_null() || value == Json(false)) continue;
    arguments.push_back(passed.spelling());
    if (!value.is_boolean()) arguments.push_back(value.is_string() ? value.get<std::string>() : dump_json(value));
  }
  std::ranges::move(data_arguments(job), std::back_inserter(arguments));
  if (job.flag("deepspeed")) {
    arguments.insert(arguments.end(),
                     {"--deepspeed", "--zero-stage", std::to_string(job.integer("zero_stage")), "--train-tokens",
                      std::to_string(job.integer("train_tokens")), "--data-impl", job.text("data_impl")});
    if (job.integer("pipeline_model_parallel_size") == 1) arguments.emplace_back("--no-pipeline-parallel");
  } else {
    arguments.insert(arguments.end(), {"--use-distributed-optimizer", "--log-throughput"});
  }
  std::vector<std::string> extra = split_shell_words(job.find<std::string>("extra").value_or(""));
  // SuperBench splits the text twice, so its configs have quotes around the whole.
  if (extra.size() == 1) extra = split_shell_words(std::string(extra.front()));
  std::ranges::move(extra, std::back_inserter(arguments));
  return arguments;
}

Json deepspeed_config(const sdk::Job& job, const std::string& format) {
  Json config{{"train_batch_size", job.integer("batch_size")},
              {"train_micro_batch_size_per_gpu", job.integer("micro_batch_size")},
              {"steps_per_print", job.integer("log-interval")},
              {"gradient_clipping", 1.0},
              {"prescale_gradients", job.flag("prescale_grad")}};
  config["zero_optimization"]["stage"] = job.integer("zero_stage");
  if (format != "fp32") config[format]["enabled"] = true;
  // From DeepSpeed's own 2^16, the first iterations would overflow and skip their updates.
  if (format == "fp16") config[format].update({{"initial_scale_power", 11}, {"hysteresis", job.integer("hysteresis")}});
  return config;
}

}  // namespace gpuvet::tools
