"""Reads a run folder, or a results-summary.jsonl."""

from __future__ import annotations

import contextlib
import json
import math
import os
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from ._program import InputError

FORMAT = 1


@dataclass(frozen=True)
class Finding:
    """As in verdict.json. A field that does not apply is None."""

    status: str
    code: str
    check: str | None = None
    node: str | None = None
    device: str | None = None
    serial: str | None = None
    peer: str | None = None
    value: float | None = None
    expected: float | None = None
    unit: str | None = None
    interval: list[float] | None = None
    limit: float | None = None
    message: str | None = None
    cause: str | None = None
    action: str | None = None
    detail: dict[str, Any] | None = None


@dataclass(frozen=True)
class Results:
    """True only if it `passed`, so that `if gpuvet.check():` cannot pass a bad machine."""

    verdict: str | None
    """pass, warn, fail or incomplete; None for results that were never judged."""
    findings: list[Finding] = field(repr=False)
    metrics: dict[str, dict[str, float]] = field(repr=False)
    """By node, and then by the names of results-summary.jsonl. What has no value is absent."""
    folder: Path | None = None
    exit_code: int | None = None
    """None for loaded results."""
    messages: str = field(default="", repr=False)
    """The program's progress and warnings."""
    strict: bool = field(default=False, repr=False)
    """Whether it is a check that was to take a warning for a failure."""

    @property
    def passed(self) -> bool:
        return (self.verdict == "pass" or (self.verdict == "warn" and not self.strict)) and not self.exit_code

    def __bool__(self) -> bool:
        return self.passed


def load(path: str | os.PathLike[str]) -> Results:
    """Reads a run folder or a results-summary.jsonl, of gpuvet or SuperBench. It runs nothing, and judges nothing."""
    place = place_of("the path", path)
    if not place.is_dir():
        if not (metrics := _read_summary(place)):
            raise InputError(f"{place} is empty")
        return Results(None, [], metrics)
    record, judged = _read_document(place / "run.json"), _read_document(place / "verdict.json")
    metrics = read_metrics(place)
    if record is None and judged is None and not metrics:
        raise InputError(f"{place} is not a run folder: it has no run.json, verdict.json or results-summary.jsonl")
    verdict, findings = (None, []) if judged is None else read_verdict(judged, str(place / "verdict.json"))
    # A run that was killed has no verdict, and one that is being resumed still has its old one.
    if record is not None and record.get("state") != "complete" and verdict != "fail":
        verdict = "incomplete"
    return Results(verdict, findings, metrics, place, strict=was_strict(place))


def place_of(name: str, path: str | os.PathLike[str]) -> Path:
    # Path would take it for the working folder.
    if not os.fspath(path):
        raise InputError(f"{name} is empty")
    return Path(path)


def was_strict(folder: Path) -> bool:
    options = (_read_document(folder / "run.json") or {}).get("options")
    return isinstance(options, dict) and options.get("strict") is True


def read_verdict(document: dict[str, Any], source: str) -> tuple[str, list[Finding]]:
    names = [one.name for one in fields(Finding)]
    try:
        findings = [Finding(**{name: one[name] for name in names if name in one}) for one in document["findings"]]
        return str(document["verdict"]), findings
    except (KeyError, TypeError):
        raise InputError(f"{source} is not a verdict with findings") from None


def read_metrics(folder: Path) -> dict[str, dict[str, float]]:
    if (folder / "results-summary.jsonl").exists():
        return _read_summary(folder / "results-summary.jsonl")
    # `gpuvet exec` writes only its node's.
    record, row = _read_document(folder / "run.json"), _read_document(folder / "results-summary.json")
    return {str(record.get("node")): _numbers_of(row)} if record and row else {}


def _read_text(file: Path) -> str:
    try:
        content = file.read_bytes()
        return content.decode(json.detect_encoding(content))
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from error
    except UnicodeError:
        raise InputError(f"{file} is not text in UTF-8 or UTF-16") from None


def _parse_object(text: str, source: str) -> dict[str, Any]:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source}: not valid JSON: {error}") from None
    if not isinstance(document, dict):
        raise InputError(f"{source}: not a JSON object")
    return document


def _read_document(file: Path) -> dict[str, Any] | None:
    if not os.path.lexists(file):
        return None
    document = _parse_object(_read_text(file), str(file))
    if document.get("format", FORMAT) != FORMAT:
        raise InputError(f"{file} has format {document['format']!r}, and this release reads {FORMAT}; upgrade gpuvet")
    return document


def _numbers_of(row: dict[str, Any]) -> dict[str, float]:
    numbers: dict[str, float] = {}
    for name, value in row.items():
        # A tool that has rewritten the file may have quoted its numbers.
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            if name != "node" and not isinstance(value, bool) and math.isfinite(float(value)):
                numbers[name] = float(value) if isinstance(value, str) else value
    return numbers


def _read_summary(file: Path) -> dict[str, dict[str, float]]:
    nodes: dict[str, dict[str, float]] = {}
    for number, line in enumerate(_read_text(file).replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1):
        # Files that were joined with cat have a byte order mark at each joint.
        if not (text := line.lstrip("\ufeff").strip()):
            continue
        row = _parse_object(text, f"{file}:{number}")
        if row.get("node") is None:
            raise InputError(f"{file}:{number}: the line names no node")
        if str(row["node"]) in nodes:
            raise InputError(f"{file}:{number}: node {row['node']} is there twice")
        nodes[str(row["node"])] = _numbers_of(row)
    return nodes
