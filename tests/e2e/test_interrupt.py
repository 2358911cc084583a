"""Signals, kills and --resume."""

import json
import os
import signal

import pytest
from acting import (
    entry,
    job_folder,
    read_json,
    remembered,
    run_suite,
    summary,
    survivors,
    told,
    traced,
    wait_until,
    write_suite,
)

STUBBORN = "hello tell figure deaf daemon hang-once end"


def start_hanging_run(gpuvet, script=STUBBORN, **options):
    suite = {"act:first": entry("hello trace=first figure end"), "act": entry(script), "act:last": entry()}
    process = gpuvet.start("run", *write_suite(gpuvet, suite), **options)
    wait_until(lambda: len(remembered(gpuvet)) == 2)
    wait_until(lambda: '"figure"' in (job_folder(gpuvet) / "events.jsonl").read_text())
    return process


def edit_record(gpuvet, **changes):
    (gpuvet.folder / "out/run.json").write_text(json.dumps(read_json(gpuvet, "run.json") | changes))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_keeps_partial_results_and_leaves_no_process(gpuvet, number):
    process = start_hanging_run(gpuvet, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL))
    os.killpg(process.pid, number)
    assert process.wait(30) == 128 + number
    assert survivors(gpuvet) == []
    assert read_json(gpuvet, "run.json")["state"] == "interrupted"
    assert read_json(gpuvet, "verdict.json")["verdict"] == "incomplete"
    merged = summary(gpuvet)
    assert [merged[f"{key}/return_code"] for key in ("act:first", "act", "act:last")] == [0, 130, 130]
    assert "--resume out" in process.stderr.read()


def test_under_nohup_a_hangup_is_ignored(gpuvet):
    process = start_hanging_run(gpuvet, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
    process.send_signal(signal.SIGHUP)
    process.terminate()
    assert process.wait(30) == 128 + signal.SIGTERM


@pytest.mark.parametrize("kill", [os.kill, os.killpg])
def test_sigkill_leaves_no_process(gpuvet, kill):
    process = start_hanging_run(gpuvet)
    kill(process.pid, signal.SIGKILL)
    wait_until(lambda: not survivors(gpuvet))
    assert read_json(gpuvet, "run.json")["state"] == "running"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_resume_runs_only_what_did_not_finish(gpuvet, number):
    process = start_hanging_run(gpuvet)
    process.send_signal(number)
    process.wait(30)
    with (job_folder(gpuvet) / "events.jsonl").open("a") as file:
        file.write('{"event": "fig')
    (gpuvet.folder / "suite.yaml").unlink()

    done = gpuvet("run", "--resume", "out")
    assert done.returncode == 0, done.stderr
    assert traced(gpuvet) == ["first0"]
    keys = ("act:first", "act", "act:last")
    assert summary(gpuvet) == {f"{key}/speed": 10 for key in keys} | {f"{key}/return_code": 0 for key in keys}
    record = read_json(gpuvet, "run.json")
    assert (record["state"], record["seed"]) == ("complete", told(gpuvet)["request"]["seed"])
    assert '"figure"' in (job_folder(gpuvet) / "attempt-1/events.jsonl").read_text()


def test_resume_does_not_hide_a_wrong_answer(gpuvet):
    process = start_hanging_run(gpuvet, "hello event=mismatch figure daemon hang-once end")
    process.terminate()
    process.wait(30)
    # The second attempt is to go well.
    path = gpuvet.folder / "out/run.json"
    path.write_text(path.read_text().replace("event=mismatch", "event=note"))
    assert gpuvet("run", "--resume", "out").returncode == 1


def test_resuming_a_whole_run_rebuilds_the_derived_files(gpuvet):
    run_suite(gpuvet, {"act": entry("hello trace=ran figure end"), "act:bad": entry("crash")})
    names = ("results.json", "results-summary.json", "results-summary.jsonl", "verdict.json")
    derived = {path: path.read_bytes() for name in names for path in gpuvet.folder.rglob(name)}
    assert len(derived) == 5
    for path in derived:
        path.unlink()
    assert gpuvet("run", "--resume", "out").returncode == 3
    assert {path: path.read_bytes() for path in derived} == derived
    assert traced(gpuvet) == ["ran0"]


def test_a_folder_in_use_is_refused(gpuvet):
    start_hanging_run(gpuvet)
    for arguments in (["--resume", "out"], ["suite.yaml", "--output-dir", "out"]):
        done = gpuvet("run", *arguments)
        assert (done.returncode, "in use" in done.stderr) == (2, True)
    assert len(survivors(gpuvet)) == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "format 2"),
        ({"node": "elsewhere"}, "measured on elsewhere"),
        ({"command": "check"}, "run gpuvet check again"),
        ({"rounds": 7}, "run.json"),
    ],
)
def test_a_folder_that_cannot_be_resumed_says_why(gpuvet, change, message):
    run_suite(gpuvet, {"act": entry()})
    edit_record(gpuvet, **change)
    done = gpuvet("run", "--resume", "out")
    assert done.returncode == 2
    assert message in done.stderr
