"""Each command that writes, on a disk with no room, and then with more and more until it succeeds."""

import json
import re
import shutil

import pytest
from health import Node
from machines import Machine
from mig import Mig
from rule_files import rule, rules_text, summary_rule, write, write_results
from run_files import assert_complete, assert_undamaged, finished_jobs, is_planned, write_quick_suite
from small_disk import small_disk
from sweeping import Sweeper
from weighing import Scales


@pytest.fixture
def disk(gpuvet):
    with small_disk(gpuvet) as mounted:
        yield mounted


def assert_refused(done, disk, codes=(2, 3)):
    assert done.returncode in codes, done.stderr
    assert re.search("disk/out.*: No space left on device", done.stderr), done.stderr
    assert_undamaged(disk.path)
    assert list(disk.path.rglob("*.partial")) == []


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_run_keeps_what_had_finished_and_is_resumed_once_there_is_room(gpuvet, disk):
    out = disk.path / "out"
    start = ["run", "-c", write_quick_suite(gpuvet), "--output-dir", "disk/out"]
    kept_counts = set()
    for pages in range(100):
        disk.leave(pages)
        done = gpuvet(*start)
        if done.returncode == 0:
            break
        assert_refused(done, disk)
        if is_planned(out):
            assert "gpuvet run --resume disk/out" in done.stderr
            kept = finished_jobs(out)
            kept_counts.add(len(kept))
            disk.free()
            assert gpuvet("run", "--resume", "disk/out").returncode == 0
            assert_complete(out, kept)
        shutil.rmtree(out)
    # The page can be made again, so it is only warned of.
    assert "the report was not written" in done.stderr and "No space left" in done.stderr
    assert len(kept_counts) > 2


def test_an_event_that_does_not_fit_is_left_out_whole(gpuvet, disk):
    line = """for n in $(seq 400); do echo '{"metric": "m'$n'", "value": 1}'; done >"/dev/fd/$DATA_FD\""""
    disk.leave(12)
    done = gpuvet("benchmark", "run", "command", "--command", line, "--output-dir", "disk/out")
    assert_refused(done, disk)
    (events,) = disk.path.rglob("events.jsonl")
    assert '"figure"' in events.read_text()


RESULTS = ("-d", "results.jsonl")
DIAGNOSIS = ("result", "diagnosis", *RESULTS, "-r", "rules.yaml", "--output-all", "--output-file-format")
SUMMARY = ("result", "summary", *RESULTS, "-r", "summary.yaml", "--output-file-format")


@pytest.mark.parametrize(
    "command",
    [
        *((*DIAGNOSIS, form) for form in ("excel", "json", "jsonl", "md", "html")),
        *((*SUMMARY, form) for form in ("excel", "md", "html")),
        ("result", "generate-baseline", *RESULTS, "--summary-rule-file", "summary.yaml"),
        ("result", "outliers", "results.jsonl"),
        ("result", "report", "results.jsonl"),
    ],
    ids=lambda command: f"{command[1]}-{command[-1]}",
)
def test_an_earlier_file_stays_until_the_new_one_is_whole(gpuvet, disk, command):
    nodes = {f"n{node}": {f"copy/m{n}_bw": 100 + node / 100 for n in range(30)} for node in range(12)}
    write_results(gpuvet.folder, nodes)
    write(gpuvet.folder, "rules.yaml", rules_text({"slow": rule(["copy/.*"], "lambda x:x<1", "value")}))
    write(gpuvet.folder, "summary.yaml", rules_text({"all": summary_rule(["copy/.*"])}))
    command = (*command, "--output-dir", "disk/out")
    assert gpuvet(*command).returncode == 0
    earlier = contents(disk.path / "out")
    for pages in (0, 1, 2, 3, 4, 6, 9, 16, 100):
        disk.leave(pages)
        done = gpuvet(*command)
        if done.returncode == 0:
            break
        assert_refused(done, disk)
        assert contents(disk.path / "out") == earlier
    assert pages > 0 and done.returncode == 0
    assert_undamaged(disk.path)
    assert contents(disk.path / "out").keys() == earlier.keys()


@pytest.mark.parametrize("pages", [0, 3])
@pytest.mark.parametrize(
    "command",
    [
        ("check", "--budget", "5s", "--expect-gpus", "0"),
        ("exec", "-c", "quick.yaml"),
        ("node", "monitor", "--interval", "0.01", "--format", "jsonl"),
    ],
    ids=lambda command: command[0],
)
def test_a_measurement_that_cannot_be_kept_is_no_success(gpuvet, disk, command, pages):
    write_quick_suite(gpuvet)
    disk.leave(pages)
    assert_refused(gpuvet(*command, "--output-dir", "disk/out"), disk)


@pytest.mark.parametrize("command", [("node", "info"), ("deploy", "-l", "localhost")], ids="-".join)
def test_a_reading_that_cannot_be_kept_is_no_success(gpuvet, disk, command):
    disk.leave(0)
    done = gpuvet(*command, "--output-dir", "disk/out", "--json")
    assert_refused(done, disk)
    json.loads(done.stdout)


def test_a_full_disk_does_not_cost_the_verdict_of_health(gpuvet, disk, build_dir):
    node = Node(gpuvet, build_dir)
    disk.leave(0)
    done = node.run("--output-dir", "disk/out", "--json", GPUVET_STATE_DIR=disk.name / "state")
    assert_refused(done, disk, codes=[0])
    assert json.loads(done.stdout)["verdict"] == "pass"


def test_weights_are_given_though_they_cannot_be_cached(gpuvet, disk, build_dir):
    scales = Scales(gpuvet, build_dir, gpus=2)
    disk.leave(0)
    done = gpuvet("node", "weights", env=scales.environment(GPUVET_STATE_DIR=disk.name / "out"))
    assert_refused(done, disk, codes=[0])


def test_no_partition_is_made_unless_the_earlier_layout_can_be_saved(gpuvet, disk, build_dir):
    machine = Machine(gpuvet.folder / "machine", build_dir, gpus=1)
    mig = Mig(machine)
    disk.leave(0)
    env = machine.environment(GPUVET_STATE_DIR=disk.name / "out")
    assert_refused(gpuvet("partition", "create", "7g", "--yes", env=env), disk)
    assert mig.calls() == []


def test_a_sweep_that_cannot_be_kept_is_no_success(gpuvet, disk, build_dir):
    sweep = Sweeper(gpuvet, build_dir)
    command = ("partition", "sweep", "--model", "resnet50", "--slo", "p99=20ms", "--output-dir", "disk/out")
    disk.leave(4)
    assert_refused(gpuvet(*command, env=sweep.env()), disk)
