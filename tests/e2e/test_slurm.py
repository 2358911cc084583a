"""--slurm-drain, against a scripted scontrol."""

import copy
import fcntl
import json
import re
import signal
import socket

import pytest
from acting import is_alive, remembered, wait_until
from scheduling import WRONG_ANSWER, ScriptedSlurm
from simulation import Simulation


@pytest.fixture
def slurm(tmp_path):
    return ScriptedSlurm(tmp_path / "slurm")


@pytest.fixture
def pair(gpuvet, build_dir):
    return Simulation(gpuvet, build_dir)


@pytest.fixture
def check(pair, slurm):
    def run(*arguments, **variables):
        env = pair.environment(**slurm.env | variables)
        return pair.gpuvet("check", "--budget", "5m", "--slurm-drain", *arguments, env=env)

    return run


def slow_down(pair, gpu):
    pair.scale("host_to_gpu", 0.3, gpu=gpu)


def awaited(pair, gpu, key="gpu-stream"):
    return f"{key}@{pair.uuid(gpu)[4:12]}"


def drained_earlier(slurm, awaits, state="IDLE+DRAIN"):
    slurm.set(state=state, reason=f"gpuvet: GPU 1: It was wrong. (awaits {awaits})")


def test_a_failure_drains_once_and_a_pass_of_the_same_test_resumes(pair, slurm, check):
    slow_down(pair, 1)
    done = check("--json")
    assert (done.returncode, json.loads(done.stdout)["slurm"]["action"]) == (1, "drained")
    assert slurm["reason"].startswith(f"gpuvet: GPU 1 (serial {pair.machine.gpus[1]['serial']}): ")
    assert slurm["reason"].endswith(f"(awaits {awaited(pair, 1, 'mem-bw/h2d_bw')})")
    assert check().returncode == 1
    assert len(slurm.updates()) == 1
    pair.changes.clear()
    done = check()
    assert (done.returncode, slurm.updates()[1:]) == (0, [["update", "NodeName=n07", "State=UNDRAIN"]])
    assert "n07 is resumed" in done.stderr


def test_a_wrong_answer_that_does_not_come_again_still_waits_for_a_person(pair, slurm, check):
    pair.report("gpu-stream", WRONG_ANSWER, gpu=0)
    assert (check().returncode, slurm["state"]) == (1, "IDLE+DRAIN")
    pair.changes.clear()
    done = check()
    assert (done.returncode, slurm["state"]) == (0, "IDLE+DRAIN")
    assert f"stays drained, since this verdict does not cover {awaited(pair, 0, 'administrator')}" in done.stderr


def test_gpus_that_disagreed_wait_for_a_person(pair, slurm, check):
    for gpu in (0, 1):
        pair.report("gpu-exact", {"event": "answer", "name": "fp32", "digest": f"{gpu}f"}, gpu=gpu)
    assert check().returncode == 1
    assert re.search(r"\(awaits administrator@\w{8},\w{8}\)$", slurm["reason"])


def test_a_node_with_too_many_faults_to_list_waits_for_a_person(pair, slurm, check):
    drained_earlier(slurm, "gpu-stream@" + ",".join(map(str, range(64))))
    slow_down(pair, 0)
    check()
    check("--expect-gpus", "3")
    assert slurm["reason"].endswith("(awaits administrator@all)") and len(slurm.updates()) == 1


def test_a_later_fault_is_added_and_the_earlier_one_is_kept(pair, slurm, check):
    drained_earlier(slurm, awaited(pair, 1))
    slow_down(pair, 0)
    check()
    assert slurm["reason"].startswith("gpuvet: GPU 1: It was wrong. Also GPU 0")
    assert slurm["reason"].endswith(f"(awaits {awaited(pair, 1)} {awaited(pair, 0, 'mem-bw/h2d_bw')})")


def test_a_pass_that_did_not_look_at_the_fault_resumes_nothing(pair, slurm, check):
    drained_earlier(slurm, awaited(pair, 1))
    unseen = check(CUDA_VISIBLE_DEVICES=pair.uuid(0))
    assert unseen.returncode == 0 and "does not cover gpu-stream@" in unseen.stderr
    assert not slurm.updates()


def test_a_pass_that_left_the_test_out_resumes_nothing(pair, slurm, check):
    drained_earlier(slurm, awaited(pair, 1, "gemm-flops:formats"))
    done = check()
    assert (done.returncode, slurm.updates()) == (0, []) and "left out" in done.stdout
    pair.scale("fp8_burst", 1)
    assert (check().returncode, slurm["state"]) == (0, "IDLE")


def test_a_missing_gpu_is_not_cleared_by_a_check_that_expects_none_in_particular(pair, slurm, check):
    assert check("--expect-gpus", "3").returncode == 1
    assert (check().returncode, slurm["state"]) == (0, "IDLE+DRAIN")
    assert (check("--expect-gpus", "2").returncode, slurm["state"]) == (0, "IDLE")
    drained_earlier(slurm, "inventory")
    pair.machine.remove_driver()
    pair.machine.gpus.clear()
    assert (check().returncode, slurm["state"]) == (0, "IDLE+DRAIN")


def test_a_gpu_that_was_lost_must_be_seen_at_work_again(pair, slurm, check):
    sound = copy.deepcopy(pair.machine.gpus[1])
    pair.machine.lose(1)
    assert (check().returncode, slurm["state"]) == (1, "IDLE+DRAIN")
    pair.machine.gpus.pop()
    pair.machine.cuda_order.pop()
    assert (check().returncode, slurm["state"]) == (0, "IDLE+DRAIN")
    pair.machine.gpus.append(sound)
    pair.machine.cuda_order.append(1)
    assert (check().returncode, slurm["state"]) == (0, "IDLE")


@pytest.mark.parametrize(
    ("state", "reason"),
    [
        ("IDLE+DRAIN", "NHC: disk full"),
        ("IDLE+DRAIN", ""),
        ("MIXED+DRAIN", "gpuvet: x (awaits whole-check) keep it for the vendor"),
        ("IDLE+DRAIN", "mine\n          Reason=gpuvet: x (awaits whole-check)"),
        ("DOWN", "Not responding"),
    ],
)
def test_someone_elses_node_is_neither_relabelled_nor_resumed(pair, slurm, check, state, reason):
    slurm.set(state=state, reason=reason)
    assert check().returncode == 0
    assert check("--expect-gpus", "3").returncode == 1
    assert len(slurm["calls"]) == 2 and not slurm.updates()


@pytest.mark.parametrize(
    "state", ["DOWN+DRAIN", "IDLE+DRAIN+REBOOT_REQUESTED", "IDLE+DRAIN+MAINTENANCE", "IDLE*+DRAIN"]
)
def test_a_node_that_is_more_than_drained_stays_so(slurm, check, state):
    drained_earlier(slurm, "whole-check", state)
    done = check()
    assert (done.returncode, slurm.updates()) == (0, [])
    assert "left as it is" in done.stderr


def test_a_node_in_service_is_drained_under_the_reason_that_someone_gave_it(slurm, check):
    slurm.set(state="MIXED+REBOOT_REQUESTED", reason="new kernel")
    assert check("--expect-gpus", "3").returncode == 1
    assert slurm.updates() == [["update", "NodeName=n07", "State=DRAIN", "Reason=new kernel"]]


def test_incomplete_changes_nothing_unless_asked(pair, slurm, check):
    pair.fault("gpu-stream", "crash at work", gpu=0)
    assert (check().returncode, slurm["calls"]) == (3, [])
    assert check("--slurm-drain-incomplete").returncode == 3
    assert slurm["reason"].endswith(f"(awaits {awaited(pair, 0)})")
    drained_earlier(slurm, awaited(pair, 1))
    assert (check().returncode, slurm["state"]) == (3, "IDLE+DRAIN")


def test_a_warning_drains_only_under_strict(pair, slurm, check):
    pair.machine.remove_driver()
    pair.machine.gpus.clear()
    assert (check().returncode, slurm["state"]) == (0, "IDLE")
    assert (check("--strict").returncode, slurm["state"]) == (1, "IDLE+DRAIN")
    assert (check().returncode, slurm["state"]) == (0, "IDLE")


def test_an_interrupted_check_neither_resumes_nor_drains(pair, slurm):
    drained_earlier(slurm, awaited(pair, 1))
    pair.fault("cpu-memory-bw-latency", "hang at work")
    options = ["--budget", "5m", "--slurm-drain", "--slurm-drain-incomplete"]
    process = pair.gpuvet.start("check", *options, env=pair.environment(**slurm.env))
    wait_until(lambda: remembered(pair.gpuvet))
    process.send_signal(signal.SIGTERM)
    assert (process.wait(60), slurm["calls"]) == (143, [])


def test_a_reason_is_one_argument_of_plain_text(pair, slurm, check):
    pair.report("gpu-stream", WRONG_ANSWER | {"message": '" State=RESUME $(x) `y` |\né (awaits z)' * 30}, gpu=0)
    check()
    ((_, node, state, reason),) = slurm.updates()
    assert (node, state) == ("NodeName=n07", "State=DRAIN")
    assert re.fullmatch(r"Reason=gpuvet: [-\w ./:,;%+()]{,310} \(awaits administrator@\w{8}\)", reason, re.ASCII)


def test_the_nodes_name_is_the_options_or_slurmds_or_the_hosts(slurm, check):
    check("--slurm-node", "gpu-3")
    check()
    check(SLURMD_NODENAME=None)
    assert [call[2] for call in slurm["calls"]] == ["gpu-3", "n07", socket.gethostname().split(".")[0]]


@pytest.mark.parametrize("name", ["n[01-99]", "n1,n2", "ALL", "-d", "n 1"])
def test_a_name_that_is_not_one_nodes_is_refused_before_any_work(slurm, check, name):
    done = check(f"--slurm-node={name}")
    assert (done.returncode, slurm["calls"]) == (2, [])
    assert "is not the name of one node" in done.stderr


def test_scontrol_is_found_with_no_path(pair, slurm):
    env = pair.environment(**slurm.env | {"PATH": None})
    (pair.machine.sysroot / "usr").mkdir()
    (pair.machine.sysroot / "usr/bin").symlink_to(slurm.program.parent)
    assert pair.gpuvet("check", "--slurm-drain", "--expect-gpus", "3", env=env).returncode == 1
    assert slurm["state"] == "IDLE+DRAIN"


@pytest.mark.parametrize(
    ("trouble", "said"),
    [
        ("stall", "scontrol show gave no answer in time"),
        ("fail", "Unable to contact slurm controller"),
        ("NodeName=n07\n   State=IDLE\nNodeName=n08\n   State=IDLE", "did not describe the one node n07"),
        ("{}", "did not describe the one node n07"),
        (None, "scontrol show was not found"),
    ],
)
def test_trouble_with_scontrol_is_told_and_is_no_fault_of_the_hardware(slurm, check, trouble, said):
    slurm.set(trouble={"show": trouble})
    if trouble is None:
        slurm.program.unlink()
    done = check("--json", "--slurm-timeout", "2s" if trouble == "stall" else "1m")
    verdict = json.loads(done.stdout)
    assert (done.returncode, verdict["verdict"], verdict["slurm"]["action"]) == (3, "pass", "error")
    assert said in done.stderr and said in verdict["slurm"]["message"]
    assert not slurm.updates()
    wait_until(lambda: not is_alive(str(slurm["pid"])))


def test_a_drain_that_failed_leaves_the_failure_standing(slurm, check):
    slurm.set(trouble={"update": "fail"})
    done = check("--expect-gpus", "3", "--format", "nagios")
    assert done.returncode == 2
    assert "error slurm-error: scontrol update exited" in done.stdout and "may still be taking jobs" in done.stdout


def test_a_signal_ends_the_wait_for_scontrol(pair, slurm):
    slurm.set(trouble={"show": "stall"})
    process = pair.gpuvet.start("check", "--slurm-drain", "--slurm-timeout", "1h", env=pair.environment(**slurm.env))
    wait_until(lambda: slurm["calls"])
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 130
    wait_until(lambda: not is_alive(str(slurm["pid"])))


def test_two_gpuvets_take_turns(gpuvet, slurm, check):
    gpuvet.env["GPUVET_STATE_DIR"].mkdir()
    with (gpuvet.env["GPUVET_STATE_DIR"] / "slurm.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        done = check("--slurm-timeout", "100ms")
    assert (done.returncode, slurm["calls"]) == (3, [])
    assert "another gpuvet" in done.stderr
