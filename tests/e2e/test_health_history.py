"""What `gpuvet node health` keeps from one run to the next."""

import fcntl
import json

import pytest
from health import HOUR, MINUTE, Node
from machines import make_uuid


@pytest.fixture
def node(gpuvet, build_dir):
    node = Node(gpuvet, build_dir)
    node.gpus[0]["pcie_replays"] = 1_000_000
    return node


def replays(node, *arguments, **more):
    """The code of GPU 0's finding."""
    return node.health(*arguments, **more).the("pcie-replays", device=node.uuid(0))["code"]


def test_an_old_count_is_no_fault_and_a_rise_is_one_for_the_look_back(node):
    assert replays(node) == "no-baseline"
    assert replays(node, after=MINUTE) == "healthy"
    node.gpus[0]["pcie_replays"] += 500
    assert replays(node, after=MINUTE) == "pcie-replays"
    assert replays(node, after=HOUR) == "pcie-replays"
    assert replays(node, after=HOUR + MINUTE) == "healthy"
    assert replays(node, "--look-back", "3h") == "pcie-replays"


def test_a_reboot_forgets_counts_and_faults(node):
    node.machine.xid(0, 79)
    node.health()
    node.machine.boot_id = node.machine.boot_id[:-1] + "2"
    node.machine.kernel_log.pop()
    node.gpus[0]["pcie_replays"] *= 2
    report = node.health(after=MINUTE)
    assert (report.verdict, report.the(code="no-baseline")["device"]) == ("pass", node.uuid(0))


def test_counts_follow_the_uuid_and_not_the_place(node):
    node.health()
    node.gpus.reverse()
    assert node.health(after=MINUTE).verdict == "pass"
    node.gpus[0].update(uuid=make_uuid("GPU", "spare"), pcie_replays=2_000_000)
    assert replays(node, after=MINUTE) == "no-baseline"


@pytest.mark.parametrize(("count", "code"), [(3, "healthy"), (500, "pcie-replays")])
def test_a_counter_that_was_reset_counts_from_zero(node, count, code):
    node.health()
    node.gpus[0]["pcie_replays"] = count
    assert replays(node, after=MINUTE) == code


@pytest.mark.parametrize(
    "content",
    [b"", b'{"format": 1, "counters": [{"key', b"\xff\0\xfe", b"[]", b'{"format": 2}', b'{"format": 1, "counters": 7}'],
)
def test_a_damaged_file_is_named_once_and_hides_no_fault(node, content):
    node.health()
    node.history_file().write_bytes(content)
    node.gpus[1]["remap_failed"] = True
    report = node.health()
    assert report.faults() == [("fail", "remap-failed", node.uuid(1)), ("warn", "history-damaged", None)]
    assert str(node.history_file()) in report.the(code="history-damaged")["cause"]
    assert node.health().faults() == [("fail", "remap-failed", node.uuid(1))]


def test_a_folder_that_cannot_be_written_costs_only_the_rises(node):
    blocked = node.gpuvet.folder / "a-file"
    blocked.touch()
    for _ in range(2):
        report = node.health(GPUVET_STATE_DIR=blocked / "state")
        assert report.verdict == "pass"
        assert "a-file" in report.the(code="history-not-kept", status="unchecked")["message"]
        assert report.the("pcie-replays", device=node.uuid(0))["status"] == "unchecked"
    report = node.health("--require", "pcie-replays", GPUVET_STATE_DIR=blocked / "state")
    assert report.faults() == [("error", "no-baseline", node.uuid(0))]


def test_a_run_that_holds_the_lock_stops_no_other(node):
    node.health()
    node.gpus[0]["pcie_replays"] += 500
    with (node.history_file().parent / "lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        report = node.health(after=MINUTE)
    assert report.faults() == [("warn", "pcie-replays", node.uuid(0))]
    assert "another run" in report.the(code="history-not-kept")["message"]


def test_runs_side_by_side_count_a_rise_once(node):
    node.health()
    node.gpus[0]["pcie_replays"] += 20
    node.machine.uptime += MINUTE
    env = node.machine.environment()
    runs = [node.gpuvet.start("node", "health", "--json", "--timeout", "30s", env=env) for _ in range(4)]
    assert [json.loads(run.communicate()[0])["verdict"] for run in runs] == ["pass"] * 4
    counters = json.loads(node.history_file().read_text())["counters"]
    assert [rise[2] for counter in counters for rise in counter["rises"]] == [20]
