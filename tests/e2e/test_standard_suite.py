"""The suite `standard` on staged machines, and the keys with which it fits itself to them."""

import json
import re
from pathlib import Path

import pytest
from acting import entry, read_json, run_suite
from fleeting import Fleet, FleetFolder
from machines import MIB, Machine
from simulation import copy_of_build
from wrapping import stage_perftest

FOR_SEVERAL_GPUS = {"nccl-bw:default", "nccl-bw:gdr-only", "sharding-matmul", "computation-communication-overlap"}
DISK = {"enable": True, "optional": True, "parameters": {"directory": "nowhere"}}


@pytest.fixture
def machine(gpuvet, build_dir):
    return lambda gpus: Machine(gpuvet.folder / "machine", build_dir, gpus)


def plan(gpuvet, machine, **variables):
    """The number of ranks by key, and the reason by key for those that are left out."""
    done = gpuvet("run", "standard", "--dry-run", "--json", env=machine.environment() | variables)
    assert done.returncode == 0 and "warning" not in done.stderr, done.stderr
    ranks = {stage["jobs"][0]["key"]: len(stage["jobs"]) for stage in json.loads(done.stdout)["rounds"][0]}
    return ranks, dict(re.findall(r"(\S+) was left out: (.*)", done.stderr))


def for_want_of(words, left_out):
    return {key for key, reason in left_out.items() if words in reason}


def test_a_whole_server_has_work_for_every_gpu_and_adapter(gpuvet, machine):
    server = machine(8)
    server.add_ports(2)
    ranks, left_out = plan(gpuvet, server, **stage_perftest(gpuvet.folder, {}))
    assert (ranks["kernel-launch"], ranks["gpu-memtest"], ranks["ib-loopback"], ranks["disk-benchmark"]) == (8, 8, 1, 1)
    assert not for_want_of("was found there", left_out) | for_want_of("GiB", left_out)


def test_a_small_card_gets_what_fits(gpuvet, machine):
    card = machine(1)
    card.gpus[0]["memory_bytes"] = 15360 * MIB
    ranks, left_out = plan(gpuvet, card)
    assert set(ranks.values()) == {1}
    assert for_want_of("fewer than two GPUs", left_out) == FOR_SEVERAL_GPUS
    assert for_want_of("InfiniBand", left_out) == {"ib-loopback"}
    assert for_want_of("30 GiB", left_out) == {"model-benchmarks:large-text"}


def test_a_machine_without_gpus_tests_its_host(gpuvet, machine):
    bare = machine(0)
    bare.remove_driver()
    assert set(plan(gpuvet, bare)[0]) == {"disk-benchmark", "cpu-memory-bw-latency"}


def run_briefly(gpuvet, machine, *arguments):
    """The exit code, and the status and code of each finding that is not `unchecked` or a `pass`."""
    only = ("superbench.enable=[mem-bw,command]", "superbench.benchmarks.command.parameters.command=exit 0")
    done = gpuvet("run", "standard", "--json", *arguments, "-C", *only, env=machine.environment())
    findings = json.loads(done.stdout)["findings"]
    return done.returncode, [(one["status"], one["code"]) for one in findings if one["status"] in ("warn", "fail")]


def test_a_machine_without_gpus_passes_only_if_none_is_expected(gpuvet, machine):
    bare = machine(0)
    bare.remove_driver()
    assert run_briefly(gpuvet, bare) == (0, [("warn", "no-gpu")])
    assert run_briefly(gpuvet, bare, "--expect-gpus", 0) == (0, [])
    assert run_briefly(gpuvet, bare, "--expect-gpus", 8) == (1, [("fail", "gpu-count")])


@pytest.mark.parametrize(
    ("arguments", "code", "status"), [((), 0, "warn"), (("-C", "superbench.expect_gpus=auto"), 1, "fail")]
)
def test_no_suite_passes_on_the_gpus_that_are_left(gpuvet, machine, arguments, code, status):
    server = machine(2)
    server.lose(1)
    done = run_suite(gpuvet, {"act": entry(ranks="auto")}, *arguments, env=server.environment())
    verdict = read_json(gpuvet, "verdict.json")
    assert (done.returncode, verdict["verdict"], verdict["findings"][0]["code"]) == (code, status, "gpu-lost")


@pytest.mark.parametrize("count", ["all", "1.5", "-1", "[8]"])
def test_the_expected_count_must_be_one(gpuvet, count):
    done = run_suite(gpuvet, {"act": entry()}, "-C", f"superbench.expect_gpus={count}")
    assert done.returncode == 2 and "a number of GPUs, or auto" in done.stderr


def test_each_node_of_a_fleet_must_have_the_expected_gpus(gpuvet, build_dir):
    fleet = Fleet(gpuvet, 2)
    for name, gpus in (("n1", 2), ("n2", 1)):
        fleet.set_environment(name, Machine(gpuvet.folder / name, build_dir, gpus).environment())
    assert fleet.run({"act": entry()}, "--expect-gpus", 2).returncode == 1
    assert FleetFolder(gpuvet.folder / "out").faults() == {("gpu-count", "n2")}


def test_libtorch_is_optional_and_the_gpu_worker_is_not(gpuvet, build_dir, machine):
    ranks, left_out = plan(copy_of_build(build_dir, gpuvet.folder, without=["torch", "cuda"]), machine(1))
    assert {"matmul", "model-benchmarks:cnn"} <= for_want_of("without its torch worker", left_out)
    assert "mem-bw" in ranks


@pytest.fixture
def without_fio(gpuvet):
    """A PATH with all else that the actor and the stand-in for ssh need."""
    folder = gpuvet.folder / "path"
    folder.mkdir()
    for program in Path("/usr/bin").iterdir():
        if program.name != "fio":
            (folder / program.name).symlink_to(program)
    return str(folder)


def test_what_is_left_out_is_in_the_verdict_and_the_report(gpuvet, without_fio):
    benchmarks = {"act": entry(), "act:far": entry(where=["anywhere", "nodes"]), "disk-benchmark": DISK}
    done = run_suite(gpuvet, benchmarks, env={"PATH": without_fio})
    assert done.returncode == 0 and "disk-benchmark was left out: fio is not installed." in done.stdout
    findings = {(one["status"], one["check"]) for one in read_json(gpuvet, "verdict.json")["findings"]}
    assert findings == {("pass", "act"), ("unchecked", "act:far"), ("unchecked", "disk-benchmark")}
    assert gpuvet("result", "report", "out", "--output-dir", "again").returncode == 0
    assert "fio is not installed" in (gpuvet.folder / "again/report.html").read_text()


def test_optional_excuses_only_what_is_missing(gpuvet, without_fio):
    assert run_suite(gpuvet, {"act": entry(), "disk-benchmark": DISK}).returncode == 3
    needed = {"act": entry(), "disk-benchmark": DISK | {"optional": False}}
    assert run_suite(gpuvet, needed, env={"PATH": without_fio}).returncode == 3


def test_each_node_of_a_fleet_is_asked_for_its_own_programs(gpuvet, without_fio):
    fleet, out = Fleet(gpuvet, 2), FleetFolder(gpuvet.folder / "out")
    fleet.set_environment("n2", {"PATH": without_fio})
    fleet.run({"act": entry(), "act:large": entry(skip="it is too large"), "disk-benchmark": DISK})
    assert (len(out.jobs("n1", "disk-benchmark")), out.jobs("n2", "disk-benchmark")) == (1, [])
    assert out.caveats() == {
        ("unchecked", "not-planned", "disk-benchmark", "n2"),
        ("unchecked", "not-planned", "act:large", "n[1-2]"),
    }
