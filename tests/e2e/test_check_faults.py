"""`gpuvet check` when a worker, a GPU, the driver or the time gives out."""

import json
import signal
import subprocess

import pytest
from acting import remembered, survivors, wait_until
from machines import HANG
from simulation import FAIL, INCOMPLETE, PASS, Checked, Simulation

OVERRUN = 2
# For a loaded machine. A hang that went unnoticed would last minutes.
SLACK = 8


@pytest.fixture
def pair(gpuvet, build_dir):
    return Simulation(gpuvet, build_dir)


def test_a_wrong_answer_fails_however_fast_it_came(pair):
    pair.report("gemm-flops:formats", {"event": "mismatch", "message": "fp8 at row 5", "count": 2**40}, gpu=1)
    checked = pair.check()
    assert checked.outcome == FAIL
    wrong = checked.the(status="fail")
    assert (wrong["code"], wrong["device"], wrong["value"]) == ("wrong-answer", pair.uuid(1), 2**40)
    assert "fp8 at row 5" in wrong["message"]


def test_a_second_measurement_does_not_clear_a_wrong_answer(pair):
    pair.scale("memory_read", 0.5, gpu=0, attempt=0)
    pair.report("gpu-stream", {"event": "mismatch", "message": "copy"}, gpu=0, attempt=0)
    checked = pair.check()
    assert checked.outcome == FAIL
    assert checked.devices("gpu-stream:again")


def test_a_wrong_answer_of_the_host_fails_and_its_figure_is_not_called_verified(pair):
    pair.report("cpu-hpl", {"event": "mismatch", "message": "the residual is too large"})
    checked = pair.check()
    assert checked.outcome == FAIL
    assert checked.the(code="wrong-answer")["device"] is None
    assert not checked.findings(check="cpu-hpl/throughput")


@pytest.mark.parametrize(
    ("key", "fault"), [("tensor-flops:burst", "crash in set-up"), ("kernel-launch", "crash after its figures")]
)
def test_a_crash_is_incomplete_and_costs_only_its_own_job(pair, key, fault):
    pair.whole = True
    pair.fault(key, fault, gpu=1)
    checked = pair.check()
    assert checked.outcome == INCOMPLETE
    crashed = checked.the(status="error")
    assert (crashed["code"], crashed["check"], crashed["device"]) == ("worker-crashed", key, pair.uuid(1))
    assert "Segmentation fault" in crashed["cause"]
    assert len(checked.findings(check="gemm-flops:formats/fp32_burst_flops", status="pass")) == 2


def test_a_failed_gpu_outweighs_a_crash_on_another(pair):
    pair.fault("gpu-stream", "crash at work", gpu=0)
    pair.scale("memory_read", 0.9, gpu=1)
    checked = pair.check()
    assert checked.outcome == FAIL
    assert checked.verdict["findings"][0]["code"] == "memory-slow"


def test_gpus_without_peer_access_are_no_fault(pair):
    pair.set(to_peers=None, from_peers=None)
    pair.report("gpu-copy-bw", {"event": "problem", "return_code": 34, "message": "no peer access"}, gpu=0)
    checked = pair.check()
    assert checked.outcome == PASS
    assert checked.the(code="left-out", check="gpu-copy-bw")["cause"] == "no peer access"


def test_a_gpu_that_a_full_memory_keeps_us_from_names_its_user(pair):
    pair.machine.add_process(0, 4242, "serve.py")
    pair.set(gpu=0, memory_read=None, memory_copy=None, memory_triad=None, other_processes=[])
    pair.report("gpu-stream", {"event": "problem", "message": "out of memory"}, gpu=0)
    checked = pair.check()
    assert checked.outcome == INCOMPLETE
    assert checked.the(code="job-error")["cause"] == "out of memory"
    assert "serve.py" in checked.the(code="gpu-busy")["cause"]


@pytest.mark.parametrize(("key", "fault"), [("tensor-flops:burst", "hang in set-up"), ("mem-bw", "hang at work")])
def test_a_gpu_that_hangs_is_named_and_gets_no_more_work(gpuvet, pair, key, fault):
    pair.whole = True
    pair.fault(key, fault, gpu=0)
    checked = pair.check(budget=12)
    assert checked.outcome == INCOMPLETE
    assert checked.seconds < 12 + OVERRUN + SLACK
    assert checked.the(code="timeout", device=pair.uuid(0))["check"] == key
    assert [job["key"] for job in checked.jobs() if job["device"] == pair.uuid(0)][-1] == key
    assert checked.findings(check="tensor-flops:burst/burst_flops", device=pair.uuid(1), status="pass")
    assert remembered(gpuvet)
    wait_until(lambda: not survivors(gpuvet))


def test_a_survey_that_hangs_in_nvml_ends_in_time_and_names_the_gpu(pair):
    pair.machine.gpus[1]["faults"]["nvmlDeviceGetSerial"] = HANG
    checked = pair.check("--expect-gpus", 2, budget=4)
    assert checked.outcome == INCOMPLETE
    assert checked.seconds < 4 + OVERRUN + SLACK
    assert "GPU 1" in checked.the(code="survey-stalled")["cause"]


def test_a_driver_that_hangs_everything_from_the_middle_of_the_check_cannot_hold_it(gpuvet, pair):
    pair.fault("tensor-flops:burst", "hang at work")
    process = start(pair, "6")
    wait_until(lambda: remembered(gpuvet))
    pair.machine.faults["nvmlInit_v2"] = pair.machine.faults["nvmlInitWithFlags"] = HANG
    pair.machine.save()
    assert finish(pair, process, 6 + OVERRUN + SLACK).outcome == INCOMPLETE


def test_too_small_a_budget_is_incomplete(pair):
    pair.whole = True
    checked = pair.check(budget="1ms")
    assert checked.outcome == INCOMPLETE
    assert checked.seconds < OVERRUN + SLACK
    assert checked.the(code="left-out", check="cpu-hpl")["cause"] == "The budget of 0.001 s had no room for it."


def start(simulation, budget):
    return simulation.gpuvet.start("check", "--budget", budget, "--output-dir", "out", env=simulation.environment())


def finish(simulation, process, timeout):
    output = process.communicate(timeout=timeout)
    return Checked(subprocess.CompletedProcess([], process.returncode, *output), simulation.gpuvet.folder / "out")


def test_sigint_keeps_what_was_measured_and_passes_nothing(gpuvet, pair):
    pair.whole = True
    pair.fault("kernel-launch", "hang at work")
    process = start(pair, "5m")
    wait_until(lambda: len(remembered(gpuvet)) == 2)
    process.send_signal(signal.SIGINT)
    checked = finish(pair, process, 30)
    assert checked.outcome == ("incomplete", 128 + signal.SIGINT)
    assert checked.run["state"] == "interrupted"
    assert [finding["check"] for finding in checked.findings(code="interrupted")] == ["kernel-launch"] * 2
    assert checked.the(code="left-out", check="cpu-hpl")["cause"] == "The check was interrupted."
    assert len(checked.findings(check="mem-bw/h2d_bw", status="pass")) == 2
    assert not survivors(gpuvet)


def test_a_signal_that_cuts_no_job_short_still_passes_nothing(gpuvet, pair):
    pair.fault("mem-bw", "linger", gpu=1)
    process = start(pair, "5m")
    wait_until(lambda: remembered(gpuvet))
    process.send_signal(signal.SIGTERM)
    checked = finish(pair, process, 30)
    assert checked.outcome == ("incomplete", 128 + signal.SIGTERM)
    assert checked.findings(code="interrupted", status="error")
    assert json.loads((checked.folder / "results-summary.jsonl").read_text())["mem-bw/h2d_bw:1"] == 55
