"""What `gpuvet node health` makes of PCIe, NVLink and the NVSwitch fabric."""

import pytest
from health import MINUTE, Node, only
from machines import NVLINK_CRC, NVLINK_RECOVERIES, NVLINK_REPLAYS, UNKNOWN_ERROR

DOWN = [False] * 18


@pytest.fixture
def node(gpuvet, build_dir):
    return Node(gpuvet, build_dir)


def on_both(node, status, code):
    return [(status, code, node.uuid(gpu)) for gpu in (0, 1)]


def test_an_idle_link_may_be_slow_but_not_narrow(node):
    node.every_gpu(link_generation=1)
    assert node.health().verdict == "pass"
    node.gpus[1]["link_width"] = 8
    report = node.health()
    assert report.faults() == [("fail", "pcie-narrow", node.uuid(1))]
    assert {"value": 8, "expected": 16, "unit": "lanes"}.items() <= report.the(code="pcie-narrow").items()


def test_links_that_are_all_narrow_may_be_wired_so(node):
    node.every_gpu(link_width=8)
    assert node.health().faults() == on_both(node, "warn", "pcie-narrow")
    node.machine.virtual = True
    report = node.health()
    assert (report.verdict, "pcie-link" in report.unchecked()) == ("pass", True)


def test_a_narrow_slot_is_no_fault(node):
    node.gpus[1].update(link_width=8, slot_width=8)
    assert node.health().verdict == "pass"


def test_a_bridge_that_lost_lanes_is_named(node):
    node.gpus[0].update(upstream_link=(5, 4), upstream_max_link=(5, 16))
    report = node.health()
    assert report.faults() == [("warn", "pcie-narrow", node.uuid(0))]
    assert report.the(code="pcie-narrow")["peer"] == "0000:19:00.0"


@pytest.mark.parametrize(
    ("link", "status", "code"),
    [({"link_width": 8}, "fail", "pcie-narrow"), ({"link_generation": 3}, "warn", "pcie-slow")],
)
def test_a_network_adapters_link_is_judged_too(node, link, status, code):
    adapter = node.machine.add_ports(2)[1]
    adapter.update(link)
    assert node.health().faults() == [(status, code, adapter["pci_address"])]


@pytest.mark.parametrize(
    ("generation", "rise", "minutes", "status"),
    [(5, 31, 1, None), (5, 32, 1, "warn"), (5, 300, 10, None), (5, 320, 10, "warn"), (3, 9, 1, "warn")],
)
def test_replays_are_judged_by_their_rate_for_the_link(node, generation, rise, minutes, status):
    node.every_gpu(pcie_replays=5000, slot_generation=generation)
    node.health()
    node.gpus[1]["pcie_replays"] += rise
    assert node.health(after=minutes * MINUTE).faults() == only(status, "pcie-replays", node.uuid(1))


@pytest.mark.parametrize(("setting", "code"), [({"acs_control": 0x1D}, "acs-on"), ({"iommu": "DMA-FQ"}, "iommu-on")])
def test_isolation_warns_only_where_it_slows_peers_for_nothing(node, setting, code):
    node.gpus[1].update(setting)
    assert node.health().faults() == [("warn", code, node.uuid(1))]
    node.machine.virtual = True
    assert node.health().verdict == "pass"
    node.machine.virtual = False
    assert node.health(CUDA_VISIBLE_DEVICES="1").verdict == "pass"
    node.machine.add_ports(1)
    assert node.health(CUDA_VISIBLE_DEVICES="1").verdict == "warn"
    node.machine.bind(0, "vfio-pci")
    assert node.health().verdict == "pass"


def test_without_root_acs_is_unchecked(node):
    node.every_gpu(acs_control=None, iommu="identity")
    report = node.health()
    assert report.verdict == "pass"
    assert "root" in report.the("acs", status="unchecked", device=node.uuid(0))["message"]


@pytest.mark.parametrize("links", [DOWN, [True] * 17 + [False], None], ids=["all", "one", "unsupported"])
def test_a_gpu_with_fewer_nvlinks_than_its_peers_fails(node, links):
    node.gpus[1]["nvlinks"] = links
    assert node.health().faults() == [("fail", "nvlink-down", node.uuid(1))]


@pytest.mark.parametrize("links", [DOWN, [False] * 4 + [True] * 14], ids=["all", "some"])
def test_modules_that_all_lack_nvlinks_warn(node, links):
    node.every_gpu(nvlinks=links)
    assert node.health().faults() == on_both(node, "warn", "nvlink-down")


def test_cards_with_no_bridge_pass_unless_the_site_expects_one(node):
    node.every_gpu(name="NVIDIA H100 PCIe", nvlinks=DOWN, fabric_state=0)
    assert node.health().verdict == "pass"
    assert node.health("--require", "nvlink").faults() == on_both(node, "fail", "nvlink-down")


@pytest.mark.parametrize(("unlinked", "status"), [([3], "fail"), ([2, 3], "warn")])
def test_an_unlinked_card_beside_bridged_ones_is_no_pass(gpuvet, build_dir, unlinked, status):
    node = Node(gpuvet, build_dir, gpus=4)
    node.every_gpu(name="NVIDIA H200 NVL", fabric_state=0)
    for gpu in unlinked:
        node.gpus[gpu]["nvlinks"] = DOWN
    assert node.health().faults() == [(status, "nvlink-down", node.uuid(gpu)) for gpu in unlinked]
    assert node.health(CUDA_VISIBLE_DEVICES="1,3").verdict == "warn"


@pytest.mark.parametrize(
    ("field", "rise", "status"),
    [(NVLINK_CRC, 6000, None), (NVLINK_CRC, 6001, "fail"), (NVLINK_RECOVERIES, 1, "fail"), (NVLINK_REPLAYS, 1, "warn")],
)
def test_nvlink_errors_are_judged_by_their_rise_on_each_link(node, field, rise, status):
    node.gpus[0]["fields"][field] = [9_000_000] * 18
    assert node.health().verdict == "pass"
    node.gpus[0]["fields"][field][11] += rise
    report = node.health(after=MINUTE)
    assert report.faults() == only(status, "nvlink-errors", node.uuid(0))
    assert all("link 11" in finding["message"] for finding in report.findings(code="nvlink-errors"))


def test_a_card_that_counts_only_over_all_links_is_judged_by_that(node):
    recoveries_of_all_links = 59
    node.gpus[0]["fields"] = {recoveries_of_all_links: 0}
    node.health()
    node.gpus[0]["fields"] = {recoveries_of_all_links: 1}
    assert node.health(after=MINUTE).faults() == [("fail", "nvlink-errors", node.uuid(0))]


@pytest.mark.parametrize(
    ("fabric", "status", "code"),
    [
        ({"fabric_state": 0}, None, None),
        ({"fabric_state": 1}, "fail", "fabric-not-ready"),
        ({"fabric_state": 2}, "fail", "fabric-not-ready"),
        ({"fabric_status": UNKNOWN_ERROR}, "fail", "fabric-failed"),
        ({"fabric_health_mask": 0b01}, "warn", "fabric-degraded"),
        ({"fabric_health_mask": 0b10101010}, None, None),
    ],
    ids=str,
)
def test_the_fabric_must_be_joined_where_there_is_one(node, fabric, status, code):
    node.gpus[1].update(fabric)
    assert node.health().faults() == only(status, code, node.uuid(1))


def test_an_old_driver_still_shows_the_fabric(node):
    node.machine.libraries = ["old_nvml", "cuda"]
    node.gpus[1]["fabric_state"] = 2
    assert node.health().faults() == [("fail", "fabric-not-ready", node.uuid(1))]
