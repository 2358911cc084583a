"""What `gpuvet node health` makes of a GPU's memory, clocks and users, and of GPUs that are missing."""

import json
import threading

import pytest
from health import HOUR, MINUTE, Node, only
from machines import GPU_IS_LOST, MIB, NO_PERMISSION, RECOVERY_ACTION, VERSION_MISMATCH

RETIRING = {"remapped_correctable": None, "retired_single_bit": 0, "retired_double_bit": 0, "retirement_pending": False}


@pytest.fixture
def node(gpuvet, build_dir):
    return Node(gpuvet, build_dir)


@pytest.mark.parametrize(
    ("state", "status", "code"),
    [
        ({"remap_failed": True}, "fail", "remap-failed"),
        ({"remap_pending": True}, "fail", "remap-pending"),
        ({"remapped_uncorrectable": 511}, None, None),
        ({"remapped_uncorrectable": 512}, "warn", "remap-many"),
        ({"remapped_correctable": 10}, None, None),
        ({"remapped_correctable": 11}, "warn", "remap-many"),
        (RETIRING | {"retired_single_bit": 60, "retired_double_bit": 2}, None, None),
        (RETIRING | {"retired_single_bit": 60, "retired_double_bit": 3}, "fail", "retired-pages"),
        (RETIRING | {"retired_single_bit": 63, "retirement_pending": None}, "fail", "retired-pages"),
        (RETIRING | {"retirement_pending": True}, "fail", "remap-pending"),
        ({"ecc_uncorrected_volatile": 1}, "fail", "ecc-uncorrectable"),
        ({"ecc_uncorrected_aggregate": 7}, None, None),
        ({"ecc_corrected_volatile": 1000}, None, None),
        ({"sram_threshold_exceeded": True}, "fail", "sram-threshold"),
        ({"fields": {RECOVERY_ACTION: 1}}, "fail", "recovery-needed"),
        ({"fields": {RECOVERY_ACTION: 77}}, "fail", "recovery-needed"),
        ({"clock_events": 0x1 | 0x4}, None, None),
        ({"clock_events": 0x2 | 0x10 | 0x100}, None, None),
        ({"clock_events": 0x8}, "warn", "hardware-slowdown"),
        ({"clock_events": 0x20}, "warn", "overheating"),
        ({"clock_events": 0x8 | 0x40}, "fail", "overheating"),
        ({"clock_events": 0x8 | 0x80}, "fail", "power-brake"),
    ],
    ids=str,
)
def test_each_state_is_judged_on_its_own_gpu(node, state, status, code):
    node.gpus[1].update(state)
    assert node.health().faults() == only(status, code, node.uuid(1))


def test_a_count_keeps_all_its_bits(node):
    node.gpus[0]["ecc_uncorrected_volatile"] = 1 << 32
    assert node.health().the(code="ecc-uncorrectable")["value"] == 1 << 32


def test_ecc_that_is_off_is_not_passed(node):
    node.gpus[0]["ecc_enabled"] = False
    finding = node.health().the("ecc", device=node.uuid(0))
    assert (finding["status"], finding["message"]) == ("unchecked", "ECC is turned off.")
    assert node.health("--require", "ecc").faults() == [("fail", "feature-missing", node.uuid(0))]


def test_an_ecc_error_outlives_a_reload_of_the_driver(node):
    node.gpus[0]["ecc_uncorrected_aggregate"] = 7
    node.health()
    node.gpus[0]["ecc_uncorrected_aggregate"] = 8
    assert node.health(after=MINUTE).faults() == [("fail", "ecc-uncorrectable", node.uuid(0))]
    node.gpus[0]["faults"]["nvmlDeviceGetTotalEccErrors"] = NO_PERMISSION
    assert node.health(after=MINUTE).faults() == [("fail", "ecc-uncorrectable", node.uuid(0))]


@pytest.mark.parametrize(("gap", "status"), [(100, "fail"), (150, "warn")])
def test_six_hardware_slowdowns_in_ten_minutes_fail(node, gap, status):
    node.gpus[0]["clock_events"] = 0x8
    verdicts = [node.health(after=gap).verdict for _ in range(6)]
    assert verdicts == ["warn"] * 5 + [status]


def test_a_gpu_that_overheated_does_not_pass_as_soon_as_it_cools(node):
    node.gpus[0]["clock_events"] = 0x8 | 0x40
    node.health()
    node.gpus[0]["clock_events"] = 0x1
    assert node.health(after=HOUR).faults() == [("fail", "overheating", node.uuid(0))]
    assert node.health(after=HOUR + MINUTE).verdict == "pass"


def test_a_process_is_a_fault_only_where_the_gpu_should_be_idle(node):
    node.machine.add_process(1, 4242, "/usr/bin/train")
    report = node.health()
    assert report.verdict == "pass"
    assert report.the(code="gpu-in-use")["device"] == node.uuid(1)
    report = node.health("--expect-idle")
    assert report.faults() == [("fail", "gpu-busy", node.uuid(1))]
    assert "train" in report.the(code="gpu-busy")["cause"]


def test_a_process_that_a_container_hides_shows_by_its_memory(node):
    node.machine.container = True
    node.gpus[0]["used_memory_bytes"] = 20_000 * MIB
    assert node.health("--expect-idle").faults() == [("fail", "gpu-busy", node.uuid(0))]


def test_a_process_that_is_leaving_is_waited_for(node):
    node.machine.add_process(0, 4242, "python")
    env = node.machine.environment()
    node.gpus[0].update(processes=[], used_memory_bytes=0)
    leaving = threading.Timer(0.5, node.machine.save)
    leaving.start()
    done = node.gpuvet("node", "health", "--json", "--expect-idle", env=env)
    leaving.join()
    assert json.loads(done.stdout)["verdict"] == "pass"


def test_our_own_last_test_is_not_blamed_on_a_stranger(node):
    node.machine.add_process(0, 4242, "/opt/gpuvet/libexec/gpuvet/gpuvet-cuda")
    node.machine.add_process(1, 4243, "/usr/bin/nvidia-cuda-mps-server", 30 * MIB)
    assert node.health("--expect-idle").faults() == [("warn", "own-test-running", node.uuid(0))]


@pytest.mark.parametrize(
    ("gone_from", "code"), [("cuda", "gpu-lost"), ("bus", "gpu-lost"), ("driver", "gpu-unclaimed")]
)
def test_the_bus_nvml_and_cuda_must_agree(node, gone_from, code):
    if gone_from == "cuda":
        node.gpus[1]["in_cuda"] = False
    elif gone_from == "bus":
        node.machine.lose(1)
    else:
        node.machine.bind(1, None)
    report = node.health()
    assert [fault[:2] for fault in report.faults()] == [("fail", code)]
    assert report.the("ecc", status="pass")["device"] == node.uuid(0)


def test_a_gpu_that_only_the_site_knows_of_is_missed(node):
    assert node.health("--expect-gpus", 2).verdict == "pass"
    assert node.health("--expect-gpus", 3).faults() == [("fail", "gpu-count", None)]


def test_a_gpu_that_is_lost_after_it_was_opened_fails_once(node):
    for function in ("nvmlDeviceGetTotalEccErrors", "nvmlDeviceGetRemappedRows"):
        node.gpus[1]["faults"][function] = GPU_IS_LOST
    assert node.health().faults() == [("fail", "gpu-lost", node.uuid(1))]


def test_cuda_that_cannot_start_is_no_pass(node):
    node.machine.faults["cuInit"] = 802
    report = node.health()
    assert report.faults() == [("error", "cuda-unusable", None)]
    assert "system not yet initialized" in report.the("cuda")["cause"]


def test_a_container_may_have_nvml_alone(node):
    node.machine.libraries = ["nvml"]
    assert node.health().verdict == "incomplete"
    node.machine.container = True
    report = node.health()
    assert (report.verdict, report.the("cuda")["status"]) == ("pass", "unchecked")


@pytest.mark.parametrize("trouble", ["missing", "mismatched"])
def test_gpus_that_nvml_cannot_read_are_no_pass(node, trouble):
    if trouble == "missing":
        node.machine.libraries = ["cuda"]
    else:
        node.machine.faults["nvmlInit_v2"] = VERSION_MISMATCH
    assert node.health().faults() == [("error", "no-telemetry", node.uuid(gpu)) for gpu in (0, 1)]


def test_a_machine_with_no_gpu_passes_only_if_none_is_expected(gpuvet, build_dir):
    node = Node(gpuvet, build_dir, gpus=0)
    assert node.health().faults() == [("error", "no-gpu", None)]
    node.machine.remove_driver()
    node.machine.kernel_log = None
    assert node.health().faults() == [("warn", "no-gpu", None)]
    assert node.health("--expect-gpus", 0).verdict == "pass"


def test_cudas_order_and_nvmls_are_joined_by_uuid(node):
    node.machine.cuda_order = [1, 0]
    node.gpus[1]["remap_failed"] = True
    fault = [("fail", "remap-failed", node.uuid(1))]
    assert node.health(CUDA_VISIBLE_DEVICES="0").faults() == fault
    assert node.health(CUDA_VISIBLE_DEVICES=node.uuid(1)).faults() == fault
    assert node.health(CUDA_VISIBLE_DEVICES="1").verdict == "pass"


def test_a_slice_answers_for_its_cards_memory_and_only_its_own_processes(node):
    ours, other = node.machine.partition(0, 2)
    node.gpus[0]["nvlinks"] = [False] * 18
    other["processes"] = [{"pid": 4242, "memory_bytes": 900 * MIB}]
    assert node.health("--expect-idle", CUDA_VISIBLE_DEVICES=ours["uuid"]).verdict == "pass"
    assert node.health(CUDA_VISIBLE_DEVICES=other["uuid"]).the(code="gpu-in-use")["device"] == other["uuid"]
    node.gpus[0]["remap_pending"] = True
    assert node.health(CUDA_VISIBLE_DEVICES=ours["uuid"]).faults() == [("fail", "remap-pending", node.uuid(0))]


def test_mig_on_another_gpu_changes_nothing_for_ours(node):
    before = node.health(CUDA_VISIBLE_DEVICES=node.uuid(1)).findings(device=node.uuid(1))
    node.machine.partition(0, 3)
    node.gpus[0]["nvlinks"] = [False] * 18
    report = node.health(CUDA_VISIBLE_DEVICES=node.uuid(1))
    assert (report.verdict, report.findings(device=node.uuid(1))) == ("pass", before)
    assert node.health().verdict == "pass"


def test_an_unlisted_model_is_judged_like_any_other(node):
    node.every_gpu(name="NVIDIA Z900", compute_capability=150)
    assert node.health().verdict == "pass"
    node.gpus[0]["sram_threshold_exceeded"] = True
    assert node.health().verdict == "fail"
