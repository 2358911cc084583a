"""mpi-bw under a real mpirun, and through it the sweep that it shares with nccl-bw."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from acting import events, run_suite, summary, wait_until, write_suite
from servers import free_port
from single_benchmark import run_benchmark

needs_mpi = pytest.mark.skipif(not shutil.which("mpirun"), reason="there is no mpirun: install openmpi-bin")
SMALL = {"minbytes": "4K", "maxbytes": "256K", "stepfactor": 64, "iters": 4, "warmup_iters": 1}
# For three ranks: the type, whether it is in place, and the bus rate over the plain one.
CASES = [
    ("allreduce", "float", False, 4 / 3),
    ("allreduce", "int8", True, 4 / 3),
    ("allgather", "uint8", False, 2 / 3),
    ("allgather", "double", True, 2 / 3),
    ("broadcast", "uint32", False, 1),
    ("reduce", "int64", False, 1),
    ("reduce", "int32", True, 1),
    ("reducescatter", "double", False, 2 / 3),
    ("reducescatter", "uint64", True, 2 / 3),
    ("alltoall", "float", True, 2 / 3),
    ("pingpong", "float", False, 1),
    ("sendrecv", "float", False, 1),
]


def entry(ranks=2, env=None, **parameters):
    mode = {"name": "mpi", "proc_num": ranks, "env": {"GPUVET_NODE_NAME": "n{proc_rank}"} | (env or {})}
    return {"enable": True, "modes": [mode], "parameters": SMALL | parameters}


def said(gpuvet, rank, kind, key="mpi-bw"):
    return [event for event in events(gpuvet, key, rank) if event["event"] == kind]


@needs_mpi
def test_every_operation_delivers_the_right_values_and_has_its_three_figures(gpuvet):
    suite = {
        f"mpi-bw:{number}": entry(3, operation=operation, data_type=kind, in_place=in_place)
        for number, (operation, kind, in_place, _) in enumerate(CASES)
    }
    done = run_suite(gpuvet, suite)
    assert done.returncode == 0, done.stdout
    metrics = summary(gpuvet)
    for number, (operation, _, _, factor) in enumerate(CASES):
        for size in (4080, 262128) if factor == 2 / 3 else (4096, 262144):
            stem = f"mpi-bw:{number}/{operation}_{size}"
            assert metrics[f"{stem}_algbw"] == pytest.approx(size / metrics[f"{stem}_time"] / 1000)
            assert metrics[f"{stem}_busbw"] == pytest.approx(factor * metrics[f"{stem}_algbw"])


@needs_mpi
def test_under_a_pattern_names_have_the_step_and_group_and_runs_can_be_repeated(gpuvet):
    done = run_suite(
        gpuvet, {"mpi-bw": entry(env={"SB_MODE_SERIAL_INDEX": 2, "SB_MODE_PARALLEL_INDEX": 5}, run_count=2)}
    )
    assert done.returncode == 0, done.stdout
    assert summary(gpuvet)["mpi-bw/1/allreduce_2_5:4096_busbw"] > 0


@needs_mpi
def test_a_planted_fault_fails_its_rank_and_leaves_no_figure(gpuvet):
    assert run_suite(gpuvet, {"mpi-bw": entry(plant=True)}).returncode == 1
    (mismatch,) = said(gpuvet, 1, "mismatch")
    assert (mismatch["count"], mismatch["detail"]["planted"]) == (1, True)
    assert said(gpuvet, 0, "problem")[0]["message"].startswith("waited for rank 1 on n1")
    assert not said(gpuvet, 0, "figure")


@needs_mpi
def test_sizes_shrink_for_all_ranks_to_what_one_has_room_for(gpuvet):
    for rank, kilobytes in enumerate((9_000_000, 1000)):
        (gpuvet.folder / f"root{rank}/proc").mkdir(parents=True)
        (gpuvet.folder / f"root{rank}/proc/meminfo").write_text(f"MemAvailable: {kilobytes} kB\n")
    roots = {"GPUVET_SYSROOT": f"{gpuvet.folder}/root{{proc_rank}}"}
    done = run_suite(gpuvet, {"mpi-bw": entry(env=roots, minbytes="64M", maxbytes="64M")})
    assert done.returncode == 0, done.stdout
    assert [name for name in summary(gpuvet) if name.endswith("_busbw")] == ["mpi-bw/allreduce_131072_busbw"]
    assert "as rank 1 on n1 has only" in said(gpuvet, 0, "note")[0]["message"]


def worker_with(*variables):
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            is_worker = (process / "comm").read_text() == "gpuvet-net\n"
            if is_worker and set(variables) <= set((process / "environ").read_text().split("\0")):
                return int(process.name)
    raise AssertionError(f"no worker has {variables}")


@needs_mpi
def test_a_rank_that_freezes_in_a_collective_is_named(gpuvet):
    endless = entry(env={"OWNER": str(gpuvet.folder)}, minbytes="1M", maxbytes="1M", iters=1_000_000, stall_timeout=1)
    endless["parameters"]["warmup_iters"] = 1_000_000
    run = gpuvet.start("run", *write_suite(gpuvet, {"mpi-bw": endless}))
    logs = "out/nodes/*/benchmarks/mpi-bw/rank*/events.jsonl"
    wait_until(lambda: sum("allreduce of" in log.read_text() for log in gpuvet.folder.glob(logs)) == 2)
    pid = worker_with(f"OWNER={gpuvet.folder}", "OMPI_COMM_WORLD_RANK=1")
    os.kill(pid, signal.SIGSTOP)
    output, _ = run.communicate(timeout=40)
    assert run.returncode == 3, output
    (problem,) = said(gpuvet, 0, "problem")
    assert problem["return_code"] == 124
    assert problem["message"].startswith("waited for rank 1 on n1 in allreduce of 1 MiB")
    assert not Path(f"/proc/{pid}").exists()


@needs_mpi
def test_it_runs_under_the_users_own_mpirun(gpuvet):
    mca = {"pml": "ob1", "btl": "self,vader", "btl_vader_single_copy_mechanism": "none", "plm_rsh_agent": "false"}
    mca |= {"oob_tcp_if_include": "lo", "mpi_yield_when_idle": "1"}
    variables = {f"OMPI_MCA_{name}": value for name, value in mca.items()} | {"MASTER_PORT": str(free_port())}
    each = 'exec "$0" exec "$@""$OMPI_COMM_WORLD_RANK"'
    command = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-np", "2", "sh", "-c", each, gpuvet.program]
    command += write_suite(gpuvet, {"mpi-bw": {"enable": True, "parameters": SMALL}})
    variables["GPUVET_STATE_DIR"] = str(gpuvet.env["GPUVET_STATE_DIR"])
    subprocess.run(command, cwd=gpuvet.folder, env=os.environ | variables, timeout=60, check=True)
    (results,) = gpuvet.folder.glob("out0/**/mpi-bw/rank0/results.json")
    assert json.loads(results.read_text())[0]["result"]["allreduce_4096_time"][0] > 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "in the mode mpi"),
        (("--minbytes", "2G", "--maxbytes", "1M"), "minbytes is 2G, which is above maxbytes"),
        (("--maxbytes", "8G"), "MPI cannot count"),
    ],
)
def test_what_cannot_run_says_why_even_under_another_launcher(gpuvet, arguments, cause):
    outcome = run_benchmark(gpuvet, "mpi-bw", *arguments, env={"OMPI_COMM_WORLD_RANK": 1, "OMPI_COMM_WORLD_SIZE": 4})
    assert outcome.metrics == {"return_code": 1}
    assert cause in outcome.messages("problem")
