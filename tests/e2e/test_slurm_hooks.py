"""`node health` with a scheduler, and the scripts of docs/schedulers.md, run as Slurm and cron run them."""

import json
import subprocess
import urllib.request

import pytest
from acting import wait_until
from scheduling import WRONG_ANSWER, ScriptedSlurm, documented_script, example
from servers import free_port, program
from simulation import Simulation


@pytest.fixture
def node(gpuvet, build_dir):
    return Simulation(gpuvet, build_dir, gpus=8)


def run_hook(node, name, **variables):
    script = documented_script(name, node.gpuvet.program, node.gpuvet.folder)
    staged = node.environment(GPUVET_STATE_DIR=node.gpuvet.folder / "state")
    env = {name: value for name, value in staged.items() if name.startswith(("GPUVET_", "LD_"))} | variables
    return subprocess.run([script], env=env, cwd="/", timeout=60, check=False).returncode


def test_a_passing_health_check_does_not_clear_a_wrong_answer(node, tmp_path):
    slurm = ScriptedSlurm(tmp_path / "slurm")
    node.report("gpu-stream", WRONG_ANSWER, gpu=3)
    assert node.check("--slurm-drain", **slurm.env).outcome == ("fail", 1)
    assert run_hook(node, "/etc/slurm/gpuvet-health", **slurm.env) == 0
    assert (slurm["state"], len(slurm["calls"]), len(slurm.updates())) == ("IDLE+DRAIN", 3, 1)


def test_the_prolog_fails_only_on_a_failure_and_keeps_the_reason(node, tmp_path):
    assert run_hook(node, "/etc/slurm/gpuvet-prolog", CUDA_VISIBLE_DEVICES="2") == 0
    node.machine.lose(5)
    assert run_hook(node, "/etc/slurm/gpuvet-prolog", CUDA_VISIBLE_DEVICES="2", SLURM_JOB_ID="7") == 1
    (kept,) = (tmp_path / "log/gpuvet").iterdir()
    assert (kept.name, "Action:" in kept.read_text()) == ("prolog-7.txt", True)


def test_the_epilog_loads_only_the_jobs_gpus_and_keeps_the_evidence_of_a_failure(node, tmp_path):
    node.report("gpu-stream", WRONG_ANSWER, gpu=3)
    node.fault("gpu-stream", "crash at work", gpu=4)
    jobs = {"1": "", "2": "2", "3": "3", "4": "4"}
    codes = [run_hook(node, "/etc/slurm/gpuvet-epilog", SLURM_JOB_ID=n, CUDA_VISIBLE_DEVICES=jobs[n]) for n in jobs]
    assert codes == [0, 0, 1, 0]
    assert sorted(folder.name for folder in (tmp_path / "log/gpuvet").iterdir()) == ["job-3", "job-4"]


def test_the_saved_verdict_keeps_a_gpus_failure_until_that_gpu_is_judged_again(node, tmp_path):
    def saved_after_job_on(gpu):
        run_hook(node, "/etc/slurm/gpuvet-epilog", SLURM_JOB_ID="1", CUDA_VISIBLE_DEVICES=gpu)
        saved = json.loads((tmp_path / "state/verdicts/check.json").read_text())
        return saved["verdict"], [found["subject"] for found in saved["findings"] if found["status"] == "fail"]

    node.report("gpu-stream", WRONG_ANSWER, gpu=3)
    assert saved_after_job_on("3") == ("fail", ["GPU 3"])
    node.changes.clear()
    assert [saved_after_job_on(gpu) for gpu in "223"] == [("fail", ["GPU 3"])] * 2 + [("pass", [])]


def test_the_documented_plugin_commands_report_a_lost_gpu(node):
    (rule,) = json.loads(example('"plugin": "custom"'))["rules"]
    commands = [example("command[check_gpus]").split()[1:], rule["args"]]
    assert [node.gpuvet(*words, env=node.environment()).returncode for words in commands] == [0, 0]
    node.machine.lose(5)
    assert [node.gpuvet(*words, env=node.environment()).returncode for words in commands] == [2, 1]


def test_node_exporter_serves_the_textfiles_of_both_commands(node, tmp_path):
    folder = tmp_path / "lib/prometheus/node-exporter"
    folder.mkdir(parents=True)
    node.machine.lose(5)
    assert run_hook(node, "/etc/cron.hourly/gpuvet-textfile") == 0
    (folder / "check.prom").write_text(node.check("--format", "prometheus").stdout)
    address = f"127.0.0.1:{free_port()}"
    options = ["--collector.disable-defaults", "--collector.textfile", f"--collector.textfile.directory={folder}"]
    command = [program("prometheus-node-exporter"), f"--web.listen-address={address}", *options]
    with (tmp_path / "log").open("w") as log, subprocess.Popen(command, stderr=log) as exporter:
        try:
            wait_until(lambda: "Listening on" in (tmp_path / "log").read_text())
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            served = direct.open(f"http://{address}/metrics", timeout=30).read().decode().splitlines()
        finally:
            exporter.kill()
    assert "node_textfile_scrape_error 0" in served
    assert {f'gpuvet_verdict{{command="{name}",verdict="fail"}} 1' for name in ("check", "node health")} <= set(served)


def test_a_fatal_xid_drains_until_it_is_old_and_a_log_that_can_be_read_says_so(node, tmp_path):
    slurm = ScriptedSlurm(tmp_path / "slurm")
    node.machine.xid(2, 48, age=600)

    def state_after(*arguments):
        node.gpuvet("node", "health", "--slurm-drain", *arguments, env=node.environment(**slurm.env))
        return slurm["state"]

    assert state_after() == "IDLE+DRAIN"
    assert slurm["reason"].endswith(f"(awaits health/xid@{node.uuid(2)[4:12]})")
    assert state_after("--look-back", "5m", "--skip", "xid") == "IDLE+DRAIN"
    assert state_after("--look-back", "5m") == "IDLE"
