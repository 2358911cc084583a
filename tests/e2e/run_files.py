"""A suite that takes milliseconds, and what must hold of its folder however the run was cut short."""

import json
import zipfile

import yaml

KEYS = ("command:a", "command:b")
RANKS = 2


def write_quick_suite(gpuvet):
    """Each job's figure is its process id, so a job that ran again is told from one that was kept."""
    program = gpuvet.folder / "job.sh"
    program.write_text("""echo working; echo '{"metric": "pid", "value": '$$'}' >"/dev/fd/$DATA_FD"\n""")
    modes = [{"name": "local", "proc_num": RANKS}]
    entry = {"enable": True, "modes": modes, "parameters": {"command": f". {program}"}}
    suite = gpuvet.folder / "quick.yaml"
    suite.write_text(json.dumps({"superbench": {"benchmarks": dict.fromkeys(KEYS, entry)}}))
    return suite


def rows_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def assert_undamaged(folder):
    for path in (path for path in folder.rglob("*") if path.is_file()):
        if path.suffix == ".json":
            json.loads(path.read_text())
        elif path.suffix == ".jsonl":
            rows_of(path)
        elif path.suffix == ".yaml":
            assert yaml.safe_load(path.read_text()), path
        elif path.suffix == ".html":
            assert path.read_text().rstrip().endswith(("</html>", "</table>")), path
        elif path.suffix == ".xlsx":
            with zipfile.ZipFile(path) as archive:
                assert archive.testzip() is None, path


def is_planned(out):
    return (out / "run.json").exists() and bool(json.loads((out / "run.json").read_text())["rounds"])


def finished_jobs(folder):
    """Their figures, by their names in the summary."""
    jobs = {}
    for path in folder.glob("nodes/*/benchmarks/*/rank*/events.jsonl"):
        events = rows_of(path)
        if events and events[-1]["event"] == "closed":
            assert events[-1]["ending"] == "exited", events[-1]
            name = f"{path.parents[1].name}/pid:{path.parent.name.removeprefix('rank')}"
            (jobs[name],) = (event["value"] for event in events if event.get("metric") == "pid")
    return jobs


def assert_complete(folder, kept):
    jobs = finished_jobs(folder)
    assert len(jobs) == len(KEYS) * RANKS
    (summary,) = rows_of(folder / "results-summary.jsonl")
    assert kept.items() <= jobs.items() <= summary.items()
    assert len(list(folder.glob("nodes/*/benchmarks/*/rank*/results.json"))) == len(jobs)
    assert json.loads((folder / "run.json").read_text())["state"] == "complete"
    assert json.loads((folder / "verdict.json").read_text())["verdict"] == "pass"
    assert (folder / "report.html").exists()
    assert list(folder.glob("nodes/**/*.partial")) == []
