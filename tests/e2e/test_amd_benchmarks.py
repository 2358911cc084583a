"""The hip worker as far as it goes without a GPU, and ROCm's bench programs on stand-ins that print a text."""

import json
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from amd_machine import AmdMachine
from single_benchmark import run_benchmark
from wrapping import write_program

ROCBLAS = """Query device success: there are 2 devices
transA,transB,M,N,K,alpha,lda,beta,ldb,ldc,ldd,batch_count,rocblas-Gflops,us
N,T,1000,2000,9000,1,8384,0,8384,8384,8384,1, 36000, 1000
"""
HIPBLASLT = """hipBLASLt version: 1000
Is supported 1 / Total solutions: 1
[0]:transA,transB,grouped_gemm,batch_count,m,n,k,alpha,a_type,hipblaslt-Gflops,hipblaslt-GB/s,us
    N,N,0,1,1000,2000,9000,1,f8_r,1.2e+06,250.5,30
"""
RCCL = """# nThread 1 nGpus 2 minBytes 8 maxBytes 1024 step: 2(factor) warmup iters: 5 iters: 20 validation: 1
rccl-tests: Version develop:0000000
# Using devices
#  Rank  0 Group  0 Pid 7 on n1 device  0 [0000:c8:00] AMD Instinct MI210
#  Rank  1 Group  0 Pid 7 on n1 device  1 [0000:d0:00] AMD Instinct MI210
#                                       out-of-place                       in-place
#   size      count   type  redop  root   time   algbw   busbw #wrong   time   algbw   busbw #wrong
#    (B) (elements)                       (us)  (GB/s)  (GB/s)          (us)  (GB/s)  (GB/s)
n1:7:7 [0] NCCL INFO Connected all rings
       0          0  float    sum    -1   0.10    0.00    0.00      0   0.10    0.00    0.00      0
    1024        256  float    sum    -1  10.24    0.10    0.11      0  20.48    0.05    0.06      0
# Out of bounds values : 0 OK
"""
SHAPE = ("--m", 1000, "--n", 2000, "--k", 9000)


class Rocm:
    def __init__(self, gpuvet, build_dir):
        self.gpuvet = gpuvet
        self.machine = AmdMachine(gpuvet.folder / "machine", build_dir)
        self.calls_file = gpuvet.folder / "calls"

    def program(self, name, output, exit_code=0):
        text = self.gpuvet.folder / f"{name}.txt"
        text.write_text(output)
        script = (
            f'echo "$ROCR_VISIBLE_DEVICES/$HIP_VISIBLE_DEVICES $*" >>{shlex.quote(str(self.calls_file))}\n'
            f'[ "${{OMPI_COMM_WORLD_RANK:-0}}" != 0 ] || cat {shlex.quote(str(text))}\nexit {exit_code}'
        )
        write_program(self.gpuvet.folder / "rocm/bin", name, script)

    def environment(self, **variables):
        return self.machine.environment(ROCM_PATH=self.gpuvet.folder / "rocm", **variables)

    def run(self, name, *arguments):
        """On the second GPU alone, unless it is a collective."""
        variables = {} if name == "rccl-bw" else {"HIP_VISIBLE_DEVICES": "1"}
        outcome = run_benchmark(self.gpuvet, name, *arguments, env=self.environment(**variables))
        outcome.metrics.pop("usage_peak_memory", None)
        return outcome

    def suite(self, name, entry):
        (self.gpuvet.folder / "suite.yaml").write_text(yaml.safe_dump({"superbench": {"benchmarks": {name: entry}}}))
        done = self.gpuvet("run", "-c", "suite.yaml", "--output-dir", "out", env=self.environment())
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads((self.gpuvet.folder / "out/results-summary.jsonl").read_text())

    def calls(self):
        return self.calls_file.read_text().splitlines()


@pytest.fixture
def rocm(gpuvet, build_dir):
    return Rocm(gpuvet, build_dir)


@pytest.fixture
def hip_worker(build_dir):
    if not (build_dir / "libexec/gpuvet/gpuvet-hip").is_file():
        pytest.skip("this build has no hip worker: install hipcc")
    return build_dir / "libexec/gpuvet/gpuvet-hip"


def declarations(build_dir, worker):
    return {
        one["name"]: one for one in json.loads((build_dir / f"libexec/gpuvet/{worker}.json").read_text())["benchmarks"]
    }


def test_the_hip_worker_has_amd_machine_code_of_each_kernel_and_cudas_declarations(hip_worker, build_dir):
    content = hip_worker.read_bytes()
    assert b"amdgcn-amd-amdhsa--gfx" in content
    # A kernel's descriptor is only in the code for the GPU.
    descriptors = [name for name in content.split(b"\0") if name.startswith(b"_ZN6gpuvet") and name.endswith(b".kd")]
    for kernel in (b"4copy", b"12write_kernel", b"11read_kernel", b"5empty", b"5visit", b"4gate", b"4flip"):
        assert any(kernel in name for name in descriptors), kernel
    of_hip, of_cuda = declarations(build_dir, "hip"), declarations(build_dir, "cuda")
    assert sorted(of_hip) == ["gpu-copy-bw", "gpu-memtest", "gpu-stream", "kernel-launch", "mem-bw"]
    assert of_hip == {name: of_cuda[name] for name in of_hip}


@pytest.mark.skipif(Path("/dev/kfd").exists(), reason="HIP would find this machine's own GPU")
def test_on_an_amd_machine_the_hip_worker_gets_the_job(hip_worker, rocm):
    outcome = rocm.run("kernel-launch")
    assert (outcome.exit_code, outcome.metrics) == (3, {"return_code": 35})
    assert "HIP could not find a GPU" in outcome.messages("problem")


def test_a_benchmark_of_the_other_vendor_says_so(rocm, gpuvet, build_dir):
    assert "runs only on NVIDIA GPUs" in rocm.run("cublaslt-gemm").output
    shutil.rmtree(gpuvet.folder / "run")
    rocm.machine = AmdMachine(gpuvet.folder / "machine", build_dir, cards=0, nvidia_gpus=1)
    assert "runs only on AMD GPUs" in rocm.run("rccl-bw").output


def test_gemm_flops_takes_the_same_parameters_for_both_vendors(build_dir):
    of_blas, of_rocm = (declarations(build_dir, worker)["gemm-flops"]["parameters"] for worker in ("blas", "rocm"))
    assert {(one["name"], one["type"]) for one in of_blas} == {(one["name"], one["type"]) for one in of_rocm}


def test_gemm_flops_runs_rocblas_bench_on_its_own_gpu_in_each_precision(rocm):
    rocm.program("rocblas-bench", ROCBLAS)
    outcome = rocm.run("gemm-flops", *SHAPE, "--transposeA", "T")
    names = ("fp64_flops", "fp32_xdlops_flops", "fp16_xdlops_flops", "bf16_xdlops_flops", "int8_xdlops_iops")
    assert outcome.metrics == {"return_code": 0} | dict.fromkeys(names, 36000)
    assert outcome.figure("fp64_flops")["device"] == rocm.machine.uuid(1)
    assert rocm.calls()[-1].startswith("1/0 -m 1000 -n 2000 -k 9000 -f gemm_ex -r i8_r")
    assert "--d_type i32_r --compute_type i32_r --device 0" in rocm.calls()[-1]
    assert "--lda 9000 --ldb 8384" in rocm.calls()[-1]


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (("--ldc", 999), 1, "its matrix has 1000 rows"),
        (("--precision", "bf16_tc"), 10, "none of the precisions"),
        (("--rates", "burst"), 34, "no bursts"),
        ((), 31, "rocblas-bench is not in"),
    ],
)
def test_gemm_flops_says_what_it_cannot_do(rocm, arguments, code, words):
    outcome = rocm.run("gemm-flops", *SHAPE, *arguments)
    assert outcome.metrics == {"return_code": code}
    assert words in outcome.messages("problem")


@pytest.mark.parametrize(
    ("output", "words"),
    [
        (ROCBLAS.replace("Gflops", "Tflops"), "no column rocblas-gflops"),
        (ROCBLAS.replace(",us", ",ms"), "no column us"),
        (ROCBLAS.replace("36000", "36"), "a time that makes 36000"),
        (ROCBLAS.replace("36000", "inf"), "is 'inf'"),
        (ROCBLAS.replace(",2000,", ",128,"), "its n is 128"),
        (ROCBLAS.replace(",ldd", ""), "13 columns and 14 values"),
        (ROCBLAS * 2, "several tables"),
    ],
    ids=range(7),
)
def test_a_changed_table_of_rocblas_bench_gives_no_metric(rocm, output, words):
    rocm.program("rocblas-bench", output)
    outcome = rocm.run("gemm-flops", *SHAPE, "--precision", "fp64")
    assert outcome.metrics == {"return_code": 33}
    assert words in outcome.messages("problem")


def test_hipblaslt_gemm_reports_tflops_and_goes_on_after_a_product_that_fails(rocm):
    rocm.program("hipblaslt-bench", HIPBLASLT)
    outcome = rocm.run("hipblaslt-gemm", "--in_types", "fp8", "--shapes", "500:1000,2000,9000", "--num_steps", 7)
    assert outcome.metrics == {"return_code": 33, "fp8_1_1000_2000_9000_flops": 1200}
    assert "--a_type f8_r --b_type f8_r --c_type f16_r" in rocm.calls()[1]
    assert "--cold_iters 20 --iters 7" in rocm.calls()[1]


@pytest.mark.parametrize(
    ("mode", "seen"),
    [({}, ["0/0", "1/0"]), ({"prefix": "HIP_VISIBLE_DEVICES={proc_rank}"}, ["/0", "/1"])],
)
def test_each_process_of_a_suite_gets_one_gpu(rocm, mode, seen):
    rocm.program("hipblaslt-bench", HIPBLASLT)
    modes = [{"name": "local", "proc_num": "auto", **mode}]
    metrics = rocm.suite("hipblaslt-gemm", {"enable": True, "modes": modes, "parameters": {"shapes": "1000,2000,9000"}})
    assert metrics["hipblaslt-gemm/fp16_1_1000_2000_9000_flops:1"] == 1200
    assert sorted(call.split()[0] for call in rocm.calls()) == seen


@pytest.mark.parametrize(("flags", "figures"), [((), (10.24, 0.1, 0.11)), (("--in_place",), (20.48, 0.05, 0.06))])
def test_rccl_bw_takes_the_columns_asked_for(rocm, flags, figures):
    rocm.program("all_reduce_perf", RCCL)
    outcome = rocm.run("rccl-bw", "--maxbytes", "1K", *flags)
    names = (f"allreduce_1024_{name}" for name in ("time", "algbw", "busbw"))
    assert outcome.metrics == {"return_code": 0} | dict(zip(names, figures, strict=True))
    assert rocm.calls() == ["/ -b 8 -e 1024 -f 2 -g 2 -c 1 -n 20 -w 5 -d float"]


@pytest.mark.skipif(not shutil.which("mpirun"), reason="there is no mpirun: install openmpi-bin")
def test_under_mpi_each_rank_starts_rccl_tests_and_the_first_reports(rocm):
    rocm.program("all_reduce_perf", RCCL)
    metrics = rocm.suite("rccl-bw", {"enable": True, "modes": [{"name": "mpi", "proc_num": 2, "node_num": 1}]})
    assert metrics["rccl-bw/allreduce_1024_busbw"] == 0.11
    assert [" -g 1 " in call for call in rocm.calls()] == [True, True]


@pytest.mark.parametrize(
    ("output", "words"),
    [
        (RCCL.replace("algbw   busbw", "busbw   algbw"), "unknown heading"),
        (RCCL.replace("(us)", "(ms)"), "unknown heading"),
        (RCCL.replace("  20.48    0.05    0.06      0", ""), "unknown row"),
        (RCCL.partition("# Out")[0], "cut short"),
        (RCCL * 2, "several tables"),
        (RCCL.replace("#  Rank  1", "#"), "MPI=1"),
        (RCCL.replace("float", "half"), "its type is half"),
    ],
    ids=range(7),
)
def test_a_changed_table_of_rccl_tests_gives_no_metric(rocm, output, words):
    rocm.program("all_reduce_perf", output)
    outcome = rocm.run("rccl-bw")
    assert outcome.metrics == {"return_code": 33}
    assert words in outcome.messages("problem")


def test_wrong_values_of_a_collective_fail_the_machine(rocm):
    rocm.program("all_reduce_perf", RCCL.replace("0.11      0", "0.11      9").replace("0 OK", "1 FAILED"), exit_code=1)
    outcome = rocm.run("rccl-bw")
    assert (outcome.exit_code, list(outcome.metrics)) == (1, ["return_code"])
    assert [event["count"] for event in outcome.events if event["event"] == "mismatch"] == [9]


@pytest.mark.needs_shared
@pytest.mark.parametrize("program", ["all_reduce", "all_gather", "broadcast", "reduce", "reduce_scatter", "alltoall"])
def test_superbenchs_logs_of_nccl_tests_are_read(rocm, shared_dir, program):
    operation = program.replace("_", "")
    log = (shared_dir / f"compat/superbench/logs/nccl_{operation}.log").read_text()
    rocm.program(f"{program}_perf", log)
    outcome = rocm.run("rccl-bw", "--operation", operation, "--ngpus", 8)
    last = next(line.split() for line in log.splitlines() if line.split()[:1] == ["8589934592"])
    figures = [outcome.metrics[f"{operation}_8589934592_{name}"] for name in ("time", "algbw", "busbw")]
    assert (outcome.exit_code, figures) == (0, [float(word) for word in last[-8:-5]])


def test_setup_builds_for_the_gpus_that_hipcc_knows(rocm, gpuvet):
    rocm.machine.files["sys/class/kfd/kfd/topology/nodes/9/properties"] = "gfx_target_version 90402"
    write_program(gpuvet.folder / "rocm/bin", "hipcc", '[ "$1" = --offload-arch=gfx90a ]')
    write_program(gpuvet.folder / "rocm/bin", "nvidia-smi", "exit 1")
    env = {name: str(value) for name, value in rocm.environment().items() if value is not None}
    env["PATH"] = f"{gpuvet.folder}/rocm/bin:{env['PATH']}"
    command = ["bash", "-euc", "source scripts/lib/toolkit.sh; choose_hip_targets"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], env=env, capture_output=True, text=True, check=True)
    assert done.stdout == "gfx90a\n"
    assert "not building the hip worker for gfx942" in done.stderr
