"""`gpuvet node health` as a command: sound machines, options and output, and its part in `gpuvet check`."""

import json

import pytest
from health import PAGE, Node
from machines import HANG, NVLINK_RECOVERIES
from simulation import FAIL, INCOMPLETE, PASS, Checked, Simulation


@pytest.fixture
def node(gpuvet, build_dir):
    return Node(gpuvet, build_dir)


@pytest.fixture
def pair(gpuvet, build_dir):
    return Simulation(gpuvet, build_dir)


def rows(done):
    return [" ".join(line.split()) for line in done.stdout.splitlines()]


def test_a_sound_server_passes_every_check_and_each_is_documented(gpuvet, build_dir):
    node = Node(gpuvet, build_dir, gpus=8)
    node.machine.add_ports(8)
    node.every_gpu(link_generation=1, clock_events=0x1)
    checks = node.run("--skip", "?").stderr.strip().rpartition("The checks are ")[2].split(", ")
    report = node.health("--expect-gpus", 8, "--expect-idle", "--ib-rate", 400, "--require", *checks)
    assert {finding["status"] for finding in report.all} == {"pass"}
    assert {finding["check"] for finding in report.all} == {"inventory", *(f"health/{name}" for name in checks)}
    assert len(report.findings("ecc")) == len(report.findings("ib-counters")) == 8
    assert [name for name in checks if f"| `{name}` |" not in PAGE.read_text()] == []


@pytest.mark.parametrize("nvlinks", [None, [False] * 18])
def test_a_cloud_machine_with_one_idle_gpu_passes(gpuvet, build_dir, nvlinks):
    node = Node(gpuvet, build_dir, gpus=1)
    node.machine.virtual = node.machine.container = True
    node.machine.kernel_log = None
    node.every_gpu(nvlinks=nvlinks, fields={}, fabric_state=0, link_generation=1, clock_events=0x1, acs_control=0x1D)
    node.every_gpu(iommu="DMA", ecc_uncorrected_aggregate=2, remapped_uncorrectable=1, pcie_replays=40)
    done = node.run("--strict", "--expect-gpus", 1, "--expect-idle")
    assert (done.returncode, done.stderr, rows(done)[-1]) == (0, "", "Verdict: pass")
    assert "ib-ports unchecked There is no InfiniBand or RoCE adapter." in rows(done)
    assert "fabric unchecked GPU 0: It reports no NVSwitch fabric." in rows(done)


def test_a_fault_is_printed_with_its_part_cause_and_action(node):
    node.gpus[1]["remap_pending"] = True
    done = node.run()
    assert done.returncode == 1
    assert "remap fail GPU 1: See below." in rows(done)
    assert rows(done)[-5:] == [
        "fail GPU 1 (serial 1650000000001): Faulty memory is waiting to be taken out of use.",
        "Cause: It had an ECC error, and the repair takes effect only at a reset.",
        "Action: Reset the GPU or reboot.",
        "",
        "Verdict: fail",
    ]


def test_a_warning_exits_with_0_unless_strict(node):
    node.machine.xid(0, 94)
    assert (node.run().returncode, node.run("--strict").returncode) == (0, 1)


def test_a_skipped_check_is_shown_as_unchecked(node):
    node.machine.xid(0, 79)
    node.gpus[0]["remap_failed"] = True
    report = node.health("--skip", "xid, remap")
    assert (report.verdict, len(report.findings(code="skipped", status="unchecked"))) == ("pass", 2)


def test_neither_the_order_of_the_gpus_nor_the_locale_changes_a_byte(node, comma_locale):
    node.machine.add_ports(1)[0]["files"]["rate"] = "2.5 Gb/sec (1X SDR)"
    node.every_gpu(remap_pending=True)
    first = node.health("--ib-rate", "2.6", "--look-back", "2.5h")
    node.machine.cuda_order.reverse()
    assert node.health("--ib-rate", "2.6", "--look-back", "2.5h", **comma_locale).stdout == first.stdout
    assert first.the(code="ib-rate-low")["value"] == 2.5


def test_it_writes_no_folder_unless_asked(node):
    node.run()
    assert [path.name for path in node.gpuvet.folder.iterdir()] == ["machine"]
    report = node.health("--output-dir", "new/out")
    kept = {path.name: json.loads(path.read_text()) for path in (node.gpuvet.folder / "new" / "out").iterdir()}
    assert kept["verdict.json"]["findings"] == report.all
    assert len(kept["inventory.json"]["gpus"]) == 2
    assert node.uuid(1) in {reading["part"] for reading in kept["health.json"]["looks"][0]["readings"]}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--skip", "nvlnk"], "nvlink"),
        (["--require", "ecc,,xid"], "empty name"),
        (["--skip", "ecc", "--require", "ecc"], "leaves out ecc"),
        (["--skip", "ib-ports", "--ib-rate", "400"], "leaves out ib-ports"),
        (["--skip", "processes", "--expect-idle"], "leaves out processes"),
        (["--ib-rate", "50GB/s"], "Gb/s"),
        (["--ib-rate", "2,5"], "Gb/s"),
        (["--ib-rate", "nan"], "Gb/s"),
        (["--ib-ports", "mlx5_0/1"], "not a port"),
        (["--look-back", "0"], "--look-back"),
        (["--timeout", "soon"], "--timeout"),
        (["--expect-gpus", "two"], "--expect-gpus"),
        (["--output-dir", "machine/driver.json/out"], "cannot write"),
    ],
    ids=str,
)
def test_bad_usage_is_refused_before_any_reading(node, words, cause):
    done = node.run(*words)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr
    assert not node.history_file().exists()


def test_a_check_fails_on_what_is_passively_seen_and_takes_the_same_options(pair):
    pair.machine.xid(1, 48)
    checked = pair.check()
    assert checked.outcome == FAIL
    assert checked.the(status="fail", code="xid-fatal")["device"] == pair.uuid(1)
    checked = pair.check("--skip", "xid")
    assert checked.outcome == PASS
    assert checked.the(code="health-unchecked")["detail"]["xid"] == ["Left out by --skip."]
    assert checked.run["options"]["health"]["skip"] == ["xid"]
    assert pair.check("--look-back", "30s", "--ib-ports", "mlx5_0").the(status="fail")["code"] == "ib-port-missing"


def test_a_check_refuses_a_bad_health_option_before_any_work(pair):
    done = pair.gpuvet("check", "--require", "nvlnk", "--output-dir", "out", env=pair.environment())
    assert (done.returncode, (pair.gpuvet.folder / "out").exists()) == (2, False)


def test_a_check_sees_a_counter_rise_under_its_own_load_with_no_state_folder(pair):
    driver = pair.machine.folder / "driver.json"
    counts = pair.machine.gpus[0]["fields"][NVLINK_RECOVERIES] = [5] * 18
    env = pair.environment(GPUVET_STATE_DIR=driver / "state")
    idle = driver.read_text()
    counts[3] += 1
    pair.machine.save()
    loaded = driver.rename(driver.with_name("loaded.json"))
    driver.write_text(idle)
    worker = pair.folder / "worker"
    worker.write_text(worker.read_text().replace("\n", f"\nmv '{loaded}' '{driver}' 2>/dev/null\n", 1))

    done = pair.gpuvet("check", "--budget", "5m", "--output-dir", "out", env=env)
    checked = Checked(done, pair.gpuvet.folder / "out")
    assert checked.the(status="fail", code="nvlink-errors")["device"] == pair.uuid(0)


def test_a_check_is_not_passed_on_readings_that_hang(pair):
    pair.machine.gpus[1]["faults"]["nvmlDeviceGetRemappedRows"] = HANG
    checked = pair.check(budget="15s")
    assert checked.outcome == INCOMPLETE
    assert "remapped rows" in checked.the(code="health-stalled", device=pair.uuid(1))["message"]


def test_a_check_with_no_time_for_a_required_reading_is_no_pass(pair):
    pair.machine.gpus[1]["faults"]["nvmlDeviceGetRemappedRows"] = HANG
    checked = pair.check("--require", "fabric", budget="2s")
    assert checked.the(check="health/fabric", device=pair.uuid(1))["status"] == "error"
