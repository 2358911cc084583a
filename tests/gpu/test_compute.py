"""kernel-launch, tensor-flops and the two GEMM benchmarks."""

import re

from .figures import BRIEFLY, assert_measured, assert_reports, own_metrics


def test_kernel_launch_makes_its_steps_in_each_run(run):
    outcome = run("kernel-launch --num_warmup 10 --num_steps 2000 --interval 0 --run_count 2")
    assert outcome.exit_code == 0, outcome.output
    assert outcome.metrics.pop("return_code") == 0
    assert own_metrics(outcome) == {"0/event_time", "0/wall_time", "1/event_time", "1/wall_time"}
    figures = [event for event in outcome.events if event.get("metric", "").endswith("_time")]
    assert [figure["run"] for figure in figures] == [0, 0, 1, 1]
    for figure in figures:
        assert_measured(figure)
        # Of 100 launches each.
        assert len(figure["samples"]) == 20


def test_tensor_flops_has_both_rates_and_one_for_each_sm(run, gpu):
    outcome = run(f"tensor-flops {BRIEFLY}")
    sms = [name for name in outcome.metrics if re.fullmatch(r"sm\d+_flops", name)]
    assert_reports(outcome, ["burst_flops", "sustained_flops"], ["burst_clock", "slowest_sm_ratio", *sms])
    assert len(sms) == gpu.sm_count
    # The SMs' own timers against the events around the launch, in GFLOPS and TFLOPS.
    assert 0.9 < sum(outcome.metrics[name] for name in sms) / 1000 / outcome.metrics["burst_flops"] < 1.2


def test_gemm_flops_has_both_rates_in_every_precision_of_the_gpu(run, gpu):
    outcome = run(f"gemm-flops --m 512 --n 256 --k 1024 --tune_time 0 {BRIEFLY}")
    since = {"fp64": 0, "fp32": 0, "fp16": 0, "fp16_tc": 0, "int8_tc": 0, "tf32_tc": 80, "bf16_tc": 80, "fp8_tc": 89}
    precisions = [name for name, first in since.items() if gpu.capability >= first]
    if gpu.capability in (80, 90, 100):
        precisions.append("fp64_tc")
    # It depends on the toolkit too.
    if gpu.capability >= 100 and "fp4_tc is left out" not in outcome.messages("note"):
        precisions.append("fp4_tc")
    units = {name: "iops" if name == "int8_tc" else "flops" for name in precisions}
    assert_reports(outcome, [f"{name}{rate}_{unit}" for name, unit in units.items() for rate in ("", "_burst")])


def input_types(gpu):
    since = {"fp64": 0, "fp32": 0, "fp16": 0, "int8": 0, "bf16": 80, "fp8e4m3": 89, "fp8e5m2": 89}
    return [name for name, first in since.items() if gpu.capability >= first]


def test_cublaslt_gemm_runs_batched_ranges_in_each_type(run, gpu):
    types = input_types(gpu)
    outcome = run(f"cublaslt-gemm --in_types {' '.join(types)} --shapes 128:256,192,64 --batch 3")
    assert_reports(outcome, [f"{name}_3_{m}_192_64_flops" for name in types for m in (128, 256)])


def test_cublaslt_gemm_runs_one_product_in_each_type(run, gpu):
    types = input_types(gpu)
    outcome = run(f"cublaslt-gemm --in_types {' '.join(types)} --shapes 256,128,512 --num_warmup 2 --num_steps 100")
    assert_reports(outcome, [f"{name}_0_256_128_512_flops" for name in types])
    # Of 25 calls each.
    assert len(outcome.figure("fp16_0_256_128_512_flops")["samples"]) == 4
