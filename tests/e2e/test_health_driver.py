"""`gpuvet node health` on a driver that refuses, hangs or crashes."""

import os
import re
import signal
from pathlib import Path

import pytest
from acting import wait_until
from health import Node, helpers_of
from machines import HANG, NO_PERMISSION, NOT_SUPPORTED, UNKNOWN_ERROR

HEADER = Path(__file__).resolve().parents[2] / "src" / "machine" / "nvml.hpp"
FUNCTIONS = sorted(set(re.findall(r'"(nvml[A-Z]\w+)"', HEADER.read_text())))
# Without these, no GPU can be told from another.
ESSENTIAL = {"nvmlInit_v2", "nvmlDeviceGetCount_v2", "nvmlDeviceGetHandleByIndex_v2", "nvmlDeviceGetUUID"}
CHECKS_OF = {
    "nvmlDeviceGetTotalEccErrors": {"ecc"},
    "nvmlDeviceGetSramEccErrorStatus": {"sram"},
    "nvmlDeviceGetRemappedRows": {"remap"},
    "nvmlDeviceGetFieldValues": {"recovery", "nvlink-errors"},
    "nvmlDeviceGetCurrentClocksEventReasons": {"clocks"},
    "nvmlDeviceGetCurrPcieLinkWidth": {"pcie-link"},
    "nvmlDeviceGetMaxPcieLinkWidth": {"pcie-link"},
    "nvmlDeviceGetPcieReplayCounter": {"pcie-replays"},
    "nvmlDeviceGetNvLinkState": {"nvlink"},
    "nvmlDeviceGetGpuFabricInfoV": {"fabric"},
}
NO_PORTS = {"ib-ports", "ib-counters", "peermem"}
TIMEOUT = 1.5


@pytest.fixture
def node(gpuvet, build_dir):
    return Node(gpuvet, build_dir)


def start_hung(node):
    node.gpus[1]["faults"]["nvmlDeviceGetRemappedRows"] = HANG
    process = node.gpuvet.start("node", "health", "--timeout", "30s", env=node.machine.environment())
    wait_until(lambda: "gpuvet-health" in helpers_of(node).values())
    return process


@pytest.mark.parametrize("function", FUNCTIONS)
def test_not_supported_is_never_a_fault_and_never_a_pass(node, function):
    node.machine.faults[function] = NOT_SUPPORTED
    report = node.health()
    assert report.verdict == ("incomplete" if function in ESSENTIAL else "pass")
    if function in ESSENTIAL:
        assert not report.findings("ecc", status="pass")
        return
    assert report.unchecked() == NO_PORTS | CHECKS_OF.get(function, set())
    for check in CHECKS_OF.get(function, ()):
        assert [finding["code"] for finding in report.findings(check)] == ["not-supported"] * 2
        assert node.health("--require", check).faults() == [("fail", "feature-missing", node.uuid(n)) for n in (0, 1)]


@pytest.mark.parametrize(("status", "reason"), [(NO_PERMISSION, "ermission"), (UNKNOWN_ERROR, "unknown error")])
def test_a_refused_query_is_unchecked_with_the_reason(node, status, reason):
    node.gpus[1]["faults"] = dict.fromkeys(CHECKS_OF, status)
    report = node.health()
    assert report.verdict == "pass"
    for check in set().union(*CHECKS_OF.values()):
        assert reason in report.the(check, device=node.uuid(1), code="unreadable")["message"]
    assert node.health("--require", "ecc").faults() == [("error", "unreadable", node.uuid(1))]


def test_gpus_whose_processes_cannot_be_listed_are_not_called_idle(node):
    node.every_gpu(processes=None)
    assert "processes" in node.health().unchecked()
    assert node.health("--expect-idle").verdict == "incomplete"


def test_an_old_driver_costs_only_the_newer_checks(node):
    node.machine.libraries = ["old_nvml", "cuda"]
    report = node.health("--expect-idle")
    assert (report.verdict, report.unchecked()) == ("pass", NO_PORTS | {"sram", "recovery", "nvlink-errors"})


@pytest.mark.parametrize(
    ("function", "step"),
    [
        ("nvmlDeviceGetTotalEccErrors", "reading its ECC counts"),
        ("nvmlDeviceGetNvLinkState", "reading the state of its NVLinks"),
        ("nvmlDeviceGetComputeRunningProcesses_v3", "listing its processes"),
    ],
)
def test_a_hang_ends_at_the_deadline_and_names_the_step_and_the_gpu(node, function, step):
    node.gpus[0]["faults"][function] = HANG
    report = node.health(timeout=TIMEOUT)
    assert report.verdict == "incomplete"
    assert TIMEOUT <= report.seconds < TIMEOUT + 2
    assert step in report.the(code="health-stalled", status="error", device=node.uuid(0))["message"]
    assert report.the("processes", status="pass")["device"] == node.uuid(1)
    assert not helpers_of(node)


def test_a_gpu_that_hangs_as_it_is_opened_hides_no_fault_of_another(node):
    node.gpus[0]["faults"]["nvmlDeviceGetHandleByIndex_v2"] = HANG
    node.gpus[1]["remap_failed"] = True
    done = node.run("--timeout", TIMEOUT)
    assert done.returncode == 1
    assert "GPU 0: No answer came while opening it" in done.stdout
    assert "GPU 1: A faulty memory row" in done.stdout


def test_a_driver_that_hangs_as_it_starts_hides_no_xid(node):
    node.machine.faults["nvmlInit_v2"] = HANG
    node.machine.xid(1, 119)
    report = node.health(timeout=TIMEOUT)
    assert [fault[1] for fault in report.faults()] == ["xid-fatal", "survey-stalled", "health-stalled"]
    assert "starting NVML" in report.the(code="health-stalled")["message"]


def test_cuda_that_hangs_is_named_and_can_be_skipped(node):
    node.machine.faults["cuInit"] = HANG
    assert "starting CUDA" in node.health(timeout=TIMEOUT).the(code="survey-stalled")["cause"]
    report = node.health("--skip", "cuda", "--expect-gpus", 2)
    assert (report.verdict, report.the("cuda")["code"]) == ("pass", "skipped")


def test_a_hang_in_what_is_skipped_or_not_ours_is_not_waited_for(node):
    node.gpus[0]["faults"]["nvmlDeviceGetRemappedRows"] = HANG
    for report in (node.health("--skip", "remap"), node.health(CUDA_VISIBLE_DEVICES="1")):
        assert report.verdict == "pass"
        assert report.seconds < 20


def test_a_reader_that_dies_is_no_pass(node):
    process = start_hung(node)
    (reader,) = [pid for pid, name in helpers_of(node).items() if name == "gpuvet-health"]
    os.kill(reader, signal.SIGKILL)
    output = process.communicate(timeout=20)[0]
    assert process.returncode == 3
    assert "gpuvet-health was killed" in output


@pytest.mark.parametrize(("number", "code"), [(signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_a_signal_leaves_no_reader_and_no_verdict(node, number, code):
    process = start_hung(node)
    process.send_signal(number)
    assert "Verdict" not in process.communicate(timeout=20)[0]
    assert process.returncode == code
    wait_until(lambda: not helpers_of(node))
