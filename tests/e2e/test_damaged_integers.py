"""A whole number in one of gpuvet's own files that does not fit is named, and is never wrapped or cut off."""

import json
import shutil
from pathlib import Path

import pytest

FORMAT_1 = Path(__file__).parent / "released" / "format-1"
# The first of each wraps to a small number that would be taken for sound.
NO_INT = (2**32 + 1, 1e300, 0.5)
NO_COUNT = (*NO_INT, -1)
NO_SIZE = (-1, 1e300, 0.5)

FIELDS = [
    ("check", "run.json", "seed", NO_SIZE),
    ("check", "run.json", "rank", NO_COUNT),
    ("check", "run.json", "proc_num", (*NO_COUNT, 0)),
    ("check", "run.json", "run_count", (*NO_COUNT, 2**31 - 1)),
    ("check", "run.json", "expect_gpus", NO_COUNT),
    ("check", "inventory.json", "sm_count", NO_INT),
    ("check", "inventory.json", "generation", (*NO_INT, 2**31 - 1)),
    ("check", "inventory.json", "memory_bytes", NO_SIZE),
    ("check", "inventory.json", "usable_cpus", NO_INT),
    ("check", "health.json", "gpu", NO_INT),
    ("fleet", "node.json", "world_rank", NO_COUNT),
    ("sweep", "run.json", "sm_count", NO_INT),
]


def planted(document, key, value):
    """Sets the first field of that name, and tells whether there was one."""
    if isinstance(document, dict) and key in document:
        document[key] = value
        return True
    inner = document.values() if isinstance(document, dict) else document if isinstance(document, list) else ()
    return any(planted(one, key, value) for one in inner)


@pytest.mark.parametrize(("run", "name", "key", "values"), FIELDS, ids=[f"{one[1]} {one[2]}" for one in FIELDS])
def test_a_number_that_does_not_fit_is_named(gpuvet, run, name, key, values):
    folder = Path(shutil.copytree(FORMAT_1 / run, gpuvet.folder / run))
    file = min(folder.rglob(name))
    document = json.loads(file.read_text())
    for value in values:
        assert planted(document, key, value)
        file.write_text(json.dumps(document))
        done = gpuvet("result", "report", folder, "--output-file", "page.html", "--json")
        assert done.returncode in (2, 3), (value, done.stdout)
        assert f"'{key}' must be a whole number from" in done.stdout, value


def resumed(gpuvet, folder):
    """With no ssh to be found, so that no host is tried whatever goes wrong."""
    return gpuvet("run", "--resume", folder, env={"PATH": gpuvet.folder})


def test_a_run_whose_steps_name_no_whole_number_is_not_resumed(gpuvet):
    folder = Path(shutil.copytree(FORMAT_1 / "fleet", gpuvet.folder / "fleet"))
    record = json.loads((folder / "run.json").read_text())
    (folder / "run.json").write_text(json.dumps(record | {"steps": [{"key": "command", "groups": [[0, 1.5]]}]}))
    done = resumed(gpuvet, folder)
    assert (done.returncode, "'groups' must be a whole number" in done.stderr) == (2, True), done.stderr


def test_a_run_whose_port_would_wrap_is_not_resumed(gpuvet):
    folder = Path(shutil.copytree(FORMAT_1 / "fleet", gpuvet.folder / "fleet"))
    record = json.loads((folder / "run.json").read_text())
    assert planted(record["options"]["reach"], "port", 2**32 + 22)
    (folder / "run.json").write_text(json.dumps(record | {"state": "interrupted"}))
    done = resumed(gpuvet, folder)
    assert (done.returncode, "'port' must be a whole number" in done.stderr) == (2, True), done.stderr
