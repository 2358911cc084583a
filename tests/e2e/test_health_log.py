"""What `gpuvet node health` makes of the kernel log."""

import json
import time

import pytest
from health import HOUR, MINUTE, Node

FATAL = [48, 64, 74, 79, 95, 119, 120, 140, 62, 109, 110, 136, 143, 54]
SWITCH = "nvidia-nvswitch3: SXid (PCI:0000:c1:00.0): "


@pytest.fixture
def node(gpuvet, build_dir):
    return Node(gpuvet, build_dir)


def stage_tool(node, name, output):
    """In place of /dev/kmsg."""
    node.machine.kernel_log = None
    env = node.machine.environment()
    tool = node.machine.sysroot / "usr" / "bin" / name
    tool.parent.mkdir(parents=True)
    tool.write_text(f"#!/bin/sh\nprintf '%s\\n' '{output}'\n")
    tool.chmod(0o755)
    return env


@pytest.mark.parametrize(
    ("codes", "status", "code", "verdict"),
    [
        (FATAL, "fail", "xid-fatal", "fail"),
        ([63, 92, 94, 9999], "warn", "xid-warning", "warn"),
        ([13, 31, 43, 45, 154], "pass", "xid-benign", "pass"),
    ],
)
def test_each_xid_has_its_weight_and_its_gpu(node, codes, status, code, verdict):
    for xid in codes:
        node.machine.xid(1, xid)
    report = node.health()
    assert report.verdict == verdict
    found = report.findings(code=code, status=status, device=node.uuid(1), serial=node.gpus[1]["serial"])
    assert sorted(finding["detail"]["xid"] for finding in found) == sorted(codes)
    assert not report.findings("xid", device=node.uuid(0))


def test_an_nvlink_xid_is_as_grave_as_its_line_says(node):
    for xid in range(144, 151):
        node.machine.xid(0, xid, "NETIR_LINK_EVT Nonfatal XC0 i0 Link 00")
        node.machine.xid(1, xid, "NETIR_LINK_EVT Fatal XC0 i0 Link 00")
    expected = [("fail", "xid-fatal", node.uuid(1))] * 7 + [("warn", "xid-warning", node.uuid(0))] * 7
    assert node.health().faults() == expected


@pytest.mark.parametrize(
    ("word", "status", "code"), [("Fatal", "fail", "sxid-fatal"), ("Non-fatal", "warn", "sxid-warning")]
)
def test_a_switch_error_names_the_switch_once(node, word, status, code):
    node.machine.log(f"{SWITCH}20034, {word}, Link 30 LTSSM Fault Up")
    node.machine.log(f"{SWITCH}20034, Severity 1 Engine instance 30 Sub-engine instance 00")
    assert node.health().faults() == [(status, code, "0000:c1:00")]


@pytest.mark.parametrize(
    "lines",
    [
        ["NVRM: GPU 0000:23:00.0: GPU has fallen off the bus."],
        ["NVRM: GPU at 0000:23:00.0 has fallen off the bus."],
        ["NVRM: The NVIDIA GPU 0000:23:00.0", "NVRM: (PCI ID: 10de:2330) installed in", "NVRM: fallen off the bus and"],
        [r"NVRM: The NVIDIA GPU 0000:23:00.0\x0aNVRM: (PCI ID: 10de:2330) installed in\x0aNVRM: fallen off the bus"],
    ],
)
def test_a_fall_off_the_bus_needs_no_xid(node, lines):
    for line in lines:
        node.machine.log(line)
    assert node.health().faults() == [("fail", "gpu-off-bus", node.uuid(1))]


@pytest.mark.parametrize("address", ["PCI:0000:23:00", "0000:23:00", "PCI:0000:23:00 GPU-I:05 GPU-CI:00"])
def test_each_drivers_spelling_of_an_address_finds_the_gpu(node, address):
    node.machine.log(f"NVRM: Xid ({address}): 79, GPU has fallen off the bus.")
    node.machine.log("NVRM: GPU 0000:23:00.0: GPU has fallen off the bus.")
    assert node.health().faults() == [("fail", "xid-fatal", node.uuid(1))]


def test_an_xid_counts_for_the_look_back(node):
    node.machine.xid(0, 79, age=2 * HOUR + MINUTE)
    assert node.health().verdict == "pass"
    assert node.health("--look-back", "3h").verdict == "fail"
    node.machine.xid(0, 79, age=2 * HOUR - MINUTE)
    assert "119 min ago" in node.health().the(code="xid-fatal")["message"]
    assert node.health("--look-back", "10m").verdict == "pass"


def test_later_benign_xids_do_not_hide_a_fatal_one(node):
    node.machine.xid(0, 48, age=600)
    for age in range(500):
        node.machine.xid(0, (13, 31, 45)[age % 3], age=age)
    assert node.health().faults() == [("fail", "xid-fatal", node.uuid(0))]


@pytest.mark.parametrize("log", [[(100_010, "eth0: link up")], None], ids=["overwritten", "unreadable"])
def test_an_xid_that_has_left_the_log_counts_until_it_is_old(node, log):
    node.machine.xid(0, 95)
    node.health()
    node.machine.kernel_log = log
    assert node.health(after=HOUR).faults() == [("fail", "xid-fatal", node.uuid(0))]
    assert node.health(after=HOUR).verdict == "pass"


def test_a_log_that_covers_less_than_the_look_back_says_so(node):
    node.machine.kernel_log = [(node.machine.uptime - 5 * MINUTE, "audit: flood")]
    report = node.health()
    assert report.the(code="log-short")["status"] == "unchecked"
    assert "last 5 min" in report.the("xid", status="pass")["message"]


def test_an_xid_is_found_at_the_end_of_a_long_log(node):
    node.machine.kernel_log += [(1, "x" * 1000)] * 2000
    node.machine.xid(1, 79)
    assert node.health().faults() == [("fail", "xid-fatal", node.uuid(1))]


def test_a_line_that_only_quotes_an_xid_is_none(node):
    node.machine.log("Killed process 7 (NVRM: Xid (PCI:0000:1b:00): 79, fallen off the bus)")
    node.machine.log("NVRM: Xid (PCI:0000:1b:00): , garbled")
    assert node.health().verdict == "pass"


def test_a_logged_line_reaches_the_terminal_as_text(node):
    node.machine.xid(0, 48, "name=\x1b[2J{}%s")
    done = node.run()
    assert "{}%s" in done.stdout
    assert "\x1b" not in done.stdout


def test_the_xid_of_a_gpu_that_is_not_ours_does_not_fail_us(node):
    node.machine.xid(0, 48)
    report = node.health(CUDA_VISIBLE_DEVICES="1")
    assert report.verdict == "pass"
    assert report.the(code="xid-not-ours")["device"] == node.uuid(0)


@pytest.mark.parametrize(("container", "status"), [(False, "fail"), (True, "warn")])
def test_the_xid_of_a_gpu_that_is_nowhere_to_be_seen_is_not_dropped(node, container, status):
    node.machine.container = container
    node.machine.log("NVRM: Xid (PCI:0000:db:00): 79, GPU has fallen off the bus.")
    assert node.health().faults() == [(status, "xid-fatal", "0000:db:00")]


@pytest.mark.parametrize(
    ("log", "reason"),
    [(None, "no such file"), ([], "it is empty"), ([(0, "Starting gVisor...")], "made up")],
)
def test_a_log_that_cannot_be_read_is_unchecked_and_the_rest_runs(node, log, reason):
    node.machine.kernel_log = log
    report = node.health()
    assert report.verdict == "pass"
    assert reason in report.the("xid", status="unchecked", code="unreadable")["message"]
    assert not report.findings("xid", status="pass")
    assert node.health("--require", "xid").faults() == [("error", "unreadable", None)]
    node.gpus[0]["remap_failed"] = True
    assert node.health().verdict == "fail"


@pytest.mark.parametrize(("tool", "prefix"), [("dmesg", ""), ("journalctl", "n07 kernel: ")])
def test_a_tool_stands_in_for_the_device(node, tool, prefix):
    lines = f"[    0.000000] {prefix}Linux\n[99990.123456] {prefix}NVRM: Xid (PCI:0000:23:00): 79, pid=1"
    done = node.gpuvet("node", "health", "--json", env=stage_tool(node, tool, lines))
    worst = json.loads(done.stdout)["findings"][0]
    assert (worst["code"], worst["device"]) == ("xid-fatal", node.uuid(1))
    assert "10 s ago" in worst["message"]


def test_ages_are_by_the_clock_that_the_kernel_log_uses(node):
    before = time.monotonic()
    node.run("--skip", "xid", "--output-dir", "out", GPUVET_SYSROOT=None)
    (look,) = json.loads((node.gpuvet.folder / "out" / "health.json").read_text())["looks"]
    assert before <= look["start_time"] <= look["time"] <= time.monotonic()
