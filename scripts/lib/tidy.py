"""Runs clang-tidy over the given sources, each target's files as one translation unit.

Most of clang-tidy's time goes to parsing the headers of the standard library, nlohmann/json, GoogleTest and LibTorch.
Read together, a folder costs little more than one of its files.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path

CONFIG = Path(__file__).resolve().parents[2] / ".clang-tidy"
FINDING_START = re.compile(r"^(?=(?:\S.*:\d+:\d+: )?(?:warning|error): )", re.MULTILINE)
# The flags that decide what the code means. The others are GCC's or nvcc's own.
MEANINGFUL_FLAG = re.compile(r"-(I|D|U|isystem|std=|m|fopenmp|pthread)")
# Clang includes these in all CUDA code. CUDA 13 dropped the first, and the second comes only with cuRAND.
ABSENT_CUDA_HEADERS = ("texture_fetch_functions.h", "curand_mtgp32_kernel.h")
# Clang 19 lacks CUDA's loads and stores with cache hints.
CUDA_PRELUDE = "".join(
    [f"template <class T> __device__ T __ld{hint}(const T*);\n" for hint in ("ca", "cg", "cs", "cv", "lu")]
    + [f"template <class T, class V> __device__ void __st{hint}(T*, V);\n" for hint in ("cg", "cs", "wb", "wt")]
)
PRIVATE_PART = re.compile(r"^namespace \{\n(.*?)^\}  // namespace$", re.MULTILINE | re.DOTALL)
# A type, a constant, or a function with its parameters, as clang-format lays them out.
PRIVATE_NAME = re.compile(
    r"^(?:struct|class|enum class) (\w+)|^(?:constexpr|const) [^(=;{]*?(\w+) ?[={]"
    r"|^\w[\w:<>,&* ]*[ &*](\w+\([^)]*\)) \{",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Unit:
    flags: tuple[str, ...]
    prelude: str
    files: tuple[Path, ...]


def clang_flags(command: str) -> tuple[str, ...]:
    words = shlex.split(re.sub(r" -isystem[ =]", " -isystem", command))
    flags = [word for word in words if MEANINGFUL_FLAG.match(word)]
    if "-x cu " in command:
        flags += cuda_flags([Path(flag.removeprefix("-isystem")) for flag in flags if flag.startswith("-isystem")])
    return tuple(flags)


def cuda_flags(include_folders: list[Path]) -> list[str]:
    """The host pass reads kernels too, except what is under __CUDA_ARCH__."""
    include = next(folder for folder in include_folders if (folder / "cuda_runtime.h").exists())
    toolkit = next(folder for folder in include.parents if (folder / "bin/nvcc").exists())
    return ["-xcuda", "--cuda-host-only", "-nocudalib", f"--cuda-path={toolkit}", f"-isystem{include / 'cccl'}"]


def prelude_for(command: str) -> str:
    if "-x cu " in command:
        return CUDA_PRELUDE
    # Given the same -include, Clang would try to load the header that GCC precompiled.
    words = shlex.split(command)
    return "".join(f'#include "{header}"\n' for flag, header in pairwise(words) if flag == "-include")


def without_clashes(files: list[Path]) -> list[tuple[Path, ...]]:
    """Keeps files apart that are seen to define the same private name, which spares lint() most of its second tries."""
    groups: list[tuple[list[Path], set[str]]] = []
    for file in files:
        private = "".join(PRIVATE_PART.findall(file.read_text()))
        names = {re.sub(r"\s+", " ", "".join(found)) for found in PRIVATE_NAME.findall(private)}
        group = next((group for group in groups if not group[1] & names), None)
        if group is None:
            groups.append(group := ([], set()))
        group[0].append(file)
        group[1].update(names)
    return [tuple(members) for members, _ in groups]


def compiled_by(source: Path) -> list[Path]:
    """The source itself, or those that CMake has batched in it."""
    if source.parent.name != "Unity":
        return [source.resolve()]
    return [Path(name).resolve() for name in re.findall(r'^#include "(.*)"$', source.read_text(), re.MULTILINE)]


def plan_units(build: Path, sources: set[Path]) -> list[Unit]:
    groups: dict[tuple[str, tuple[str, ...], str], list[Path]] = defaultdict(list)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        for file in (file for file in compiled_by(Path(entry["file"])) if file in sources):
            command = entry["command"]
            target = re.findall(r" -o \S*?CMakeFiles/([^/]+)\.dir/", command)[0]
            groups[target, clang_flags(command), prelude_for(command)].append(file)
    units = [
        Unit(flags, prelude, part) for (_, flags, prelude), files in groups.items() for part in without_clashes(files)
    ]
    return sorted(units, key=lambda unit: -len(unit.files))


def run_tidy(program: str, unit: Unit) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "unit.cpp")
        source.write_text(unit.prelude + "".join(f'#include "{file}"\n' for file in unit.files))
        for header in ABSENT_CUDA_HEADERS:
            Path(folder, header).touch()
        # The compiler's warnings are the build's job, and here one file's names would seem to shadow another's.
        command = [program, "--quiet", f"--config-file={CONFIG}", str(source), "--", *unit.flags, f"-idirafter{folder}"]
        done = subprocess.run([*command, "-w", "-ferror-limit=0"], capture_output=True, text=True, check=False)
    findings = [text for text in FINDING_START.split(done.stdout) if text.strip()]
    if done.returncode != 0 and not any(map(is_compile_error, findings)):
        findings.append(f"clang-tidy ended with status {done.returncode} on {unit.files[0].parent}:\n{done.stderr}")
    return findings


def is_compile_error(finding: str) -> bool:
    return "[clang-diagnostic-error]" in finding


def lint(program: str, unit: Unit) -> list[str]:
    """Files whose private names clash with an earlier file's do not compile here, and are read again without it.

    So are the others, since Clang instantiates no template after an error.
    """
    findings = run_tidy(program, unit)
    errors = [finding for finding in findings if is_compile_error(finding)]
    if not errors or len(unit.files) == 1:
        return findings

    clashing = tuple(file for file in unit.files[1:] if any(error.startswith(f"{file}:") for error in errors))
    if not all(error.startswith(tuple(f"{file}:" for file in clashing)) for error in errors):
        clashing = unit.files[len(unit.files) // 2 :]
    print(f"read apart, for {errors[0].splitlines()[0]}", file=sys.stderr)
    others = tuple(file for file in unit.files if file not in clashing)
    return lint(program, replace(unit, files=others)) + lint(program, replace(unit, files=clashing))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the clang-tidy to run")
    parser.add_argument("build", type=Path, help="the folder with compile_commands.json")
    parser.add_argument("sources", type=Path, nargs="+")
    arguments = parser.parse_args()

    sources = {source.resolve() for source in arguments.sources}
    units = plan_units(arguments.build, sources)
    covered = {file for unit in units for file in unit.files}
    for source in sorted(sources - covered):
        print(f"skipped, as it is not part of this build: {source}")

    # A header's finding comes from every unit that includes it.
    seen: set[str] = set()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for findings in pool.map(partial(lint, arguments.program), units):
            for finding in findings:
                headline = finding.partition("\n")[0]
                if headline not in seen:
                    seen.add(headline)
                    print(finding, end="", flush=True)
    print(f"{len(seen)} findings in {len(covered)} files")
    return 1 if seen else 0


if __name__ == "__main__":
    sys.exit(main())
