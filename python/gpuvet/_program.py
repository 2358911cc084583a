"""Finds the gpuvet program, and calls it."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

BAD_INPUT = 2


class Error(Exception):
    """There is no result. `exit_code` is the program's, or None if it did not run."""

    def __init__(self, message: str, exit_code: int | None = None) -> None:
        super().__init__(message)
        self.exit_code = exit_code


class InputError(Error, ValueError):
    """A bad argument or file; nothing was run."""


class Answer(NamedTuple):
    document: dict[str, Any]
    exit_code: int
    messages: str


def find_program() -> str:
    if named := os.environ.get("GPUVET_PROGRAM"):
        return named
    package = Path(__file__).resolve().parent
    # A wheel holds the tree, and any other tree holds this package in share/gpuvet/python.
    for root in (package, *(above for above in package.parents if above / "share/gpuvet/python" == package.parent)):
        if (root / "bin/gpuvet").is_file():
            return str(root / "bin/gpuvet")
    if found := shutil.which("gpuvet"):
        return found
    raise Error("the gpuvet program was not found; put it on PATH, or name it in GPUVET_PROGRAM")


def call(arguments: Sequence[str]) -> Answer:
    program = find_program()
    try:
        process = subprocess.Popen(
            [program, "--json", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        )
    except OSError as error:
        raise Error(f"cannot start {program}: {error.strerror}") from error
    with process:
        try:
            output, messages = process.communicate()
        except BaseException:
            # Not SIGKILL: gpuvet stops its jobs and writes the results so far, which takes it seconds at most.
            process.terminate()
            process.communicate()
            raise

    code = process.returncode if process.returncode >= 0 else 128 - process.returncode
    try:
        document = json.loads(output)
    except ValueError:
        document = None
    if not isinstance(document, dict):
        raise Error(f"gpuvet exited with {code} and no JSON document: {(messages or output).strip()[-1000:]}", code)
    if "error" in document:
        raise (InputError if code == BAD_INPUT else Error)(document["error"], code)
    return Answer(document, code, messages)
