"""The #include lines of src/ follow the layering of docs/architecture.md."""

import graphlib
import re
from collections import defaultdict
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SOURCES = ROOT / "src"


def folder_of(file):
    """That of its CMake target. A worker's benchmarks stand above the rest of the worker."""
    folders = (SOURCES / file).parents
    return next(one for one in folders if one.name == "benchmarks" or (one / "CMakeLists.txt").exists())


@pytest.fixture(scope="module")
def includes():
    """Each source with each header of ours that it includes, both from src/."""
    files = (file for file in SOURCES.rglob("*") if file.suffix in (".cpp", ".hpp", ".cu", ".cuh"))
    pattern = re.compile(r'^#include "(.+)"', re.MULTILINE)
    return [(file.relative_to(SOURCES), Path(name)) for file in files for name in pattern.findall(file.read_text())]


def test_a_folder_uses_only_those_above_it_in_the_table(includes):
    table = (ROOT / "docs/architecture.md").read_text().split("| Folder | Holds |")[1].split("\n\n")[0]
    order = re.findall(r"^\| `(\w+)` \|", table, re.MULTILINE)
    assert sorted(order) == sorted(folder.name for folder in SOURCES.iterdir() if folder.is_dir())
    assert [(file, used) for file, used in includes if order.index(used.parts[0]) > order.index(file.parts[0])] == []


def test_no_two_targets_use_each_other(includes):
    uses = defaultdict(set)
    for file, used in includes:
        uses[folder_of(file)] |= {folder_of(used)} - {folder_of(file)}
    assert next(graphlib.TopologicalSorter(uses).static_order()).is_relative_to(SOURCES)


@pytest.mark.parametrize(
    ("folder", "allowed"),
    [
        ("workers", {"base", "protocol", "machine", "network"}),
        ("judge", {"base", "protocol", "machine", "network", "results", "suite"}),
        ("report", {"base", "protocol", "machine", "network", "results", "judge"}),
    ],
)
def test_measuring_and_judging_meet_only_in_the_run_folder(includes, folder, allowed):
    assert {used.parts[0] for file, used in includes if file.parts[0] == folder} <= allowed | {folder}
