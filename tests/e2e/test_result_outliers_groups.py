"""`gpuvet result outliers` on mixed hardware, and on groups of nodes that share a fault."""

import pytest
from outlier_fleets import COMPUTE, Fleet, link_of_width, names_of
from simulation import FAIL, INCOMPLETE, PASS, WARN


@pytest.fixture
def fleet(gpuvet):
    return Fleet(gpuvet, 60, heavy_tails=False)


@pytest.mark.parametrize("older", [5, 20, 30, 54])
@pytest.mark.parametrize("has_inventory", [False, True])
def test_each_model_is_judged_among_its_own(fleet, older, has_inventory):
    fleet.make_older(range(older))
    if has_inventory:
        fleet.describe(range(older), model="NVIDIA A100")
        fleet.describe(range(older, 60))
    assert fleet.judge().outcome == (WARN if older < 15 and not has_inventory else PASS)
    fleet.scale([0, 59], COMPUTE, 0.88, gpu=2)
    assert fleet.judge().failed == {"n000", "n059"}


def test_a_model_may_lack_a_format(fleet):
    fleet.make_older(range(10))
    for node in range(10):
        fleet.remove(node, "fp8")
    assert fleet.judge().outcome in (PASS, WARN)


def test_a_group_that_looks_like_a_deep_power_cut_does_not_quite_pass(fleet):
    for pattern, speed in {"fp16|fp8": 0.5, "fp32": 0.7, "fp64": 0.8, "d2d": 0.9}.items():
        fleet.scale(range(10), pattern, speed)
    assert fleet.judge().nodes(code="slow-group", status="warn") == names_of(range(10))


@pytest.mark.parametrize("older", [1, 3])
def test_a_model_of_too_few_nodes_neither_fails_nor_passes(fleet, older):
    fleet.make_older(range(older))
    judged = fleet.judge()
    assert judged.outcome == INCOMPLETE
    assert judged.nodes(code="too-few-nodes") == names_of(range(older))
    assert judged.passed == names_of(range(older, 60))


def test_a_node_slowed_to_the_other_models_pace_does_not_pass_there(fleet):
    fleet.make_older(range(20))
    fleet.scale(59, COMPUTE, 0.42)
    assert fleet.judge().failed == {"n059"}


@pytest.mark.parametrize(("pattern", "speed"), [(COMPUTE, 0.9), (COMPUTE, 0.5), (".", 0.85)])
def test_a_few_nodes_that_are_slow_by_one_ratio_are_no_other_model(fleet, pattern, speed):
    fleet.scale(range(4), pattern, speed)
    assert fleet.judge().failed == names_of(range(4))


ONE_SIGN = {COMPUTE: 0.9, "d2d": 0.7}
THREE_SIGNS = {"fp16|fp8": 0.6, "fp32|fp64": 0.8, "d2d": 0.88, "nccl|gpu-copy": 0.75}


@pytest.mark.parametrize(
    ("slow", "speeds", "status"),
    [
        (7, {COMPUTE: 0.6}, "fail"),
        (7, ONE_SIGN, "error"),
        (7, THREE_SIGNS, "error"),
        (8, {COMPUTE: 0.8}, "error"),
        (8, ONE_SIGN, "warn"),
        (24, {".": 0.85}, "error"),
        (24, THREE_SIGNS, "warn"),
        (25, {".": 0.85}, "error"),
        (25, {COMPUTE: 0.75}, "warn"),
        (70, {COMPUTE: 0.75}, "warn"),
        (70, ONE_SIGN, "warn"),
        (25, THREE_SIGNS, "pass"),
    ],
)
def test_slower_nodes_go_by_their_share_and_their_signs_of_another_model(gpuvet, slow, speeds, status):
    fleet = Fleet(gpuvet, 100, heavy_tails=False)
    for pattern, speed in speeds.items():
        fleet.scale(range(slow), pattern, speed)
    fleet.scale([0, 99], "gemm", 0.88, gpu=2)
    judged = fleet.judge()
    assert judged.failed == names_of([*range(slow if status == "fail" else 1), 99])
    assert judged.nodes(status=status) >= names_of(range(1, slow))
    assert judged.passed == names_of(range(1 if status == "pass" else slow, 99))
    assert len(judged.findings(code="other-model", status="unchecked")) == (status == "pass")


def test_nodes_that_are_faster_in_some_and_slower_in_others_are_a_group(gpuvet):
    fleet = Fleet(gpuvet, 100, heavy_tails=False)
    fleet.scale(range(5), COMPUTE, 0.8)
    fleet.scale(range(5), "d2d", 1.4)
    assert fleet.judge().outcome == PASS


def test_slow_nodes_do_not_pass_for_being_the_ones_without_an_inventory(fleet):
    fleet.describe(range(6, 60))
    fleet.scale(range(6), COMPUTE, 0.7)
    assert fleet.judge().nodes(code="slow-group", status="error") == names_of(range(6))


@pytest.mark.parametrize("slow", [10, 26])
def test_a_group_with_narrow_links_fails(fleet, slow):
    fleet.scale(range(slow), "h2d|d2h", 0.5)
    assert fleet.judge().failed == names_of(range(slow))


@pytest.mark.parametrize(
    ("slow", "pattern", "speed"), [(10, COMPUTE, 0.6), (30, COMPUTE, 0.85), (45, COMPUTE, 0.85), (40, "h2d|d2h", 0.5)]
)
def test_where_the_figures_cannot_tell_the_slower_nodes_do_not_pass(fleet, slow, pattern, speed):
    fleet.scale(range(slow), pattern, speed)
    judged = fleet.judge()
    assert judged.outcome == INCOMPLETE
    assert judged.nodes(code="slow-group", status="error") == names_of(range(slow))
    assert judged.passed == names_of(range(slow, 60))


def test_one_metric_in_which_most_are_slow_draws_a_warning(fleet):
    fleet.scale(range(36), "67108864_busbw", 0.5)
    judged = fleet.judge()
    assert judged.outcome == WARN
    assert judged.the(code="scattered-metric")["detail"]["metrics"] == ["nccl-bw:default/allreduce_67108864_busbw"]


@pytest.mark.parametrize("slow", [1, 8, 20])
def test_an_inventory_that_says_one_model_leaves_no_excuse(fleet, slow):
    fleet.describe(range(60))
    fleet.make_older(range(slow))
    assert fleet.judge().failed == names_of(range(slow))


def test_a_node_without_an_inventory_is_judged_with_those_that_have_one(fleet):
    fleet.describe(range(2, 60))
    fleet.scale(0, COMPUTE, 0.8)
    judged = fleet.judge()
    assert judged.failed == {"n000"} and "n001" in judged.passed


def test_the_odd_setting_is_pointed_out_and_named_as_the_cause(fleet):
    fleet.describe(range(60))
    fleet.describe([1], driver="535.10")
    fleet.describe([2], of_gpu={4: {"vbios_version": "92.00"}})
    assert fleet.judge().outcome == WARN
    fleet.describe([3], of_gpu={6: link_of_width(8)})
    fleet.scale(3, "h2d|d2h", 0.5, gpu=6)
    judged = fleet.judge()
    assert judged.outcome == FAIL and judged.nodes(code="odd-setting") == {"n001", "n002", "n003"}
    assert judged.the(node="n001")["message"] == "The driver is 535.10 where most have 550.54."
    assert judged.the(node="n002")["message"] == "On GPU 4, the VBIOS is 92.00 where most have 96.00."
    slow = judged.the(status="fail")
    assert (slow["device"], slow["serial"]) == ("GPU-3-6", "S3-6")
    assert "PCIe width is 8 where most have 16" in slow["cause"]


@pytest.mark.parametrize(("others", "outcome"), [(2, INCOMPLETE), (6, PASS)])
def test_another_cpu_is_not_failed_for_its_speed(fleet, others, outcome):
    fleet.describe(range(60))
    fleet.describe(range(others), cpu="EPYC")
    fleet.scale(range(others), "kernel-launch", 0.6)
    assert fleet.judge().outcome == outcome
