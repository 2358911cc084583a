"""The commands, as functions."""

from __future__ import annotations

import os
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ._program import Error, InputError, call
from ._results import Results, place_of, read_metrics, read_verdict, was_strict

if TYPE_CHECKING:
    PathText = str | os.PathLike[str]
    Value = bool | int | float | PathText


def check(
    *,
    budget: float | str | None = None,
    expect_gpus: int | None = None,
    strict: bool = False,
    hosts: str | Sequence[str] | None = None,
    output_dir: PathText | None = None,
    options: Sequence[str] = (),
) -> Results:
    """`gpuvet check`. A bad machine is a result, and not an exception. A `budget` that is a number is in seconds."""
    time = budget if budget is None or isinstance(budget, str) else f"{budget}s"
    words = [*_option("budget", time), *_option("expect-gpus", expect_gpus), *(["--strict"] if strict else [])]
    return _run(["check", *words, *_hosts(hosts)], output_dir, options)


def run_benchmark(
    name: str,
    parameters: Mapping[str, Value | Sequence[Value] | None] | None = None,
    *,
    output_dir: PathText | None = None,
    options: Sequence[str] = (),
) -> Results:
    """`gpuvet benchmark run`. A parameter that is None keeps its default."""
    words: list[str] = []
    for key, value in (parameters or {}).items():
        if isinstance(value, str) or not isinstance(value, Sequence):
            words += _option(key, value)
        else:
            words += [f"--{key}", *map(_word, value)]
    return _run(["benchmark", "run", name, *words], output_dir, options)


def run_suite(
    suite: PathText = "default",
    overrides: Sequence[str] = (),
    *,
    hosts: str | Sequence[str] | None = None,
    output_dir: PathText | None = None,
    options: Sequence[str] = (),
) -> Results:
    """`gpuvet run`, of a built-in suite or a file. Each override is `key=value`."""
    is_name = isinstance(suite, str) and not suite.startswith("-")
    words = [os.fspath(suite)] if is_name else _option("config-file", suite)
    for override in _words("overrides", overrides):
        words += _option("config-override", override)
    return _run(["run", *words, *_hosts(hosts)], output_dir, options)


def get_sys_cards(
    *, work: str | None = None, scores: PathText | None = None
) -> tuple[list[float], list[tuple[str, float]]]:
    """As gpurelperf's: each GPU's speed beside the slowest, and the same with its name, both in CUDA's order.

    `work` and `scores` are `--for` and `--scores` of `gpuvet node weights`.
    """
    document, code, _ = call(["node", "weights", *_option("for", work), *_option("scores", scores)])
    # The lists have no room for a GPU with no weight, and leaving it out would shift the ratios to other GPUs.
    if code != 0 or any(device["ratio"] is None for device in document["devices"]):
        problems = [finding["message"] for finding in document["findings"] if finding["status"] in ("fail", "error")]
        raise Error(f"not every GPU has a weight. {' '.join(problems)}", code)
    for finding in document["findings"]:
        if finding["status"] == "warn":
            warnings.warn(finding["message"], RuntimeWarning, stacklevel=2)
    cards = [(str(device["name"]), round(float(device["ratio"]), 2)) for device in document["devices"]]
    return [ratio for _, ratio in cards], cards


def _word(value: Value) -> str:
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def _words(name: str, words: Sequence[str]) -> Sequence[str]:
    if isinstance(words, str):
        raise InputError(f"{name} takes a list of words, and not one text")
    return words


def _option(name: str, value: Value | None) -> list[str]:
    if value is None:
        return []
    # After an equals sign a value may start with a dash, but may not be empty.
    return [f"--{name}={_word(value)}"] if _word(value) else [f"--{name}", ""]


def _hosts(hosts: str | Sequence[str] | None) -> list[str]:
    return _option("host-list", hosts if hosts is None or isinstance(hosts, str) else ",".join(hosts))


def _run(words: list[str], output_dir: PathText | None, options: Sequence[str]) -> Results:
    def run_into(folder: Path, *, is_kept: bool) -> Results:
        document, code, messages = call([*words, *_option("output-dir", folder), *_words("options", options)])
        verdict, findings = read_verdict(document, "what gpuvet printed with these options")
        kept = folder if is_kept else None
        return Results(verdict, findings, read_metrics(folder), kept, code, messages, was_strict(folder))

    if output_dir is not None:
        return run_into(place_of("output_dir", output_dir).absolute(), is_kept=True)
    with tempfile.TemporaryDirectory(prefix="gpuvet-") as folder:
        return run_into(Path(folder), is_kept=False)
