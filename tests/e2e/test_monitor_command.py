"""`node monitor -- COMMAND`: the command must not notice it."""

import json
import os
import pty
import signal
import subprocess
import sys
import time

import pytest
from acting import wait_until
from machines import HANG
from monitoring import busy_machine, processes_in, rows_in

MONITOR = ["node", "monitor", "--output-dir", "out", "--"]
# One child in the command's group, and one that leaves the session and ignores SIGTERM.
FAMILY = "sleep 120 & (trap '' TERM; setsid sleep 120 &); touch started; wait"


def start_script(gpuvet, script):
    process = gpuvet.start(*MONITOR, "sh", "-c", script)
    wait_until((gpuvet.folder / "started").exists)
    return process


def test_words_streams_and_status_pass_through(gpuvet):
    script = 'printf "%s|" "$@"; cat; echo oops >&2; exit 7'
    process = gpuvet.start(*MONITOR, "sh", "-c", script, "sh", "a b", "--json", "--", "node", stdin=subprocess.PIPE)
    output, errors = process.communicate("input", timeout=30)
    assert (process.returncode, output) == (7, "a b|--json|--|node|input")
    assert errors.startswith("oops\n")
    assert rows_in(gpuvet.folder / "out/monitor.jsonl")


def test_other_descriptors_and_nohup_pass_through(gpuvet):
    script = "nohup \"$0\" node monitor -- sh -c 'kill -HUP $$; echo three >&3; echo four >&4' 3>three 4>four"
    subprocess.run(["sh", "-c", script, gpuvet.program], cwd=gpuvet.folder, check=True, timeout=60)
    assert [(gpuvet.folder / name).read_text() for name in ("three", "four")] == ["three\n", "four\n"]
    assert list(gpuvet.folder.glob("outputs/*/monitor.jsonl"))


def test_under_json_the_commands_output_goes_to_standard_error(gpuvet):
    done = gpuvet("--json", *MONITOR, "sh", "-c", "echo mine; kill -USR2 $$")
    assert json.loads(done.stdout)["exit_code"] == done.returncode == 128 + signal.SIGUSR2
    assert "mine" in done.stderr


def test_it_sums_up_the_energy_that_was_used_meanwhile(gpuvet, tmp_path, build_dir):
    machine = busy_machine(tmp_path, build_dir)
    machine.gpus[0]["energy_mj"] = 5_000_000
    process = gpuvet.start(*MONITOR, "cat", stdin=subprocess.PIPE, env=machine.environment())
    wait_until(lambda: any("gpu_energy:0" in row for row in rows_in(gpuvet.folder / "out/monitor.jsonl")))
    machine.gpus[0]["energy_mj"] += 1_234_000
    machine.save()
    assert "GPU 0: up to 20000 MiB, 600 W, 60 C; 1234 J in all" in process.communicate(timeout=30)[1]


@pytest.mark.parametrize("function", ["nvmlInit_v2", "nvmlDeviceGetTemperature"])
def test_a_driver_that_hangs_neither_holds_the_command_nor_changes_its_status(gpuvet, tmp_path, build_dir, function):
    machine = busy_machine(tmp_path, build_dir)
    machine.faults[function] = HANG
    done = gpuvet(*MONITOR, "echo", "ran", env=machine.environment())
    assert (done.returncode, done.stdout) == (0, "ran\n")
    assert "gives no answer" in done.stderr
    wait_until(lambda: not processes_in(gpuvet.folder))


def test_rows_that_cannot_be_written_do_not_end_the_command(gpuvet):
    done = gpuvet("node", "monitor", "--output-file", "/dev/full", "--", "sh", "-c", "sleep 0.3; echo ran")
    assert (done.returncode, done.stdout) == (0, "ran\n")
    assert "No space left" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1])
def test_a_signal_reaches_the_command_which_decides_the_status(gpuvet, number):
    process = start_script(gpuvet, f"trap 'exit 9' {number:d}; touch started; while :; do sleep 0.02; done")
    process.send_signal(number)
    assert process.wait(20) == 9


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_a_signal_leaves_no_survivor(gpuvet, number, status):
    process = start_script(gpuvet, FAMILY)
    process.send_signal(number)
    assert process.wait(20) == status
    wait_until(lambda: not processes_in(gpuvet.folder))


def test_a_command_that_ignores_a_request_to_stop_is_killed_at_a_later_one(gpuvet):
    process = start_script(gpuvet, f"trap '' TERM; {FAMILY}")
    wait_until(lambda: process.terminate() or time.sleep(0.3) or process.poll() is not None)
    assert process.returncode == 128 + signal.SIGKILL
    wait_until(lambda: not processes_in(gpuvet.folder))


def test_what_a_command_leaves_running_on_purpose_stays(gpuvet):
    done = gpuvet(*MONITOR, "sh", "-c", "sleep 60 >/dev/null 2>&1 & echo $!")
    wait_until(lambda: processes_in(gpuvet.folder) == [int(done.stdout)])
    os.kill(int(done.stdout), signal.SIGKILL)


def test_the_command_has_the_terminal_and_gets_each_ctrl_c_once(gpuvet):
    program = """
import signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
with open("/dev/tty") as terminal:
    open("started", "w").close()
    sender = signal.sigwaitinfo({signal.SIGINT}).si_pid
    open("interrupted", "w").close()
    status = int(terminal.readline())
sys.exit(1 if sender or signal.sigtimedwait({signal.SIGINT}, 0.3) else status)
"""
    keyboard, terminal = pty.openpty()
    command = ["setsid", "--ctty", gpuvet.program, *MONITOR, sys.executable, "-c", program]
    with subprocess.Popen(command, cwd=gpuvet.folder, stdin=terminal) as process:
        gpuvet.started.append(process)
        wait_until((gpuvet.folder / "started").exists)
        os.write(keyboard, b"\x03")
        wait_until((gpuvet.folder / "interrupted").exists)
        os.write(keyboard, b"42\n")
        assert process.wait(20) == 42
    os.close(keyboard)
    os.close(terminal)
