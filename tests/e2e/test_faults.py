"""A worker that misbehaves costs its own job and nothing else."""

import json
import resource
import subprocess

import pytest
from acting import entry, events, job_folder, remembered, run_suite, summary, survivors, write_suite


@pytest.mark.parametrize(
    ("script", "code", "cause"),
    [
        ("hello crash", 4, "SIGKILL (9); its last output: about to ?[2Jfall"),
        ("hello half crash", 4, "SIGKILL"),
        ("hello figure", 4, "without saying `end`"),
        ("exit=0", 4, "without writing any event"),
        ("hello figure end exit=7", 4, "exited with status 7"),
        ("hello end", 3, "without reporting any figure"),
        ("hello run=1 end", 3, "not asked for"),
        ("hello figure event=problem end", 4, "from the actor"),
        ("hello rubbish hang", 33, "not an event"),
        ("figure end", 33, "not `hello`"),
        ("hello=2 figure end", 33, "protocol 2"),
        ("hello figure end figure", 33, "after its `end`"),
        ("hello figure forge", 33, "only gpuvet may write"),
        ("hello long figure end", 33, "8 MiB"),
        ("hello flood", 33, "flood"),
    ],
)
def test_a_faulty_worker_costs_only_its_job(gpuvet, script, code, cause):
    done = run_suite(gpuvet, {"act:before": entry(), "act": entry(script), "act:after": entry()}, "--json")
    assert done.returncode == 3, done.stderr
    verdict = json.loads(done.stdout)
    assert verdict["verdict"] == "incomplete"
    errors = [finding for finding in verdict["findings"] if finding["status"] != "pass"]
    assert {finding["check"] for finding in errors} == {"act"}
    assert cause in errors[0]["cause"]
    merged = summary(gpuvet)
    assert (merged["act/return_code"], merged["act:before/speed"], merged["act:after/speed"]) == (code, 10, 10)
    assert "\x1b" not in done.stderr
    assert survivors(gpuvet) == []


def test_a_wrong_answer_fails_the_run(gpuvet):
    assert run_suite(gpuvet, {"act": entry("hello figure event=mismatch end")}).returncode == 1
    assert summary(gpuvet)["act/return_code"] == 3


@pytest.mark.parametrize("mode", [{}, {"prefix": "true; nice"}])
def test_a_hang_that_ignores_sigterm_ends_at_the_timeout_with_its_figures_kept(gpuvet, mode):
    hanging = entry("hello figure deaf daemon hang", timeout=2, mode=mode)
    assert run_suite(gpuvet, {"act": hanging, "act:after": entry()}).returncode == 3
    merged = summary(gpuvet)
    assert (merged["act/return_code"], merged["act/speed"], merged["act:after/return_code"]) == (124, 10, 0)
    assert (len(remembered(gpuvet)), survivors(gpuvet)) == (2, [])


def test_nothing_outlives_a_job_that_ends_well(gpuvet):
    assert run_suite(gpuvet, {"act": entry("hello daemon figure end")}).returncode == 0
    assert (len(remembered(gpuvet)), survivors(gpuvet)) == (1, [])


@pytest.mark.parametrize("fault", ["crash", "hang"])
def test_a_rank_that_never_gets_ready_leaves_a_gap_and_holds_no_other(gpuvet, fault):
    assert run_suite(gpuvet, {"act": entry(f"hello 1@{fault} ready figure end", ranks=3, timeout=3)}).returncode == 3
    merged = summary(gpuvet)
    assert {name: value for name, value in merged.items() if "speed" in name} == {"act/speed:0": 10, "act/speed:2": 12}
    assert [merged[f"act/return_code:{rank}"] == 0 for rank in range(3)] == [True, False, True]


def test_a_missing_prefix_program_is_named(gpuvet):
    done = run_suite(gpuvet, {"act": entry(mode={"prefix": "no-such-binder -N 0"})})
    assert done.returncode == 3
    assert "no-such-binder" in events(gpuvet)[-1]["message"]


def test_endless_output_is_cut_and_the_job_goes_on(gpuvet):
    assert run_suite(gpuvet, {"act": entry("hello chatter=20 figure end")}).returncode == 0
    log = (job_folder(gpuvet) / "output.log").read_text()
    assert len(log) < 17 << 20
    assert "dropped the output" in log[-100:]


def test_a_disk_that_takes_no_more_is_a_clear_error(gpuvet):
    process = gpuvet.start(
        "run",
        *write_suite(gpuvet, {"act": entry("hello chatter=2 hang")}),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20)),
        stdout=subprocess.DEVNULL,
    )
    _, errors = process.communicate(timeout=60)
    assert process.returncode == 3
    assert "cannot write" in errors
    assert "output.log" in errors
