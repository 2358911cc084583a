"""A fleet's run that is stopped or lacks a node, and `--resume`."""

import json
import os
import resource
import signal
import time

import pytest
from acting import entry, is_alive, wait_until, write_suite
from fleeting import Fleet, FleetFolder, joined, pairs
from machines import Machine
from reaching import FIGURE

HANGS = entry("hello hang-once figure end")


@pytest.fixture
def fleet(gpuvet):
    return Fleet(gpuvet, 4)


@pytest.fixture
def out(gpuvet):
    return FleetFolder(gpuvet.folder / "out")


def test_resume_adds_a_node_that_was_unreachable_and_only_its_pairs(fleet, out, gpuvet):
    fleet.set_reachable("n3", False)
    done = fleet.run({"act": entry(), "act:pairs": pairs(), "act:all": joined()})
    assert (done.returncode, out.faults(), out.bad_nodes()) == (3, {("host-unreachable", "n3")}, ["n3"])
    assert "--resume" in done.stderr
    assert set(out.summaries()) == {"n1", "n2", "n4"}
    assert out.told("n4", out.jobs("n4", "act:all")[0])["WORLD_SIZE"] == "3"
    before = out.launch_times()

    fleet.set_reachable("n3", True)
    done = gpuvet("run", "--resume", "out")
    assert (done.returncode, out.faults(), out.bad_nodes()) == (0, set(), []), done.stderr
    after = out.launch_times()
    assert {job for job in before if after[job] != before[job]} == {(n, "act:all/rank0") for n in ("n1", "n2", "n4")}
    assert len(after) == 4 * 5
    assert out.told("n4", out.jobs("n4", "act:all")[0])["WORLD_SIZE"] == "4"


def test_resume_does_not_miss_a_node_that_had_finished(fleet, out, gpuvet):
    fleet.set_reachable("n3", False)
    assert fleet.run({"act": entry()}).returncode == 3
    fleet.set_reachable("n3", True)
    fleet.set_reachable("n1", False)
    assert gpuvet("run", "--resume", "out").returncode == 0
    assert set(out.summaries()) == set(fleet.names)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_run_that_is_stopped_leaves_no_worker_and_is_resumed(fleet, out, gpuvet, stop):
    suite = {"act:first": entry(), "act": entry("hello hang-once figure end"), "act:pairs": pairs()}
    running = gpuvet.start("run", *write_suite(gpuvet, suite), *fleet.arguments)
    wait_until(lambda: len(list(fleet.folder.glob("*/*.pid"))) == len(out.launch_times()) / 2 == 4)
    running.send_signal(stop)
    assert running.wait(15) == (130 if stop == signal.SIGINT else -stop)
    wait_until(lambda: not any(is_alive(path.stem) for path in fleet.folder.glob("*/*.pid")), 10)
    if stop == signal.SIGINT:
        assert (out.json("run.json")["state"], out.bad_nodes()) == ("interrupted", [])
    first = {job: time for job, time in out.launch_times().items() if "first" in job[1]}

    assert gpuvet("run", "--resume", "out").returncode == 0
    assert first.items() <= out.launch_times().items()
    assert all(figures["act/return_code"] == 0 for figures in out.summaries().values())


def start_hanging(fleet, gpuvet, *arguments):
    running = gpuvet.start("run", *write_suite(gpuvet, {"act": HANGS}), *fleet.arguments, *arguments)
    wait_until(lambda: len(list(fleet.folder.glob("*/*.pid"))) == len(fleet.names))
    return running


def test_nodes_that_gave_up_on_a_suspended_gpuvet_are_not_bad(gpuvet, out):
    fleet = Fleet(gpuvet, 1)
    running = start_hanging(fleet, gpuvet, "--host-timeout", "2s")
    running.send_signal(signal.SIGSTOP)
    wait_until(lambda: not any(is_alive(path.stem) for path in fleet.folder.glob("*/*.pid")))
    running.send_signal(signal.SIGCONT)
    said, _ = running.communicate(timeout=30)
    assert (running.returncode, out.faults(), out.bad_nodes()) == (3, {("interrupted", "n1")}, [])
    assert "suspended" in said
    assert gpuvet("run", "--resume", "out").returncode == 0


def test_ctrl_c_while_connecting_ends_it_at_once_and_writes_nothing(fleet, out, gpuvet):
    (fleet.folder / "n2/environment").write_text("echo $$ >ssh; exec sleep 100\n")
    running = gpuvet.start("run", *write_suite(gpuvet, {"act": entry()}), *fleet.arguments)
    wait_until((fleet.folder / "n2/ssh").exists)
    for _ in range(2):
        running.send_signal(signal.SIGINT)
        time.sleep(0.005)
    assert (running.wait(10), out.root.exists()) in ((130, False), (-signal.SIGINT, False))
    wait_until(lambda: not is_alive((fleet.folder / "n2/ssh").read_text().strip()), 5)


def test_a_node_that_comes_back_with_other_gpus_is_not_resumed(gpuvet, out, build_dir):
    fleet = Fleet(gpuvet, 2)
    for name in fleet.names:
        fleet.set_environment(name, Machine(gpuvet.folder / name, build_dir, gpus=2).environment())
    running = start_hanging(fleet, gpuvet)
    running.send_signal(signal.SIGINT)
    running.wait(15)
    fleet.set_environment("n2", Machine(gpuvet.folder / "later", build_dir, gpus=1).environment())
    done = gpuvet("run", "--resume", "out")
    assert (done.returncode, out.bad_nodes()) == (3, ["n2"])
    assert "1 of the 2 GPUs" in done.stdout


def test_a_plan_that_was_half_written_is_made_again(fleet, out, gpuvet):
    fleet.set_reachable("n3", False)
    assert fleet.run({"act": joined(env={"BULK": "x" * 40_000})}).returncode == 3
    fleet.set_reachable("n3", True)
    # run.json fits, and no node.json with a job does.
    limit = (30_000, 30_000)
    torn = gpuvet.start("run", "--resume", "out", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit))
    assert torn.wait(30) == 3
    assert [len(step["groups"][0]) for step in out.json("run.json")["steps"]] == [4]
    assert gpuvet("run", "--resume", "out").returncode == 0
    assert {out.told(name, job)["WORLD_SIZE"] for name in fleet.names for job in out.jobs(name)} == {"4"}


def test_a_node_that_is_gone_before_it_got_its_plan_is_missed(fleet, out, gpuvet):
    assert fleet.run({"act": entry()}).returncode == 0
    (out.root / "nodes/n4/node.json").write_text(json.dumps(out.json("nodes/n4/node.json") | {"rounds": []}))
    fleet.set_reachable("n4", False)
    assert (gpuvet("run", "--resume", "out").returncode, out.bad_nodes()) == (3, ["n4"])


def test_resumed_elsewhere_the_local_node_is_still_the_first_machine(fleet, out, gpuvet):
    fleet.arguments = ["-l", "localhost,n1"]
    assert fleet.run({"act": entry()}).returncode == 0
    (out.root / "nodes/localhost/benchmarks/act/rank0/events.jsonl").unlink()
    (out.root / "run.json").write_text(json.dumps(out.json("run.json") | {"node": "n4"}))
    fleet.set_reachable("n4", False)
    done = gpuvet("run", "--resume", "out")
    assert done.returncode == 3 and "connect to host n4" in done.stdout


def test_ctrl_c_stops_the_judging_and_the_results_can_be_judged_later(fleet, out, gpuvet):
    waits = f"until [ -e {gpuvet.folder}/go ]; do sleep 0.02; done; {FIGURE}"
    suite = write_suite(gpuvet, {"command": {"enable": True, "parameters": {"command": waits}}})
    process = gpuvet.start("run", *suite, *fleet.arguments)
    wait_until(lambda: len(list(out.root.glob("nodes/*/benchmarks/*/*/events.jsonl"))) == 4)
    # The judging waits at this pipe until the signal has been sent.
    pipe = out.root / "nodes/n1/inventory.json"
    record = pipe.read_text()
    pipe.unlink()
    os.mkfifo(pipe)
    (gpuvet.folder / "go").touch()
    with pipe.open("w") as writer:
        process.send_signal(signal.SIGINT)
        writer.write(record)
    _, errors = process.communicate(timeout=60)
    assert (process.returncode, "gpuvet run --resume out" in errors) == (130, True), errors
    assert not [*out.root.glob("verdict.json"), *out.root.glob("*results-summary*")]
    pipe.unlink()
    pipe.write_text(record)
    # Without its verdict, a node's own failures are unknown to those who read the folder.
    compared = gpuvet("result", "compare", "out", "out", "--fail-on-regression", "3%")
    assert compared.returncode == 3, compared.stdout
    assert (gpuvet("run", "--resume", "out").returncode, out.json("verdict.json")["verdict"]) == (0, "pass")
