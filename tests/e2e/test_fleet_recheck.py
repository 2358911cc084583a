"""A run of the nodes that an earlier run found bad, and the notes of a fleet's jobs."""

import json
import shutil

import pytest
from acting import write_suite
from fleeting import Fleet, FleetFolder

RATE = """echo '{"metric": "bw", "value": '${RATE:-100}', "unit": "GB/s"}' >&$DATA_FD"""


@pytest.fixture
def run(gpuvet):
    write_suite(gpuvet, {"command": {"enable": True, "parameters": {"command": RATE}}})

    def run(folder, *hosts):
        done = gpuvet("run", "suite.yaml", *hosts, "--output-dir", folder)
        out = FleetFolder(gpuvet.folder / folder)
        return done.returncode, out.bad_nodes(), {code for code, _ in out.faults()}

    return run


def with_slow(gpuvet, size, *slow):
    fleet = Fleet(gpuvet, size)
    for name in slow:
        fleet.set_environment(name, {"RATE": 50})
    return fleet


def test_a_slow_node_stays_bad_until_it_keeps_up_with_good_ones(gpuvet, run):
    fleet = with_slow(gpuvet, 8, "n2")
    fleet.set_reachable("n3", False)
    assert run("first", *fleet.arguments) == (1, ["n2", "n3"], {"slow", "host-unreachable"})
    slow = FleetFolder(gpuvet.folder / "first").json("verdict.json")["findings"][0]
    assert slow["detail"]["recheck_with"] == "n[1,4-6]" and "n[1,4-6]" in slow["action"]

    assert run("down", "-f", "first/bad-nodes.txt")[:2] == (3, ["n2", "n3"])
    fleet.set_reachable("n3", True)
    assert run("second", "-f", "down/bad-nodes.txt") == (3, ["n2"], {"not-cleared"})
    assert run("second", "-l", "n2") == (3, ["n2"], {"not-cleared"})
    assert json.loads(gpuvet("result", "report", "second", "--json").stdout)["verdict"] == "incomplete"
    assert run("third", "-f", "second/bad-nodes.txt", "-l", "n[1,4-6]") == (1, ["n2"], {"slow"})
    fleet.set_environment("n2", {})
    assert run("fourth", "-f", "third/bad-nodes.txt", "-l", "n[1,4-6]") == (0, [], set())


def test_many_slow_nodes_are_not_cleared_by_each_other(gpuvet, run):
    slow = [f"n{number}" for number in range(1, 6)]
    fleet = with_slow(gpuvet, 14, *slow)
    assert run("first", *fleet.arguments)[:2] == (1, slow)
    assert run("second", "-f", "first/bad-nodes.txt") == (3, slow, {"not-cleared"})


def test_a_small_fleet_needs_no_more_good_nodes_than_it_has(gpuvet, run):
    fleet = with_slow(gpuvet, 4, "n2")
    assert run("out", *fleet.arguments)[:2] == (1, ["n2"])
    fleet.set_environment("n2", {})
    assert run("out", *fleet.arguments) == (0, [], set())


def test_a_node_whose_past_is_unknown_is_said_to_be_uncompared(gpuvet, run):
    assert run("first", *with_slow(gpuvet, 5, "n2").arguments)[:2] == (1, ["n2"])
    shutil.copy(gpuvet.folder / "first/bad-nodes.txt", gpuvet.folder)
    done = gpuvet("run", "suite.yaml", "-f", "bad-nodes.txt")
    assert "why the nodes of bad-nodes.txt are bad is not known" in done.stderr
    assert "1 node could not be held against others" in done.stdout


@pytest.mark.parametrize(("size", "options"), [(2, []), (2, ["--json"]), (0, ["--json"])])
def test_a_jobs_note_is_shown_once(gpuvet, size, options):
    hosts = Fleet(gpuvet, size).arguments if size else []
    parameters = {"problemSize": 100, "coreCount": 1, "num_warmup": 0, "num_steps": 1, "blockSize": 64}
    done = gpuvet(
        "run", *write_suite(gpuvet, {"cpu-hpl": {"enable": True, "parameters": parameters}}), *hosts, *options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert (done.stderr if options else done.stdout).count("blockSize has no effect") == 1
