"""The benchmark `command`, which runs a user's program and collects its records."""

import json
import shlex
import signal
import time
from pathlib import Path

import pytest
from single_benchmark import read_outcome, run_benchmark


def send(*records):
    """Shell text that writes records, each a dictionary or a ready line."""
    lines = (record if isinstance(record, str) else json.dumps(record) for record in records)
    return f"printf '%s\\n' {shlex.join(lines)} >&$DATA_FD"


def step(value):
    return {"metric": "step_time", "value": value, "unit": "ms", "better": "lower"}


def run_command(gpuvet, line, *arguments):
    return run_benchmark(gpuvet, "command", "--command", line, *arguments)


def has_ended(pid_file):
    return not Path("/proc", pid_file.read_text().strip()).exists()


def test_repeated_records_give_a_mean_with_an_interval(gpuvet):
    run = run_command(gpuvet, send(step(1), step(2), step(6), {"metric": "items", "value": 7, "unit": "items"}))
    assert run.exit_code == 0, run.output
    assert set(run.metrics) == {"return_code", "step_time", "items", "wall_time"}
    figure = run.figure("step_time")
    assert (figure["value"], figure["unit"], figure["better"], figure["samples"]) == (3, "ms", "lower", [1, 2, 6])
    assert figure["interval"][0] < 3 < figure["interval"][1]


def test_a_silent_program_is_timed(gpuvet):
    run = run_command(gpuvet, "sleep 0.2")
    assert run.exit_code == 0, run.output
    assert run.metrics["wall_time"] >= 0.2


def test_the_programs_own_wall_time_wins_even_with_no_final_newline(gpuvet):
    run = run_command(gpuvet, """printf '{"metric": "wall_time", "value": 99, "unit": "h"}' >&$DATA_FD""")
    assert (run.metrics["wall_time"], run.figure("wall_time")["unit"]) == (99, "h")


def test_the_program_gets_a_seed_for_each_run_no_input_and_no_other_descriptor(gpuvet, tmp_path):
    line = "echo $GPUVET_SEED >> seeds; readlink /proc/self/fd/0 > input; exec ls /proc/self/fd > descriptors"
    run = run_command(gpuvet, line, "--run_count", 2)
    assert run.exit_code == 0, run.output
    assert len({int(seed) for seed in (tmp_path / "seeds").read_text().split()}) == 2
    assert (tmp_path / "input").read_text() == "/dev/null\n"
    # The last is the one through which ls reads the folder.
    assert (tmp_path / "descriptors").read_text().split() == ["0", "1", "2", "3", "4"]


def test_an_event_on_data_fd_is_not_taken_for_the_workers(gpuvet):
    run = run_command(gpuvet, send({"event": "mismatch", "message": "forged"}))
    assert (run.metrics["return_code"], run.messages("mismatch")) == (33, "")


@pytest.mark.parametrize(
    ("ending", "code", "cause"),
    [
        ("exit 7", 32, "exited with status 7"),
        ("kill -KILL $$", 32, "SIGKILL"),
        ("no-such-program", 32, "status 127"),
        (send("rubbish"), 33, "line 2"),
        (send({"metric": "return_code", "value": 0}), 33, "reserved"),
        ("head -c 3000000 /dev/zero >&$DATA_FD", 33, "line 2"),
        (send({"task": "train", "loss": float("nan")}), 3, "loss is NaN"),
        ("printf '{\"met' >&$DATA_FD; exit 1", 32, "exited with status 1"),
    ],
)
def test_a_failure_is_named_and_keeps_the_valid_records(gpuvet, ending, code, cause):
    run = run_command(gpuvet, f"{send(step(1.5))}; {ending}")
    assert (run.exit_code, run.metrics["return_code"], run.metrics["step_time"]) == (3, code, 1.5)
    assert cause in run.messages("problem")


def test_a_milabench_program_is_ended_at_its_stop_event(gpuvet, tmp_path):
    records = send(
        {"task": "train", "progress": [1, 2]},
        {"task": "train", "rate": 800, "units": "items/s"},
        {"task": "train", "rate": 900, "units": "items/s"},
        {"task": "train", "loss": 6.5},
        {"task": "main", "gpudata": {"0": {"load": 0.75}}},
        {"$event": "stop"},
    )
    run = run_command(gpuvet, f"trap '' TERM; echo $$ > pid; {records}; sleep 600")
    assert run.exit_code == 0, run.output
    assert (run.metrics["rate"], run.figure("rate")["unit"], run.metrics["loss"]) == (850, "items/s", 6.5)
    assert has_ended(tmp_path / "pid")


@pytest.mark.parametrize("launcher", ["", "setsid"])
def test_a_background_process_that_holds_data_fd_is_not_waited_for(gpuvet, tmp_path, launcher):
    run = run_command(gpuvet, f"{launcher} sleep 600 & echo $! > pid; {send(step(1))}")
    assert (run.exit_code, run.metrics["step_time"]) == (0, 1)
    assert "background" in run.messages("note")
    assert has_ended(tmp_path / "pid")


def test_a_flood_keeps_its_mean_in_few_samples(gpuvet):
    run = run_command(gpuvet, f"yes {shlex.quote(json.dumps(step(2)))} | head -n 50000 >&$DATA_FD")
    assert (run.exit_code, run.metrics["step_time"]) == (0, 2)
    assert len(run.figure("step_time")["samples"]) <= 10000


def test_records_from_before_a_timeout_are_kept(gpuvet, tmp_path):
    line = f"{send(step(4))}; sleep 600"
    job = {"enable": True, "timeout": 2, "modes": [{"name": "local"}], "parameters": {"command": line}}
    (tmp_path / "suite.yaml").write_text(json.dumps({"superbench": {"benchmarks": {"command": job}}}))
    done = gpuvet("run", "-c", "suite.yaml", "--output-dir", "run")
    run = read_outcome(tmp_path / "run", "command", done.returncode, done.stderr)
    assert (run.exit_code, run.metrics["return_code"], run.metrics["step_time"]) == (3, 124, 4)


def test_records_from_before_an_interrupt_are_kept(gpuvet, tmp_path):
    line = f"{send(step(4))}; echo $$ > starting; mv starting pid; sleep 600"
    process = gpuvet.start("benchmark", "run", "command", "--command", line, "--output-dir", "run")
    deadline = time.monotonic() + 30
    while not (tmp_path / "pid").exists():
        assert process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.02)
    process.send_signal(signal.SIGINT)
    _, errors = process.communicate(timeout=30)
    run = read_outcome(tmp_path / "run", "command", process.returncode, errors)
    assert (run.exit_code, run.metrics["step_time"]) == (130, 4)
    assert has_ended(tmp_path / "pid")


def test_the_command_is_required(gpuvet):
    done = gpuvet("benchmark", "run", "command")
    assert done.returncode == 2
    assert "needs the parameter 'command'" in done.stderr
