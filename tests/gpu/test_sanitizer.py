"""Our kernels under compute-sanitizer, at small and mostly uneven sizes. Its times mean nothing."""

import json
import shutil

import pytest

STEPS = {"num_warmup": 1, "num_steps": 2}
FP8 = {"precision": "fp8_hybrid", "batch_size": 3, "sample_count": 3, "intermediate_size": 80, "seq_len": 16}
TEXT = {"hidden_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
CONVNEXT = {"image_size": 32, "depths": [1, 1, 1, 1], "hidden_sizes": [24, 40, 72, 136], "batch_size": 3}
MEMORY = {
    "gpu-exact": {"rounds": 1},
    "gemm-flops": STEPS | {"m": 256, "n": 384, "k": 128, "rates": "sustained", "tune_time": 0.01},
    "milabench-resnet50": STEPS | {"image_size": 38, "batch_size": 3},
    # Not captured: memcheck loses track where a graph reuses the addresses of several small tensors for one.
    "pytorch-bert-base": STEPS | TEXT | FP8,
    "milabench-bert-fp16": STEPS | TEXT | {"intermediate_size": 72, "seq_len": 13, "vocab_size": 101, "batch_size": 3},
    "milabench-convnext_large-fp16": STEPS | CONVNEXT,
    "llm-inference": STEPS
    | TEXT
    | {"hidden_size": 256, "num_key_value_heads": 2, "intermediate_size": 72}
    | {"vocab_size": 101, "prompt_length": 5, "new_tokens": 4},
    "tensor-flops": STEPS | {"rates": "burst"},
    "gpu-stream": {"size": 1 << 22, "num_warm_up": 1, "num_loops": 2},
    "gpu-copy-bw": {"size": (1 << 20) + 16, "num_warm_up": 1, "num_loops": 2, "copy_type": "sm"},
    "gpu-memtest": {"percent": 1, "rounds": 1},
    "kernel-launch": STEPS | {"interval": 0},
    "nvbandwidth": {"buffer_size": 2, "num_warmup": 1, "num_loops": 1, "test_cases": "host_device_latency_sm"},
    "nccl-bw": {"maxbytes": "64K", "stepfactor": 16, "iters": 2, "warmup_iters": 1},
    "milabench-reformer": STEPS | TEXT | {"num_hidden_layers": 2, "seq_len": 128, "num_buckets": 4, "batch_size": 2},
}
# Where cuBLASLt's or cuDNN's tensor-core kernels run too, racecheck ends in an internal error of its own.
RACES = {
    "gpu-exact": {"rounds": 1, "tests": "sm_shared_memory"},
    "gemm-flops": MEMORY["gemm-flops"] | {"precision": "fp32"},
    "tensor-flops": MEMORY["tensor-flops"],
}
TOOLS = {"memcheck": MEMORY, "racecheck": RACES}


@pytest.mark.parametrize(("benchmark_name", "tool"), [(name, tool) for tool in TOOLS for name in TOOLS[tool]])
def test_the_kernels_are_clean(new_gpuvet, benchmark_name, tool):
    gpuvet = new_gpuvet()
    if not shutil.which("compute-sanitizer"):
        pytest.skip("compute-sanitizer is not installed")
    log = gpuvet.folder / "sanitizer.log"
    prefix = f"compute-sanitizer --tool {tool} --kernel-name kns=gpuvet --report-api-errors no --log-file {log}"
    # LibTorch's usual allocator would hide a tensor's end in a large block.
    mode = {"name": "local", "prefix": prefix, "env": {"PYTORCH_ALLOC_CONF": "backend:cudaMallocAsync"}}
    entry = {"enable": True, "timeout": 280, "modes": [mode], "parameters": TOOLS[tool][benchmark_name]}
    (gpuvet.folder / "suite.yaml").write_text(json.dumps({"superbench": {"benchmarks": {benchmark_name: entry}}}))

    done = gpuvet("run", "-c", "suite.yaml", "--output-dir", "out", timeout=300)

    assert done.returncode == 0, done.stdout + done.stderr
    assert "SUMMARY: 0 " in log.read_text(), log.read_text()[:3000]
