"""Nothing that a SuperBench config may name is unknown."""

import json

import pytest
import yaml
from machines import Machine
from single_benchmark import run_benchmark

COMMON = "run_count duration log_raw_data log_flushing bin_dir numa tolerant_fail"
STEPS = "num_warmup num_steps"
RANKS = "distributed_impl distributed_backend"
SHAPES = f"shapes batch in_types {STEPS}"
COLLECTIVES = "operation ngpus minbytes maxbytes stepfactor check iters warmup_iters graph_iters data_type in_place"
MODEL = (
    f"{STEPS} {RANKS} batch_size sample_count num_workers precision model_action log_n_steps deterministic_seed "
    "check_frequency no_gpu pin_memory force_fp32 exclude_copy_time enable_determinism"
)
TEXT = f"{MODEL} seq_len num_classes hidden_size num_hidden_layers num_attention_heads"
MEGATRON = (
    f"{MODEL} code_base model model_size num_layers hidden_size num_attn_heads seq_len micro_batch_size lr min_lr "
    "init_std tensor_model_parallel_size pipeline_model_parallel_size num_gpus num_nodes zero_stage train_tokens "
    "lr_decay_samples log-interval eval_iters eval_interval num_save save_interval seed hysteresis optimizer split "
    "data_impl data_prefix tokenizer_type data_home vocab_path merge_path vocab_url merges_url dataset_url dataset "
    "dataloader_type data_cache_path max_padding_length hostfile extra train_mode load ckpt_format ffn_hidden_size "
    "normalization norm_epsilon extra_vocab_size transformer_impl kv_lora_rank expert_model_parallel_size num_experts "
    "num_shared_experts moe_ffn_hidden_size moe_layer_freq moe_router_topk moe_aux_loss_coeff "
    "moe_router_load_balancing_type patch_tokenizer_type position_embedding_type rotary_base rotary_scaling_factor "
    "qk_nope_head_dim qk_rope_head_dim v_head_dim deepspeed mock_data sequence_parallel use_rotary_position_embeddings "
    "use_flash_attn prescale_grad swiglu disable_bias_linear untie_embeddings_and_output_weights eod_mask_loss "
    "override_opt_param_scheduler enable_shared_expert no_async_tensor_model_parallel_allreduce "
    "no_gradient_accumulation_fusion no_masked_softmax_fusion no_bias_gelu_fusion no_bias_dropout_fusion "
    "no_bias_swiglu_fusion no_rope_fusion no_load_optim no_load_rng"
)
DISK_JOBS = " ".join(
    f"{order}_{access}_{setting}"
    for order in ("seq", "rand")
    for access in ("read", "write", "readwrite")
    for setting in ("runtime", "ramp_time", "iodepth", "numjobs")
)
CNNS = (
    "alexnet densenet121 densenet161 densenet169 densenet201 googlenet inception_v3 mnasnet0_5 mnasnet0_75 mnasnet1_0 "
    "mnasnet1_3 mobilenet_v2 resnet18 resnet34 resnet50 resnet101 resnet152 resnext50_32x4d resnext101_32x8d "
    "wide_resnet50_2 wide_resnet101_2 shufflenet_v2_x0_5 shufflenet_v2_x1_0 shufflenet_v2_x1_5 shufflenet_v2_x2_0 "
    "squeezenet1_0 squeezenet1_1 vgg11 vgg13 vgg16 vgg19 vgg11_bn vgg13_bn vgg16_bn vgg19_bn"
)
# Of SuperBench 0.12, by the benchmarks that take them.
PARAMETERS = {
    "kernel-launch": f"{STEPS} interval",
    "gemm-flops": "m n k num_warmup precision transposeA transposeB lda ldb ldc ldd alpha beta initialization",
    "cublaslt-gemm": f"{SHAPES} num_warmup_autotune num_steps_autotune profiling_metrics enable_autotune "
    "enable_ncu_profiling",
    "hipblaslt-gemm": f"{SHAPES} initialization transA transB",
    "cublas-function": f"{STEPS} num_in_step random_seed eps config_json_str correctness random_data",
    "cudnn-function": f"{STEPS} num_in_step random_seed config_json_str enable_auto_algo",
    "matmul sharding-matmul": f"{STEPS} {RANKS} n k m mode",
    "computation-communication-overlap": f"{STEPS} {RANKS} kernel m n k p q ratio",
    "dist-inference": f"{STEPS} {RANKS} batch_size input_size hidden_size num_layers alpha beta use_cuda_graph "
    "tune_gemm use_pytorch computation_kernel communication_kernel activation_kernel precision",
    "gpu-burn": "time doubles tensor_core",
    "tensorrt-inference": "pytorch_models precision batch_size seq_length iterations",
    "ort-inference": f"{STEPS} pytorch_models precision graph_opt_level batch_size",
    "mem-bw": "mem_type memory sleep shmoo_mode",
    "gpu-copy-bw": "mem_type copy_type size num_warm_up num_loops all_to_all_num_thread_blocks_per_rank "
    "all_to_all_thread_block_size bidirectional check_data",
    "gpu-stream": "size num_warm_up num_loops check_data",
    "nvbandwidth": "buffer_size test_cases num_loops skip_verification disable_affinity use_mean",
    "cpu-memory-bw-latency": "tests size num_warm_up num_loops check_data",
    "cpu-stream": "cpu_arch numa_mem_nodes cores",
    "cpu-hpl": "cpu_arch blockSize coreCount blocks problemSize",
    "disk-benchmark": f"block_devices verify enable_seq_precond rand_precond_time {DISK_JOBS}",
    "nccl-bw rccl-bw": COLLECTIVES,
    "ib-loopback": "ib_index commands msg_size iters gid_index",
    "ib-traffic": "command msg_size direction iters timeout ib_dev gpu_dev numa_dev pattern config hostfile min_dist "
    "max_dist ibstat ibnetdiscover bidirectional set_ib_devices",
    "tcp-connectivity": "hostfile port count timeout parallel",
    "gpcnet-network-test gpcnet-network-load-test fambench onnxruntime-ort-models": "",
    "directx-gpu-core-flops": "m n k num_loops num_warm_up precision",
    "directx-gpu-copy-bw": "mem_type size minbytes maxbytes warm_up num_loops check",
    "directx-gpu-mem-bw": "mode size minbytes maxbytes num_warm_up num_loop check_data",
    "directx-gpu-encoding-latency": "algo codec format frames width output_width height output_height vcn input_file "
    "output_file",
    CNNS: f"{MODEL} model_type image_size num_classes",
    "lstm": f"{MODEL} seq_len num_classes input_size hidden_size num_layers bidirectional",
    "bert-base bert-large": f"{TEXT} intermediate_size",
    "gpt2-small gpt2-medium gpt2-large gpt2-xl": TEXT,
    "llama2-7b llama2-13b llama2-70b": f"{TEXT} intermediate_size num_key_value_heads",
    "mixtral-8x7b mixtral-8x22b": f"{TEXT} intermediate_size num_key_value_heads max_position_embeddings "
    "router_aux_loss_coef",
    "megatron-gpt megatron-deepseek-v2 megatron-deepseek-v2-lite": MEGATRON,
}
INVALID = "azure_ndv5.yaml"


def test_every_benchmark_takes_all_of_superbenchs_parameters(gpuvet):
    listed = json.loads(gpuvet("benchmark", "list-parameters", "--json").stdout)
    known = {one["name"].removeprefix("pytorch-"): {each["name"] for each in one["parameters"]} for one in listed}
    lacking = {
        name: lack
        for names, parameters in PARAMETERS.items()
        for name in names.split()
        if (lack := set(f"{COMMON} {parameters}".split()) - known.get(name, set()))
    }
    assert lacking == {}


def test_directx_is_not_on_this_platform(gpuvet):
    outcome = run_benchmark(gpuvet, "directx-gpu-core-flops", "--precision", "fp16", "fp32")
    assert (outcome.exit_code, outcome.metrics) == (3, {"return_code": 34})
    assert "not on this platform" in outcome.output


@pytest.mark.needs_shared
def test_every_shipped_config_plans_whole(gpuvet, build_dir, shared_dir):
    env = Machine(gpuvet.folder / "machine", build_dir).environment()

    def planned(*arguments):
        done = gpuvet("run", "--dry-run", "--json", "-c", *arguments, env=env)
        assert done.returncode == 0 and "unknown" not in done.stderr, done.stderr
        return {stage["jobs"][0]["key"].partition("/")[0] for stage in json.loads(done.stdout)["rounds"][0]}

    paths = list((shared_dir / "compat/superbench/configs").rglob("*.yaml"))
    assert len(paths) == 10
    for shipped in paths:
        path = gpuvet.folder / shipped.name
        path.write_text(shipped.read_text().replace("*default_timeout", "600"))
        entries = yaml.safe_load(path.read_text())["superbench"]["benchmarks"]
        enabled = {key for key, entry in entries.items() if entry.get("enable")}
        assert planned(path if shipped.name == INVALID else shipped) == enabled, shipped
        assert planned(path, "-C", f"superbench.enable={json.dumps(list(entries))}") == set(entries), shipped


@pytest.mark.needs_shared
def test_the_invalid_config_gets_file_line_and_cause(gpuvet, shared_dir):
    path = shared_dir / "compat/superbench/configs" / INVALID
    done = gpuvet("run", "-c", path, "--dry-run")
    assert done.returncode == 2
    assert f"{path}:95: the alias '*default_timeout' has no anchor" in done.stderr
