"""`superbench.monitor` in a suite, and the memory and energy that each job gains."""

import json
import signal

import pytest
from acting import WITH_ACTOR, entry, events, job_folder, read_json, remembered, summary, wait_until, write_suite
from machines import HANG, MIB
from monitoring import busy_machine, counting, processes_in, rows_in

WAIT = "until [ -e go ]; do sleep 0.02; done"


@pytest.fixture
def machine(tmp_path, build_dir):
    return busy_machine(tmp_path, build_dir)


def command(line, ranks=1, **parameters):
    return {
        "enable": True,
        "modes": [{"name": "local", "proc_num": ranks}],
        "parameters": {"command": line, **parameters},
    }


def record(metric, value, unit):
    return f"echo '{json.dumps({'metric': metric, 'value': value, 'unit': unit})}' >/dev/fd/$DATA_FD"


def monitored(gpuvet, benchmarks, **settings):
    monitor = json.dumps({"enable": True, "sample_interval": 0.05, **settings})
    return [*write_suite(gpuvet, benchmarks), "-C", f"superbench.monitor={monitor}"]


def rows_of(gpuvet, key):
    return [
        row for path in gpuvet.folder.glob(f"out/nodes/*/benchmarks/{key}/*/monitor.jsonl") for row in rows_in(path)
    ]


def test_the_summary_merges_the_samples_of_every_benchmark(gpuvet, machine):
    suite = {"command:z": command(WAIT, ranks=2), "command:a": command(WAIT.replace("go", "end"))}
    machine.gpus[0].update(temperature_c=88, power_w=690, power_limit_w=500)
    process = gpuvet.start("run", *monitored(gpuvet, suite), env=machine.environment())
    wait_until(lambda: any("gpu_temperature:0" in row for row in rows_of(gpuvet, "command:z")))
    machine.gpus[0].update(temperature_c=50, power_w=100, power_limit_w=700)
    machine.save()
    (gpuvet.folder / "go").touch()
    wait_until(lambda: any(row.get("gpu_temperature:0") == 50 for row in rows_of(gpuvet, "command:a")))
    machine.gpus[0].update(ecc_uncorrected_volatile=1, spare_rows=[637, 3, 0, 0, 0])
    machine.save()
    (gpuvet.folder / "end").touch()
    assert process.wait(30) == 0

    expected = {"temperature:0": 88, "power:0": 690, "power_limit:0": 500, "uncorrected_ecc:0": 1, "remap_max:0": 637}
    expected |= {"temperature:1": 61, "corrected_ecc:1": 7, "uncorrected_ecc:1": 0, "remap_correctable_error:1": 2}
    assert {name: summary(gpuvet)[f"monitor/gpu_{name}"] for name in expected} == expected
    assert "monitor/gpu_usage:0" not in summary(gpuvet)
    assert not (job_folder(gpuvet, "command:z", 1) / "monitor.jsonl").exists()

    before = summary(gpuvet)
    with (job_folder(gpuvet, "command:a") / "monitor.jsonl").open("a") as file:
        file.write('[1]\n{"timestamp": 1e10, "gpu_power:0": "high"}\n{"timestamp": 1e10, "gpu_po')
    assert gpuvet("run", "--resume", "out", env=machine.environment()).returncode == 0
    assert summary(gpuvet) == before


def test_rates_are_averaged_over_sample_duration(gpuvet, machine):
    arguments = monitored(gpuvet, {"command": command(WAIT)}, sample_duration=600)
    process = gpuvet.start("run", *arguments, env=machine.environment())
    wait_until(lambda: rows_of(gpuvet, "command"))
    with counting(machine):
        wait_until(lambda: rows_of(gpuvet, "command")[-1].get("cpu_usage"))
    seen = len(rows_of(gpuvet, "command"))
    wait_until(lambda: len(rows_of(gpuvet, "command")) > seen + 10)
    (gpuvet.folder / "go").touch()
    assert process.wait(30) == 0
    assert rows_of(gpuvet, "command")[-1]["eth0_receive_bw"] > 0


def test_it_is_off_unless_enabled_and_under_exec_for_rank_0_only(gpuvet, machine):
    suite = {"command": command("true")}
    for words, rank, files in (
        (["run", *monitored(gpuvet, suite, enable=False)], "0", 0),
        (["exec", *monitored(gpuvet, suite)], "1", 0),
        (["exec", *monitored(gpuvet, suite)], "0", 1),
    ):
        assert gpuvet(*words, env=machine.environment(PROC_RANK=rank)).returncode == 0
        assert len(list(gpuvet.folder.glob("out/**/monitor.jsonl"))) == files
    assert read_json(gpuvet, "results-summary.json")["monitor/gpu_power:1"] == 601


def test_a_resumed_run_is_monitored_too(gpuvet, machine):
    arguments = monitored(gpuvet, {"act": entry("hello ready hang-once figure end")})
    process = gpuvet.start("run", *arguments, env=machine.environment() | WITH_ACTOR)
    wait_until(lambda: remembered(gpuvet))
    process.send_signal(signal.SIGINT)
    assert process.wait(30) == 130
    machine.gpus[0]["temperature_c"] = 45
    assert gpuvet("run", "--resume", "out", env=machine.environment() | WITH_ACTOR).returncode == 0
    assert summary(gpuvet)["monitor/gpu_temperature:0"] == 45
    assert rows_in(job_folder(gpuvet) / "attempt-1/monitor.jsonl")


def test_a_monitor_that_hangs_in_the_driver_does_not_hold_the_suite(gpuvet, machine):
    machine.gpus[0]["faults"]["nvmlDeviceGetTotalEnergyConsumption"] = HANG
    done = gpuvet("run", *monitored(gpuvet, {"command": command("true", "auto")}), env=machine.environment())
    assert done.returncode == 0, done.stderr
    assert "monitor: GPU 0 gives no answer" in done.stderr
    assert "the driver did not answer in time" in done.stdout
    names = {"monitor/gpu_power:0", "monitor/gpu_power:1", "command/wall_time:0"}
    assert names & summary(gpuvet).keys() == names - {"monitor/gpu_power:0"}
    wait_until(lambda: not processes_in(gpuvet.folder))


def run_on_each_gpu(gpuvet, machine, line, **variables):
    done = gpuvet("run", *write_suite(gpuvet, {"command": command(line, "auto")}), env=machine.environment(**variables))
    assert done.returncode == 0, done.stderr
    return summary(gpuvet)


def test_a_command_on_a_gpu_gains_peak_memory_energy_and_rates_per_watt(gpuvet, machine):
    machine.gpus[1]["energy_mj"] = None
    work = f"{record('speed', 1200, 'items/s')}; {record('step', 5, 'ms')}"
    results = run_on_each_gpu(gpuvet, machine, f"{work}; sleep 2; {work}; {record('once', 1, 'GB/s')}")
    assert results["command/usage_peak_memory:0"] == 20000
    assert {name: value for name, value in results.items() if "per_watt" in name} == {
        "command/usage_speed_per_watt:0": 2,
        "command/usage_speed_per_watt:1": pytest.approx(1200 / 601),
    }
    for rank in (0, 1):  # From the counter, and from the power where there is none.
        watts = results[f"command/usage_energy:{rank}"] / results[f"command/wall_time:{rank}"]
        assert watts == pytest.approx(600, rel=0.4)
    units = {event["metric"]: event["unit"] for event in events(gpuvet, "command") if event["event"] == "figure"}
    assert (
        units.items() >= {"usage_speed_per_watt": "items/s/W", "usage_energy": "J", "usage_peak_memory": "MiB"}.items()
    )


def test_the_peak_is_kept_when_the_memory_is_given_back(gpuvet, machine):
    machine.gpus[0]["used_memory_bytes"] = 50000 * MIB
    machine.save()
    (machine.folder / "driver.json").rename(gpuvet.folder / "full.json")
    machine.gpus[0]["used_memory_bytes"] = 100 * MIB
    driver = "machine/driver.json"
    line = f"sleep 0.3; ln {driver} idle.json; mv full.json {driver}; sleep 1.5; mv idle.json {driver}; sleep 0.3"
    assert run_on_each_gpu(gpuvet, machine, line, CUDA_VISIBLE_DEVICES="0")["command/usage_peak_memory"] == 50000


def test_a_mig_slice_has_its_memory_and_not_its_cards_energy(gpuvet, machine):
    (piece,) = machine.partition(0, 1)
    piece["used_memory_bytes"] = 300 * MIB
    results = run_on_each_gpu(gpuvet, machine, "sleep 0.5", CUDA_VISIBLE_DEVICES=piece["uuid"])
    assert {name: value for name, value in results.items() if "usage" in name} == {"command/usage_peak_memory": 300}


def test_a_commands_own_metric_keeps_its_name_and_unread_values_are_absent(gpuvet, machine):
    machine.gpus[0]["used_memory_bytes"] = None
    results = run_on_each_gpu(
        gpuvet, machine, f"sleep 0.5; {record('usage_energy', 3, 'kWh')}", CUDA_VISIBLE_DEVICES="0"
    )
    assert {name: value for name, value in results.items() if "usage" in name} == {"command/usage_energy": 3}


def test_a_job_that_reports_only_what_it_used_has_measured_nothing(gpuvet):
    steps = "hello ready figure=usage_energy figure=usage_peak_memory figure=usage_speed_per_watt end"
    assert gpuvet("run", *write_suite(gpuvet, {"act": entry(steps)})).returncode == 3
    assert summary(gpuvet)["act/return_code"] == 3
