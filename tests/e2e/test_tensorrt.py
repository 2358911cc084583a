"""tensorrt-inference on a staged GPU. The stand-in for trtexec prints a file."""

import pytest
from acting import run_suite
from machines import Machine
from single_benchmark import run_benchmark
from wrapping import write_program

OPTIONS = {
    7: "--onnx=<file> --fp16 --int8 --workspace=N",
    10: "--onnx=<file> --fp16 --int8 --memPoolSize=poolspec",
    11: "--onnx=<file> --memPoolSize=poolspec --includeDataTransfers --noCudaGraph --noSpinWait",
}
SUMMARY = """=== Performance summary ===
Throughput: 600 qps
Latency: min = 1 ms, max = 9 ms, mean = 2.5 ms, median = 2 ms, percentile(95%) = 3 ms, percentile(99%) = 4 ms
Enqueue Time: min = 0 ms, max = 0 ms, mean = 0 ms, median = 0 ms, percentile(95%) = 0 ms, percentile(99%) = 0 ms
GPU Compute Time: min = 1 ms, max = 8 ms, mean = 1.5 ms, median = 1 ms, percentile(95%) = 2 ms, percentile(99%) = 3 ms
Total GPU Compute Time: 2.9 s"""
SECTIONS = """Host Latency
mean: 2.5 ms (end to end 5 ms)
percentile: 4 ms at 99% (end to end 6 ms at 99%)
GPU Compute
mean: 1.5 ms
percentile: 3 ms at 99%"""
TIMES = {
    "file_net_gpu_time_mean": 1.5,
    "file_net_gpu_time_99": 3,
    "file_net_host_time_mean": 2.5,
    "file_net_host_time_99": 4,
}


def logged(text):
    return "".join(f"[01/02/2026-03:04:05] [I] {line}\n" for line in text.splitlines())


@pytest.fixture
def run(gpuvet, build_dir):
    env = Machine(gpuvet.folder / "machine", build_dir, 1).environment()
    (gpuvet.folder / "net.onnx").touch()

    def run_with(output, *arguments, release=10, status=0):
        (gpuvet.folder / "log").write_text(output)
        (gpuvet.folder / "help").write_text("".join(f"  {option}  Text\n" for option in OPTIONS[release].split()))
        script = f'[ "$1" != --help ] || exec cat help\necho "$@" >arguments; cat log; exit {status}'
        write_program(gpuvet.folder / "bin", "trtexec", script)
        models = () if "--pytorch_models" in arguments else ("--pytorch_models", "net.onnx")
        return run_benchmark(gpuvet, "tensorrt-inference", "--bin_dir", "bin", *models, *arguments, env=env)

    return run_with


@pytest.mark.parametrize(
    ("release", "precision", "own"),
    [
        (7, "int8", "--int8 --workspace=8192"),
        (10, "fp16", "--fp16"),
        (11, "fp32", "--includeDataTransfers --noCudaGraph --noSpinWait"),
    ],
)
def test_each_release_gets_the_options_that_it_knows(gpuvet, run, release, precision, own):
    outcome = run(logged(SECTIONS if release == 7 else SUMMARY), "--precision", precision, release=release)
    waits = {"file_net_end_to_end_time_mean": 5, "file_net_end_to_end_time_99": 6} if release == 7 else {}
    assert outcome.metrics == {"return_code": 0} | TIMES | waits
    assert (gpuvet.folder / "arguments").read_text() == f"--onnx=net.onnx --percentile=99 --iterations=2048 {own}\n"


def test_a_precision_that_the_release_cannot_give_is_not_measured_as_another(run):
    assert run(logged(SUMMARY), release=11).metrics == {"return_code": 10}


@pytest.mark.parametrize(
    "text",
    [
        SUMMARY.replace("1.5 ms", "1500 us"),
        SUMMARY.replace("Enqueue Time", "Launch Time"),
        SUMMARY.replace("99%", "98%"),
        SUMMARY.replace("2.5", "nan"),
        f"{SUMMARY}\n{SUMMARY}",
        SECTIONS.replace("GPU Compute", "DLA Compute"),
    ],
    ids=range(6),
)
def test_changed_output_gives_no_figure(run, text):
    assert run(logged(text)).metrics == {"return_code": 33}


def test_a_failure_gives_no_figure_and_a_missing_model_costs_no_other(run):
    assert run(logged(SUMMARY), status=1).metrics == {"return_code": 32}
    outcome = run(logged(SUMMARY), "--pytorch_models", "lost.onnx", "net.onnx")
    assert outcome.metrics == {"return_code": 1} | TIMES
    assert outcome.messages("problem") == "lost.onnx: there is no such file"


@pytest.mark.parametrize(("model", "is_planned"), [("net.onnx", True), ("resnet50", False)])
def test_an_optional_entry_needs_the_exporter_only_for_a_named_model(gpuvet, build_dir, model, is_planned):
    no_python = Machine(gpuvet.folder / "machine", build_dir, 1).environment(PATH="/nowhere", VIRTUAL_ENV="")
    own = {"enable": True, "optional": True, "parameters": {"pytorch_models": model, "bin_dir": "bin"}}
    done = run_suite(gpuvet, {"tensorrt-inference": own}, "--dry-run", env=no_python | {"CONDA_PREFIX": ""})
    assert ("tensorrt-inference: 1 job" in done.stdout) == is_planned
    assert ("needs the Python package" in done.stderr) != is_planned


@pytest.mark.needs_shared
@pytest.mark.parametrize(
    ("number", "times"), [(1, {"gpu": 0.5, "host": 0.6, "end_to_end": 1}), (2, {"gpu": 1.5, "host": 2})]
)
def test_recorded_output_is_read(run, shared_dir, number, times):
    outcome = run((shared_dir / f"compat/superbench/logs/tensorrt_inference.{number}.log").read_text())
    expected = {f"file_net_{kind}_time_{statistic}": ms for kind, ms in times.items() for statistic in ("mean", "99")}
    assert outcome.metrics == {"return_code": 0} | expected
