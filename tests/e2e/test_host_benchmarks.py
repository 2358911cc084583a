"""The CPU and memory benchmarks, at sizes that take milliseconds."""

import os
import re
import subprocess

import pytest
from single_benchmark import run_benchmark

CPUS = sorted(os.sched_getaffinity(0))
FEW_STEPS = ("--num_warmup", 1, "--num_steps", 4)
SMALL_MEMORY_TEST = ("--size", 1 << 20, "--num_warm_up", 1, "--num_loops", 3)

# An OpenBLAS whose "solution" is the right-hand side with its first element replaced.
BROKEN_OPENBLAS = """
const char* openblas_get_config(void) { return "OpenBLAS for tests"; }
const char* openblas_get_corename(void) { return "Broken"; }
void openblas_set_num_threads(int count) {}
int openblas_get_num_threads(void) { return 1; }
void dgetrf_(int* m, int* n, double* a, int* lda, int* pivots, int* info) { *info = 0; }
void dgetrs_(char* t, int* n, int* sides, double* a, int* lda, int* pivots, double* b, int* ldb, int* info) {
  b[0] = FIRST;
}
"""


def test_stream_rates_follow_from_its_times(gpuvet):
    elements = 100_003
    run = run_benchmark(gpuvet, "cpu-stream", "--array_size", elements, "--cores", *CPUS[:2], *FEW_STEPS)
    assert run.exit_code == 0, run.output
    assert run.metrics["threads"] == len(CPUS[:2])
    for kernel, arrays in {"copy": 2, "scale": 2, "add": 3, "triad": 3}.items():
        low, mean, high = (run.metrics[f"{kernel}_time_{which}"] for which in ("min", "avg", "max"))
        assert 0 < low <= mean <= high
        rate = run.figure(f"{kernel}_throughput")
        assert rate["value"] == pytest.approx(arrays * 8 * elements / low / 1e6)
        assert (rate["unit"], len(rate["samples"])) == ("MB/s", 4)
    assert "partly those of the cache" in run.messages("note")


def test_stream_sizes_itself_to_the_machine(gpuvet):
    run = run_benchmark(gpuvet, "cpu-stream", "--num_warmup", 0, "--num_steps", 1)
    assert run.exit_code == 0, run.output
    assert 1 <= run.metrics["threads"] <= len(CPUS)
    assert run.metrics["copy_throughput"] * run.metrics["copy_time_min"] > 2 * 64


def test_stream_takes_fewer_elements_than_threads(gpuvet):
    run = run_benchmark(gpuvet, "cpu-stream", "--array_size", 1, "--cpu_arch", "zen4", *FEW_STEPS)
    assert run.exit_code == 0, run.output
    assert run.metrics["copy_throughput"] * run.metrics["copy_time_min"] == pytest.approx(16e-6)


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("cpu-stream", ["--cores", CPUS[0], 99999], "no core 99999"),
        ("cpu-stream", ["--numa_mem_nodes", 999], "no node 999"),
        ("cpu-stream", ["--array_size", 2**62], f"array_size {2**62} needs"),
        ("cpu-memory-bw-latency", ["--size", 2**50], f"size {2**50} needs"),
        ("cpu-hpl", ["--problemSize", 2**32], f"problemSize {2**32} needs"),
        ("cpu-hpl", ["--coreCount", 99999], "coreCount is 99999"),
    ],
)
def test_what_the_machine_lacks_is_a_named_error(gpuvet, name, arguments, cause):
    run = run_benchmark(gpuvet, name, *arguments)
    assert (run.exit_code, run.metrics) == (3, {"return_code": 1})
    assert cause in run.output


def test_memory_tests_have_superbenchs_metrics(gpuvet):
    tests = ("--tests", "bandwidth_matrix", "latency_matrix", "max_bandwidth")
    run = run_benchmark(gpuvet, "cpu-memory-bw-latency", *tests, *SMALL_MEMORY_TEST, "--check_data")
    assert run.exit_code == 0, run.output
    pairs = re.findall(r"mem_bandwidth_matrix_numa_(\d+_\d+)_bw", " ".join(run.metrics))
    assert pairs
    mixes = ("all_reads", "3_1_reads-writes", "2_1_reads-writes", "1_1_reads-writes", "stream-triad_like")
    units = {f"mem_max_bandwidth_{mix}_bw": "MB/s" for mix in mixes}
    units |= {f"mem_bandwidth_matrix_numa_{pair}_bw": "MB/s" for pair in pairs}
    units |= {f"mem_latency_matrix_numa_{pair}_lat": "ns" for pair in pairs}
    assert set(run.metrics) == {"return_code", *units}
    for metric, unit in units.items():
        assert run.metrics[metric] > 0
        assert (run.figure(metric)["unit"], len(run.figure(metric)["samples"])) == (unit, 3)


def test_memory_tests_default_to_the_bandwidth_matrix(gpuvet):
    run = run_benchmark(gpuvet, "cpu-memory-bw-latency", *SMALL_MEMORY_TEST)
    assert {re.sub(r"\d+", "N", name) for name in run.metrics} == {"return_code", "mem_bandwidth_matrix_numa_N_N_bw"}


def test_hpl_takes_superbenchs_parameters_and_passes_its_residual_test(gpuvet):
    superbench = ("--cpu_arch", "zen4", "--blockSize", 384, "--blocks", 1, "--coreCount", 1)
    run = run_benchmark(gpuvet, "cpu-hpl", "--problemSize", 300, *superbench, *FEW_STEPS)
    assert run.exit_code == 0, run.output
    assert run.metrics["tests_pass"] == 1
    assert run.metrics["throughput"] * run.metrics["time"] == pytest.approx((2 / 3 * 300**3 + 1.5 * 300**2) / 1e9)
    assert "kernels of OpenBLAS" in run.messages("note")
    assert run.messages("note").count("has no effect") == 3


@pytest.mark.parametrize("first", ["1.0", '__builtin_nan("")'])
def test_hpl_fails_a_wrong_solution(gpuvet, tmp_path, first):
    compiler = ["cc", "-shared", "-fPIC", f"-DFIRST={first}", "-xc", "-", "-o", tmp_path / "libopenblas.so.0"]
    subprocess.run(compiler, input=BROKEN_OPENBLAS, text=True, check=True)
    run = run_benchmark(gpuvet, "cpu-hpl", "--problemSize", 50, *FEW_STEPS, env={"LD_LIBRARY_PATH": tmp_path})
    assert (run.exit_code, run.metrics) == (1, {"return_code": 3, "tests_pass": 0})
    assert "scaled residual" in run.messages("mismatch")


def test_hpl_without_openblas_says_how_to_install_it(gpuvet, tmp_path):
    (tmp_path / "libopenblas.so.0").touch()
    run = run_benchmark(gpuvet, "cpu-hpl", env={"LD_LIBRARY_PATH": tmp_path})
    assert (run.exit_code, run.metrics) == (3, {"return_code": 31})
    assert "apt-get install libopenblas0-pthread" in run.output
