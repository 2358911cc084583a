"""The rows of `node monitor`, on staged machines."""

import csv
import json
import os
import re
import resource
import signal
import subprocess
from datetime import datetime, timedelta, timezone

import pytest
from acting import wait_until
from machines import DRIVER_NOT_LOADED, GPU_IS_LOST, HANG, MIB, NO_PERMISSION, NOT_SUPPORTED, UNKNOWN_ERROR
from monitoring import (
    GPM_DRAM,
    GPM_TENSOR,
    PORT,
    busy_machine,
    counting,
    processes_in,
    row_where,
    rows_in,
    set_counters,
)


@pytest.fixture
def machine(tmp_path, build_dir):
    return busy_machine(tmp_path, build_dir)


def follow(gpuvet, machine, interval="0.05"):
    return gpuvet.start("node", "monitor", "--interval", interval, env=machine.environment())


def glance(gpuvet, machine, *arguments, **variables):
    return gpuvet("node", "monitor", "--duration", "10ms", *arguments, env=machine.environment(**variables))


def last_row(done):
    return json.loads(done.stdout.splitlines()[-1])


def of_gpu(row, index):
    return {key.partition(":")[0]: value for key, value in row.items() if key.endswith(f":{index}")}


def test_a_row_has_each_reading_in_its_unit(gpuvet, machine):
    machine.gpus[1]["energy_mj"] = 12500
    row = row_where(follow(gpuvet, machine), lambda row: "gpu_tensor_active:1" in row)
    expected = {"gpu_uuid": machine.gpus[1]["uuid"], "gpu_usage": 91, "gpu_temperature": 61, "gpu_power": 601}
    expected |= {"gpu_power_limit": 700, "gpu_energy": 12.5, "gpu_sm_clock": 1980, "gpu_mem_clock": 2619}
    expected |= {"gpu_mem_used": 20000 * MIB, "gpu_mem_total": 81559 * MIB, "gpu_mem_free": 61079 * MIB}
    expected |= {"gpu_clock_events": 4, "gpu_corrected_ecc": 7, "gpu_uncorrected_ecc": 0, "gpu_pcie_replays": 5}
    expected |= {"gpu_remap_correctable_error": 2, "gpu_remap_uncorrectable_error": 1, "gpu_remap_pending": 1}
    expected |= {"gpu_remap_failure": 0, "gpu_remap_max": 638, "gpu_remap_high": 2, "gpu_remap_none": 0}
    expected |= {"gpu_engine_active": 99.5, "gpu_tensor_active": 80, "gpu_dram_active": 25, "gpu_pcie_receive": 2}
    assert of_gpu(row, 1).items() >= expected.items()
    assert (row["format"], row["mem_used"], row["mem_total"], row["cpu_count"]) == (1, 2048 * MIB, 4096 * MIB, 4)
    written = datetime.strptime(row["time"] + "Z", "%Y-%m-%d %H:%M:%S%z")
    assert written.timestamp() == pytest.approx(row["timestamp"], abs=1.1)


@pytest.mark.needs_shared
def test_a_row_has_the_keys_of_superbenchs_own(gpuvet, machine, shared_dir):
    (sample,) = (shared_dir / "compat/superbench/monitor").glob("*.jsonl")
    theirs = {key for key in rows_in(sample)[0] if key.endswith(":0")} | {"time"}
    assert len(theirs) > 5
    assert theirs <= last_row(glance(gpuvet, machine)).keys()


def test_rates_are_those_of_the_counters(gpuvet, machine):
    process = follow(gpuvet, machine, "0.3")
    expected = {"cpu_usage": 300, "eth0_receive_bw": 100, "eth0_transmit_bw": 10}
    expected |= {"mlx5_0_port1_receive_bw": 400, "mlx5_0_port1_transmit_bw": 40}
    assert not expected.keys() & row_where(process, lambda _: True).keys(), "one reading gives no rate"
    with counting(machine):
        row_where(process, lambda row: {key: row.get(key, 0) for key in expected} == pytest.approx(expected, rel=0.1))


def test_a_counter_that_is_reset_or_saturated_gives_no_rate(gpuvet, machine):
    machine.files[f"{PORT.replace('_0', '_1')}/port_rcv_data"] = 2**32 - 1
    process = follow(gpuvet, machine)
    set_counters(machine, 1000)
    row_where(process, lambda row: row.get("eth0_receive_bw") == 0)
    set_counters(machine, 1)
    row_where(process, lambda row: "eth0_receive_bw" not in row)
    row = row_where(process, lambda row: row.get("eth0_receive_bw") == row.get("mlx5_0_port1_receive_bw") == 0)
    assert "mlx5_1_port1_receive_bw" not in row
    assert "cpu_usage" not in row, "counters that stand still are not an idle CPU"


@pytest.mark.parametrize(
    ("functions", "lost"),
    [
        ("GetUtilizationRates", "usage|mem_usage"),
        ("GetTemperature", "temperature"),
        ("GetPowerUsage", "power"),
        ("GetEnforcedPowerLimit", "power_limit"),
        ("GetTotalEnergyConsumption", "energy"),
        ("GetMemoryInfo_v2 GetMemoryInfo", "mem_(used|free|total)"),
        ("GetClockInfo", "(sm|mem)_clock"),
        ("GetCurrentClocksEventReasons", "clock_events"),
        ("GetTotalEccErrors", ".*_ecc"),
        ("GetRemappedRows", "remap_(.*_error|pending|failure)"),
        ("GetRowRemapperHistogram", "remap_(max|high|partial|low|none)"),
        ("GetPcieReplayCounter", "pcie_replays"),
        ("GetUUID", "uuid"),
    ],
)
def test_what_is_not_supported_is_absent_and_costs_nothing_else(gpuvet, machine, functions, lost):
    for gpu in machine.gpus:
        gpu["gpm"] = None
    machine.gpus[0]["faults"] |= {f"nvmlDevice{name}": NOT_SUPPORTED for name in functions.split()}
    done = glance(gpuvet, machine)
    assert done.returncode == 0, done.stderr
    healthy = of_gpu(last_row(done), 1).keys()
    gone = {key for key in healthy if re.fullmatch(f"gpu_({lost})", key)}
    assert gone
    assert of_gpu(last_row(done), 0).keys() == healthy - gone


@pytest.mark.parametrize("function", ["nvmlGpmQueryDeviceSupport", "nvmlGpmSampleGet", "nvmlGpmMetricsGet"])
def test_activity_that_cannot_be_read_is_absent(gpuvet, machine, function):
    machine.gpus[0]["faults"][function] = UNKNOWN_ERROR
    row = row_where(follow(gpuvet, machine), lambda row: "gpu_engine_active:1" in row and "gpu_usage:0" in row)
    assert not [key for key in of_gpu(row, 0) if "active" in key]


def test_activity_is_never_taken_from_samples_too_close_or_values_that_cannot_be(gpuvet, machine):
    machine.gpus[0]["gpm"] |= {GPM_TENSOR: "nan", GPM_DRAM: 4e9}
    process = follow(gpuvet, machine, "10ms")
    rows = [row_where(process, lambda row: "gpu_engine_active:0" in row) for _ in range(50)]
    assert {row["gpu_engine_active:0"] for row in rows} == {99.5}
    assert not [row for row in rows if "gpu_tensor_active:0" in row or "gpu_dram_active:0" in row]


def test_the_zeros_of_a_virtual_gpu_are_no_readings(gpuvet, machine):
    machine.gpus[0].update(temperature_c=0, power_w=0, sm_clock_mhz=0, power_limit_w=0, utilization_percent=0)
    gpu = of_gpu(last_row(glance(gpuvet, machine)), 0)
    assert not gpu.keys() & {"gpu_temperature", "gpu_power", "gpu_sm_clock", "gpu_power_limit", "gpu_energy"}
    assert gpu["gpu_usage"] == 0


def test_an_old_driver_gives_what_it_has(gpuvet, machine):
    machine.libraries = ["old_nvml"]
    row = last_row(glance(gpuvet, machine, "--interval", "0.1"))
    assert (row["gpu_power:0"], row["gpu_mem_used:0"], row["gpu_clock_events:0"]) == (600, 20480 * MIB, 4)


def test_counts_of_errors_are_read_seldom_and_again_at_the_end(gpuvet, machine):
    process = follow(gpuvet, machine)
    first = row_where(process, lambda row: "gpu_corrected_ecc:0" in row)
    machine.gpus[0].update(ecc_corrected_volatile=8, utilization_percent=5)
    machine.save()
    row = row_where(process, lambda row: row.get("gpu_usage:0") == 5)
    assert row["gpu_corrected_ecc:0"] == 7 or row["timestamp"] - first["timestamp"] > 8
    process.terminate()
    assert json.loads(process.stdout.readlines()[-1])["gpu_corrected_ecc:0"] == 8


def test_a_gpu_that_hangs_loses_its_values_and_the_rest_goes_on(gpuvet, machine):
    process = follow(gpuvet, machine)
    row_where(process, lambda row: "gpu_usage:0" in row)
    machine.gpus[0]["faults"]["nvmlDeviceGetUtilizationRates"] = HANG
    machine.gpus[1]["utilization_percent"] = 5
    machine.save()
    row = row_where(process, lambda row: row.get("gpu_usage:1") == 5 and "gpu_usage:0" not in row)
    assert of_gpu(row, 0).keys() == {"gpu_uuid"}
    process.terminate()
    rows, errors = process.communicate(timeout=20)
    assert json.loads(rows.splitlines()[-1])["problems"] == ["GPU 0 gives no answer"]
    assert "GPU 0 gives no answer" in errors
    wait_until(lambda: not processes_in(gpuvet.folder))


def test_a_lost_gpu_keeps_no_old_value_and_is_read_again_when_it_is_back(gpuvet, machine):
    process = follow(gpuvet, machine)
    row_where(process, lambda row: "gpu_corrected_ecc:0" in row)
    machine.gpus[0]["faults"]["nvmlDeviceGetUtilizationRates"] = GPU_IS_LOST
    machine.save()
    row = row_where(process, lambda row: "problems" in row)
    assert of_gpu(row, 0).keys() == {"gpu_uuid"}
    assert "fallen off the bus" in row["problems"][0]
    machine.gpus[0]["faults"].clear()
    machine.save()
    assert "problems" not in row_where(process, lambda row: "gpu_corrected_ecc:0" in row)


@pytest.mark.parametrize(("fault", "reason"), [(HANG, "gives no answer"), (DRIVER_NOT_LOADED, "is not loaded")])
def test_a_driver_that_does_not_start_is_exit_3_with_the_hosts_rows(gpuvet, machine, fault, reason):
    machine.faults["nvmlInit_v2"] = fault
    done = glance(gpuvet, machine)
    assert done.returncode == 3
    assert reason in done.stderr
    assert last_row(done)["mem_total"] == 4096 * MIB


def test_a_withheld_gpu_and_a_machine_without_a_driver_are_no_faults(gpuvet, machine):
    machine.gpus[0]["faults"]["nvmlDeviceGetHandleByIndex_v2"] = NO_PERMISSION
    done = glance(gpuvet, machine)
    assert (done.returncode, of_gpu(last_row(done), 0), last_row(done)["gpu_usage:1"]) == (0, {}, 91)
    machine.remove_driver()
    done = glance(gpuvet, machine)
    assert (done.returncode, done.stderr, of_gpu(last_row(done), 1)) == (0, "", {})


def test_a_sampler_that_dies_is_reported_and_started_again(gpuvet, machine):
    process = follow(gpuvet, machine)
    row_where(process, lambda row: "gpu_usage:0" in row)
    os.kill(*processes_in(gpuvet.folder, "gpuvet-sampler"), signal.SIGKILL)
    assert "SIGKILL" in row_where(process, lambda row: "problems" in row)["problems"][0]
    row_where(process, lambda row: "gpu_usage:0" in row)


def test_csv_is_gpu_benchmarks_in_local_time_with_empty_cells_for_gaps(gpuvet, machine, comma_locale):
    machine.gpus[1]["temperature_c"] = None
    done = glance(gpuvet, machine, "--output-file", "new/case_monitor.csv", TZ="XXX-9", **comma_locale)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
    header, *rows = csv.reader((gpuvet.folder / "new/case_monitor.csv").read_text().splitlines())
    per_gpu = [f"GPU{i}_{name}" for i in (0, 1) for name in ("Usage (%)", "Memory_Usage (%)", "Temperature (C)")]
    assert header == ["Timestamp", "RAM_Usage (%)", "CPU_Usage (%)", *per_gpu]
    assert rows[-1][1:] == ["50.0", "", "90.0", "24.5", "60.0", "91.0", "24.5", ""]
    written = datetime.strptime(rows[-1][0] + "+0900", "%Y-%m-%d %H:%M:%S.%f%z")
    assert abs(datetime.now(timezone.utc) - written) < timedelta(minutes=10)


def test_json_gives_one_document_and_puts_the_rows_in_a_file(gpuvet, machine):
    summary = json.loads(glance(gpuvet, machine, "--json").stdout)
    assert summary["samples"] == len(rows_in(gpuvet.folder / summary["file"])) > 0
    assert summary["gpus"][1].items() >= {"peak_memory_bytes": 20000 * MIB, "max_power_w": 601, "index": 1}.items()
    assert (summary["problems"], summary["exit_code"]) == ([], 0)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_whole_rows_and_no_process(gpuvet, machine, number):
    arguments = ["--interval", "10ms", "--output-dir", "out", "--listen", "0"]
    process = gpuvet.start("node", "monitor", *arguments, env=machine.environment())
    file = gpuvet.folder / "out/monitor.jsonl"
    wait_until(lambda: len(rows_in(file)) > 2)
    process.send_signal(number)
    assert process.wait(20) == (-number if number == signal.SIGKILL else 128 + number)
    wait_until(lambda: not processes_in(gpuvet.folder))
    assert file.read_text().endswith("}\n")


def test_a_full_disk_is_exit_3_and_leaves_whole_rows(gpuvet, machine):
    command = [gpuvet.program, "node", "monitor", "--interval", "10ms", "--output-dir", gpuvet.folder]
    done = subprocess.run(
        command,
        env=machine.environment(),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5001, 5001)),
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
    )
    assert done.returncode == 3
    assert "File too large" in done.stderr
    assert (gpuvet.folder / "monitor.jsonl").read_text().endswith("}\n")


def test_it_ends_when_its_reader_has_seen_enough(gpuvet, machine):
    process = follow(gpuvet, machine)
    process.stdout.readline()
    process.stdout.close()
    assert process.wait(20) == 0


def test_a_reader_that_stalls_does_not_keep_a_signal_from_ending_it(gpuvet, machine):
    reading, writing = os.pipe2(os.O_NONBLOCK)
    os.write(writing, b"x" * MIB)
    os.set_blocking(writing, True)
    process = gpuvet.start("node", "monitor", "--listen", "0", "--format", "csv", stdout=writing)
    process.stderr.readline()
    process.terminate()
    assert process.wait(20) == 128 + signal.SIGTERM
    assert "were not written" in process.stderr.read()
    os.close(reading)
    os.close(writing)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--interval 0", "--interval: it must be 10ms or more"),
        ("--duration soon", "--duration: 'soon' is not a duration"),
        ("--format cvs", "did you mean 'csv'"),
        ("--listen 70000", "--listen: '70000' is not an address"),
        ("--listen ::1", "[::1]:9400"),
        ("--dcgm-url 127.0.0.1:9400", "--dcgm-url: '127.0.0.1:9400' is not a URL"),
        ("--dcgm-url http://me:secret@127.0.0.1/", "cannot hold a user or password"),
        ("--output-file a --output-dir b", "not both"),
        ("--output-file precious", "precious is already there"),
        ("--output-file .", "Is a directory"),
        ("--output-dir precious", "cannot write precious/monitor.jsonl"),
        ("--duration 1 -- true", "leave out --duration"),
        ("sleep 1", "put -- before a command"),
        ("--", "no command after --"),
        ("-- no-such-program", "cannot run 'no-such-program'"),
        ("-- ./precious", "Permission denied"),
    ],
)
def test_bad_usage_is_exit_2_and_writes_nothing(gpuvet, words, message):
    (gpuvet.folder / "precious").write_text("mine")
    done = gpuvet("node", "monitor", *words.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert "secret" not in done.stderr
    assert {path.name: path.read_text() for path in gpuvet.folder.iterdir()} == {"precious": "mine"}


def test_the_costs_of_the_queries_can_be_listed(build_dir, machine):
    machine.gpus[0]["spare_rows"] = None
    command = [build_dir / "libexec/gpuvet/gpuvet-sampler", "costs", "0.1"]
    table = subprocess.run(command, env=machine.environment(), capture_output=True, text=True, check=True).stdout
    assert re.search(r"^\| activity \|( [0-9.]+ \|){4} yes \|$", table, re.MULTILINE)
    assert re.search(r"^\| spare rows .* does not support", table, re.MULTILINE)
