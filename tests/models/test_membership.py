"""Which rank a process takes itself for, and how ranks without MPI find each other."""

import contextlib
import socket
from datetime import timedelta

import pytest
from launching import answers, asking, free_port, started, torchrun_variables
from torch.distributed import TCPStore

TORCHRUN = {"RANK": "5", "WORLD_SIZE": "8", "LOCAL_RANK": "1"}
MPIRUN = {"OMPI_COMM_WORLD_RANK": "2", "OMPI_COMM_WORLD_SIZE": "4", "OMPI_COMM_WORLD_LOCAL_RANK": "0"}
SBATCH = {"SLURM_JOB_ID": "77", "SLURM_PROCID": "0", "SLURM_LOCALID": "0", "SLURM_NTASKS": "16"}
SRUN = SBATCH | {"SLURM_PROCID": "11", "SLURM_LOCALID": "3", "SLURM_STEP_NUM_TASKS": "16", "SLURM_STEP_ID": "0"}
SRUN |= {"SLURM_STEP_NODELIST": "gpu[007-008]"}
MASTER = {"MASTER_ADDR": "head", "MASTER_PORT": "1234"}

# The variables, and a part of the answer.
CASES = {
    "nothing": ({}, {"launcher": "none", "place": [0, 1, 0], "timeout": 300}),
    "empty values": ({"RANK": "", "WORLD_SIZE": " "}, {"launcher": "none"}),
    "torchrun": (TORCHRUN, {"launcher": "torchrun", "place": [5, 8, 1], "can_use_mpi": False}),
    "mpirun": (MPIRUN, {"launcher": "mpi", "place": [2, 4, 0], "can_use_mpi": True}),
    "mpich": ({"PMI_RANK": "3", "PMI_SIZE": "4", "MPI_LOCALRANKID": "1"}, {"place": [3, 4, 1], "can_use_mpi": False}),
    "srun": (SRUN, {"launcher": "slurm", "place": [11, 16, 3], "can_use_mpi": False}),
    "srun with pmix": (SRUN | {"PMIX_RANK": "11"}, {"launcher": "slurm", "can_use_mpi": True}),
    "srun with pmi2": (SRUN | {"PMI_RANK": "11", "PMI_SIZE": "16"}, {"launcher": "slurm", "place": [11, 16, 3]}),
    "a batch script": (SBATCH, {"launcher": "none", "place": [0, 1, 0]}),
    "torchrun within mpirun": (MPIRUN | TORCHRUN, {"place": [5, 8, 1], "can_use_mpi": False}),
    "mpirun within srun": (SRUN | MPIRUN, {"place": [2, 4, 0]}),
    "a script that sets the size": (SRUN | {"WORLD_SIZE": "16"}, {"place": [11, 16, 3]}),
    "a script that sets both": (SRUN | {"WORLD_SIZE": "16", "RANK": "11"}, {"place": [11, 16, 3]}),
    "no rank": ({"WORLD_SIZE": "2"}, {"error": "WORLD_SIZE is set, but RANK is not"}),
    "no size": ({"RANK": "1"}, {"error": "RANK is set, but WORLD_SIZE is not"}),
    "a rank too high": (TORCHRUN | {"RANK": "8"}, {"error": "RANK is '8', and must be a whole number from 0 to 7"}),
    "a word": (TORCHRUN | {"LOCAL_RANK": "a"}, {"error": "LOCAL_RANK is 'a', and must be a whole number from 0 to 7"}),
    "a timeout": ({"GPUVET_JOIN_TIMEOUT": "2m"}, {"timeout": 120}),
    "no time": ({"GPUVET_JOIN_TIMEOUT": "0"}, {"error": "GPUVET_JOIN_TIMEOUT: it must be above 0"}),
}
POINTS = {
    "given": (TORCHRUN | MASTER, {"host": "head", "port": 1234, "is_served": False}),
    "torchrun's store": (TORCHRUN | MASTER | {"TORCHELASTIC_USE_AGENT_STORE": "True"}, {"is_served": True}),
    "given to srun": (SRUN | MASTER, {"host": "head", "port": 1234}),
    "a range": (SRUN, {"host": "gpu007"}),
    "the next step": (SRUN | {"SLURM_STEP_ID": "1"}, {"host": "gpu007"}),
    "a list": (SRUN | {"SLURM_STEP_NODELIST": "a-1,b[2-3]"}, {"host": "a-1"}),
    "two ranges": (SRUN | {"SLURM_STEP_NODELIST": "r[4,6]-n[01-02].ib,x"}, {"host": "r4-n01.ib"}),
    "no host": (TORCHRUN, {"error": "MASTER_ADDR is not set; set it to the host of rank 0"}),
    "no port": (TORCHRUN | MASTER | {"MASTER_PORT": "65536"}, {"code": 1}),
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    requests = {name: {"variables": variables} for name, (variables, _) in CASES.items()}
    requests |= {name: {"variables": variables, "meets": True} for name, (variables, _) in POINTS.items()}
    requests["horovod"] = {"variables": TORCHRUN | MPIRUN, "prefers_mpi": True}
    folder = tmp_path_factory.mktemp("membership")
    with started(asking(folder, *({"action": "membership", **request} for request in requests.values()))) as ending:
        assert ending() == (0, "")
    return dict(zip(requests, answers(folder), strict=True))


@pytest.mark.parametrize("case", CASES | POINTS)
def test_a_process_reads_its_place_from_the_launchers_variables(read, case):
    expected = (CASES | POINTS)[case][1]
    assert {name: read[case].get(name) for name in expected} == expected


def test_horovod_takes_the_ranks_of_mpi(read):
    assert read["horovod"]["place"] == [2, 4, 0]


def test_steps_of_a_slurm_job_meet_at_different_ports(read):
    assert read["a range"]["port"] != read["the next step"]["port"]


def meet(folder, port, said, size=2, purposes=None, **variables):
    """`said` has the messages of each rank that comes, one for each meeting. Gives the ranks' answers."""
    with contextlib.ExitStack() as stack:
        endings = []
        for rank, messages in said.items():
            purpose = purposes[rank] if purposes else ""
            command = asking(folder, *({"action": "meet", "message": text, "purpose": purpose} for text in messages))
            endings.append(stack.enter_context(started(command, torchrun_variables(rank, port, size) | variables)))
        for ending in endings:
            status, output = ending()
            assert status == 0, output
    return [answers(folder, rank) for rank in said]


def test_each_of_several_meetings_gives_all_ranks_its_own_message(tmp_path):
    heard = meet(tmp_path, free_port(), {0: "abc", 1: "xxx", 2: "yyy"}, size=3)
    assert heard == 3 * [[{"heard": "a"}, {"heard": "b"}, {"heard": "c"}]]


def test_what_broken_and_whole_meetings_left_in_torchruns_store_is_not_heard(tmp_path):
    port = free_port()
    store = TCPStore("127.0.0.1", port, is_master=True, wait_for_workers=False, timeout=timedelta(seconds=30))
    served = {"TORCHELASTIC_USE_AGENT_STORE": "True"}
    assert meet(tmp_path, port, {0: "a", 1: "x"}, **served) == 2 * [[{"heard": "a"}]]
    for alone in 1, 0, 1:
        [[answer]] = meet(tmp_path, port, {alone: "b"}, GPUVET_JOIN_TIMEOUT="0.3", **served)
        assert answer["code"] == 13
    assert meet(tmp_path, port, {1: "xx", 0: "cd"}, **served) == 2 * [[{"heard": "c"}, {"heard": "d"}]]
    assert store.num_keys() > 0


@pytest.mark.parametrize(("alone", "named"), [(0, "ranks 1, 2 of 3"), (1, "rank 0")])
def test_a_rank_that_never_comes_is_named(tmp_path, alone, named):
    [[answer]] = meet(tmp_path, free_port(), {alone: "a"}, size=3, GPUVET_JOIN_TIMEOUT="0.5")
    assert answer["code"] == 13
    assert f"{named} did not come within 0.5 s" in answer["error"]


@pytest.mark.parametrize(
    ("rank", "is_served", "named"), [(1, False, "rank 0"), (0, True, "torchrun's store"), (1, True, "torchrun's store")]
)
def test_a_port_where_nothing_listens_is_never_taken_for_a_silent_one(tmp_path, rank, is_served, named):
    variables = {"GPUVET_JOIN_TIMEOUT": "0.05", "TORCHELASTIC_USE_AGENT_STORE": str(is_served)}
    [heard] = meet(tmp_path, free_port(), {rank: "abcde"}, **variables)
    assert len(heard) == 5
    for answer in heard:
        assert f"{named} did not come within 0.05 s (Connection refused)" in answer["error"]


def test_ranks_that_are_in_different_jobs_do_not_meet(tmp_path):
    heard = meet(tmp_path, free_port(), {0: "a", 1: "x"}, purposes=["bert", "gpt2"], GPUVET_JOIN_TIMEOUT="2")
    assert [answer["code"] for [answer] in heard] == [13, 13]


@pytest.mark.parametrize("rank", [0, 1])
def test_a_port_that_something_else_holds_is_a_clear_failure(tmp_path, rank):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        [[answer]] = meet(tmp_path, silent.getsockname()[1], {rank: "a"}, GPUVET_JOIN_TIMEOUT="0.3")
    assert answer["code"] == 13
    assert "MASTER_PORT" in answer["error"]
