"""--format: what Nagios, node-problem-detector and Prometheus read, and the exit code that each expects."""

import json
import re
import signal
import subprocess
import time

import pytest
from acting import remembered, wait_until
from scheduling import WRONG_ANSWER, example
from servers import program
from simulation import Simulation

AWKWARD = "a|b \"c\" \\ 'd'=\n\x1b[31m é"
PERFORMANCE_DATA = re.compile(r"('[^'=|]+'|\w+)=-?[\d.]+(;[\d.]*){0,4}( |$)")


@pytest.fixture
def one(gpuvet, build_dir):
    return Simulation(gpuvet, build_dir, gpus=1)


def check(simulation, *arguments, **variables):
    return simulation.gpuvet("check", "--budget", "5m", *arguments, env=simulation.environment(**variables))


def stage(simulation, outcome):
    if outcome == "fail":
        simulation.report("gpu-stream", WRONG_ANSWER, gpu=0)
    elif outcome == "incomplete":
        simulation.fault("gpu-stream", "crash at work", gpu=0)
    elif outcome == "warn":
        simulation.machine.remove_driver()
        simulation.machine.gpus.clear()


def samples(text):
    return {line.rpartition(" ")[0]: float(line.split()[-1]) for line in text.splitlines() if line[0] != "#"}


@pytest.mark.parametrize(
    ("outcome", "options", "state", "nagios_code", "npd_code"),
    [
        ("pass", [], "OK", 0, 0),
        ("warn", [], "WARNING", 1, 0),
        ("warn", ["--strict"], "CRITICAL", 2, 1),
        ("fail", [], "CRITICAL", 2, 1),
        ("incomplete", ["--strict"], "UNKNOWN", 3, 3),
    ],
)
def test_each_reader_gets_its_own_exit_code(one, outcome, options, state, nagios_code, npd_code):
    stage(one, outcome)
    nagios, npd, prometheus = (check(one, "--format", name, *options) for name in ("nagios", "npd", "prometheus"))
    assert (nagios.returncode, npd.returncode, prometheus.returncode) == (nagios_code, npd_code, 0), nagios.stdout
    assert nagios.stdout.startswith(f"GPUVET {state} - ")
    assert npd.stdout.startswith(f"{outcome}: ")
    given = [name for name, value in samples(prometheus.stdout).items() if name.startswith("gpuvet_verdict{") and value]
    assert given == [f'gpuvet_verdict{{command="check",verdict="{outcome}"}}']


@pytest.mark.parametrize(
    "words",
    [
        ["check", "--budget", "soon"],
        ["check", "--no-such-option"],
        ["check", "--json"],
        ["check", "--slurm-node", "n07"],
        ["node", "health", "--slurm-drain", "--slurm-timeout", "0"],
        ["node", "helth"],
    ],
    ids=" ".join,
)
def test_bad_usage_is_unknown_and_not_a_broken_machine(gpuvet, words):
    nagios, npd = gpuvet(*words, "--format", "nagios"), gpuvet(*words, "--format=npd")
    prometheus = gpuvet(*words, "--format", "prometheus")
    assert (nagios.returncode, npd.returncode, prometheus.returncode) == (3, 3, 2)
    assert nagios.stdout.startswith(f"GPUVET UNKNOWN - {nagios.stderr.removeprefix('error: ').strip()} |")
    assert npd.stdout.startswith("incomplete: ")
    command = "check" if words[0] == "check" else "node health"
    assert samples(prometheus.stdout)[f'gpuvet_verdict{{command="{command}",verdict="incomplete"}}'] == 1
    assert not list(gpuvet.folder.iterdir())


def test_an_option_without_its_value_or_a_call_for_help_is_unknown_too(gpuvet):
    assert gpuvet("check", "--format", "nagios", "--budget").returncode == 3
    assert gpuvet("check", "--format", "nagios", "--help").returncode == 3


def test_a_format_in_capitals_is_not_taken_for_a_critical_machine(gpuvet):
    assert gpuvet("check", "--format", "Nagios", "--budget", "soon").returncode == 3
    assert gpuvet("node", "monitor", "--format=CSV", "--duration", "10ms").stdout.startswith("Timestamp,")


def test_an_unknown_format_is_refused_with_the_nearest(gpuvet):
    done = gpuvet("check", "--format", "nagois")
    assert done.returncode == 2
    assert "did you mean 'nagios'" in done.stderr


def test_output_that_cannot_be_written_is_not_ok(one):
    with open("/dev/full", "w") as full:
        process = one.gpuvet.start("check", "--format", "prometheus", env=one.environment(), stdout=full)
    assert process.wait(60) == 3


@pytest.mark.parametrize(("name", "wrong", "code"), [("nagios", 0, 3), ("npd", 1, 1), ("prometheus", 0, 143)])
def test_a_signal_never_gives_a_pass_and_hides_no_failure(one, name, wrong, code):
    one.fault("cpu-memory-bw-latency", "hang at work")
    if wrong:
        stage(one, "fail")
    process = one.gpuvet.start("check", "--budget", "5m", "--format", name, env=one.environment())
    wait_until(lambda: remembered(one.gpuvet))
    process.send_signal(signal.SIGTERM)
    output, _ = process.communicate(timeout=60)
    assert process.returncode == code
    assert "wrong-answer" in output if wrong else "interrupted" in output


def test_the_machines_text_cannot_break_a_plugins_output(one):
    one.model(serial=AWKWARD)
    one.report("gpu-stream", WRONG_ANSWER | {"message": AWKWARD * 40}, gpu=0)
    nagios = check(one, "--format", "nagios").stdout
    status, data = nagios.splitlines()[0].split(" | ")
    assert "GPU 0 (serial a/b" in status
    assert nagios.count("|") == 1 and "\x1b" not in nagios
    assert PERFORMANCE_DATA.sub("", data) == ""
    assert "fail=1;" in data and "'GPU 0 mem-bw/h2d_bw GB/s'=55." in data
    assert "Action: Take the part out of service" in nagios.splitlines()[1]
    assert check(one, "--format", "npd").stdout == "fail: GPU 0 wrong-answer in gpu-stream\n"


def test_a_long_message_fits_node_problem_detector(gpuvet):
    message = gpuvet("check", "--format", "npd", "--budget", "é" * 200).stdout
    assert message.count("\n") == 1 and len(message.strip().encode()) <= 80 and "\ufffd" not in message


def test_promtool_accepts_the_metrics_whatever_the_labels_and_however_often_a_finding_repeats(one):
    one.model(serial=AWKWARD)
    one.report("gpu-stream", WRONG_ANSWER, WRONG_ANSWER | {"message": "triad"}, gpu=0)
    before = time.time()
    text = check(one, "--format", "prometheus").stdout
    subprocess.run([program("promtool"), "check", "metrics"], input=text, text=True, check=True)
    values = samples(text)
    assert len(values) == sum(line[0] != "#" for line in text.splitlines())
    assert [value for name, value in values.items() if 'code="wrong-answer"' in name] == [2]
    assert before - 1 <= values['gpuvet_verdict_timestamp_seconds{command="check"}'] <= time.time()
    series = f'{{command="check",check="mem-bw/h2d_bw",subject="GPU 0",device="{one.uuid(0)}",unit="GB/s"}}'
    assert 0 < values["gpuvet_finding_expected" + series] < values["gpuvet_finding_value" + series] == 55


def test_promtool_accepts_the_documented_alerts(tmp_path):
    (tmp_path / "rules.yml").write_text(example("alert:"))
    subprocess.run([program("promtool"), "check", "rules", tmp_path / "rules.yml"], check=True)


def test_the_verdict_is_saved_and_a_failure_to_save_it_is_no_error(one, tmp_path):
    stage(one, "fail")
    printed = json.loads(check(one, "--json").stdout)
    saved = json.loads((one.gpuvet.env["GPUVET_STATE_DIR"] / "verdicts" / "check.json").read_text())
    assert (saved["format"], saved["command"], saved["verdict"]) == (1, "check", "fail")
    assert saved["findings"][0] == printed["findings"][0] | {"subject": "GPU 0"}
    one.changes.clear()
    (tmp_path / "file").touch()
    done = check(one, GPUVET_STATE_DIR=tmp_path / "file")
    assert done.returncode == 0 and "saved" not in done.stderr
