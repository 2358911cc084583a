"""What `gpuvet node health` makes of InfiniBand and RoCE ports."""

import pytest
from health import HOUR, MINUTE, Node, only

DOWN = {"state": "1: DOWN", "phys_state": "2: Polling"}
PORT = "mlx5_1:1"


@pytest.fixture
def node(gpuvet, build_dir):
    node = Node(gpuvet, build_dir, gpus=1)
    node.machine.add_ports(3)
    return node


@pytest.fixture
def port(node):
    return node.machine.ports[1]["files"]


def test_a_port_that_never_had_a_cable_is_no_fault_unless_it_is_named(node, port):
    port.update(DOWN)
    report = node.health()
    assert (report.verdict, report.the("ib-ports", device=PORT)["code"]) == ("pass", "ib-port-unused")
    assert node.health("--ib-ports", "mlx5_0,mlx5_1").faults() == [("fail", "ib-port-down", PORT)]


@pytest.mark.parametrize("evidence", ["seen active", "counters/port_rcv_packets", "counters/link_downed"])
def test_a_port_that_was_in_use_and_is_down_fails(node, port, evidence):
    if evidence == "seen active":
        node.health()
    else:
        port[evidence] = 1
    port.update(DOWN)
    assert node.health().faults() == [("fail", "ib-port-down", PORT)]
    assert node.health("--ib-ports", "mlx5_0", "mlx5_2:1").verdict == "pass"


def test_a_port_with_no_subnet_manager_fails(node, port):
    port["state"] = "2: INIT"
    assert "subnet manager" in node.health().the(status="fail", device=PORT)["cause"]


def test_an_ethernet_port_may_be_for_management(node, port):
    port.update(DOWN | {"link_layer": "Ethernet", "counters/port_rcv_packets": 9})
    assert node.health().faults() == [("warn", "ib-port-down", PORT)]
    assert node.health("--ib-ports", "mlx5_1").faults() == [("fail", "ib-port-down", PORT)]


def test_a_port_that_is_gone_is_missed(node):
    node.health()
    del node.machine.ports[1]
    assert node.health().faults() == [("warn", "ib-port-missing", PORT)]
    assert node.health("--ib-ports", "mlx5_1").faults() == [("fail", "ib-port-missing", "mlx5_1")]


def test_a_site_that_requires_a_port_fails_with_none(node):
    for adapter in node.machine.ports:
        adapter["files"].update(DOWN)
    assert node.health("--require", "ib-ports").verdict == "fail"
    node.machine.ports.clear()
    assert node.health("--require", "ib-ports").faults() == [("fail", "feature-missing", None)]


def test_one_slow_port_among_like_ones_fails(node, port):
    port["rate"] = "200 Gb/sec (2X NDR)"
    finding = node.health().the(code="ib-rate-low", status="fail", device=PORT)
    assert (finding["value"], finding["expected"], finding["unit"]) == (200, 400, "Gb/s")
    node.machine.ports[1]["board_id"] = "MT_0000000223"
    assert node.health().verdict == "pass"


def test_ports_that_are_all_slow_fail_the_sites_rate(node):
    assert node.health("--ib-rate", 400).verdict == "pass"
    assert node.health("--ib-rate", 800).faults() == [("fail", "ib-rate-low", f"mlx5_{n}:1") for n in range(3)]


def test_a_rate_that_cannot_be_read_does_not_meet_the_sites(node, port):
    port["rate"] = "unknown"
    assert node.health().the("ib-ports", device=PORT)["status"] == "unchecked"
    assert node.health("--ib-rate", 400).faults() == [("error", "unreadable", PORT)]


@pytest.mark.parametrize(
    ("counter", "allowed", "seconds", "status", "code"),
    [
        ("counters/link_downed", 0, MINUTE, "fail", "ib-link-downed"),
        ("counters/local_link_integrity_errors", 0, MINUTE, "fail", "ib-errors"),
        ("counters/excessive_buffer_overrun_errors", 0, MINUTE, "fail", "ib-errors"),
        ("hw_counters/rnr_nak_retry_err", 0, MINUTE, "fail", "ib-errors"),
        ("counters/symbol_error", 120, HOUR, "fail", "ib-errors"),
        ("counters/link_error_recovery", 5, MINUTE, "warn", "ib-errors"),
        ("counters/port_rcv_errors", 600, MINUTE, "warn", "ib-errors"),
        ("counters/port_xmit_discards", 6000, MINUTE, "warn", "ib-errors"),
    ],
)
def test_each_counter_may_rise_to_its_limit_and_no_further(node, port, counter, allowed, seconds, status, code):
    port[counter] = 7
    assert node.health().the("ib-counters", device=PORT)["code"] == "no-baseline"
    port[counter] += allowed
    assert node.health(after=seconds).the("ib-counters", device=PORT)["status"] == "pass"
    port[counter] += allowed + 1
    assert node.health(after=seconds).faults() == [(status, code, PORT)]


def test_small_rises_add_up_over_a_rules_period(node, port):
    verdicts = []
    for _ in range(4):
        verdicts.append(node.health(after=10 * MINUTE).verdict)
        port["counters/symbol_error"] += 50
    assert verdicts == ["pass", "pass", "pass", "fail"]


@pytest.mark.parametrize(
    ("flaps", "hours_apart", "status"), [(2, 2, None), (3, 2, "fail"), (4, 4, None), (5, 4, "fail"), (1, 30, None)]
)
def test_a_flapping_port_stays_failed_beyond_the_look_back(node, port, flaps, hours_apart, status):
    node.health()
    for _ in range(flaps):
        # Three losses at some time in 30 hours need not be three in 12.
        port["counters/link_downed"] += 3 if hours_apart > 24 else 1
        node.health(after=hours_apart * HOUR)
    assert node.health(after=3 * HOUR).faults() == only(status, "ib-flapping", PORT)


def test_a_full_counter_is_not_taken_for_a_quiet_one(node, port):
    port["counters/symbol_error"] = 65535
    assert node.health().faults() == [("warn", "ib-counter-full", PORT)]


def test_counters_that_are_not_numbers_are_not_zero(node, port):
    port.update({name: "N/A (no PMA)" for name in port if "counters/" in name})
    assert node.health().the("ib-counters", device=PORT)["status"] == "unchecked"


def test_peermem_only_warns_and_dma_buf_can_replace_it(node):
    node.machine.files = {"proc/sys/kernel/osrelease": "6.8.0-45-generic"}
    assert node.health().faults() == [("warn", "peermem-missing", None)]
    node.machine.files["proc/driver/nvidia/version"] = "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64"
    assert node.health().verdict == "pass"
    node.machine.files["proc/sys/kernel/osrelease"] = "5.4.0"
    assert node.health().verdict == "warn"
