"""What the packages hold, and what their programs ask of a machine."""

import hashlib
import json
import re
import subprocess
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]
GLIBC = re.compile(r"ld-linux|lib(c|m|mvec|dl|rt|pthread|util|resolv)\.so")
# The workers that link large libraries, which are found at run time.
LARGE = {"gpuvet-blas": "libcublas", "gpuvet-cublas": "libcublas", "gpuvet-torch": "libtorch|libc10"}


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def files_of(tree):
    return [path for path in tree.rglob("*") if path.is_file()]


def versions_needed(path):
    """Pairs such as ("libc.so.6", "GLIBC_2.17")."""
    for block in output_of("readelf", "--version-info", "--wide", path).split("File: ")[1:]:
        yield from ((block.split()[0], name) for name in re.findall(r"Name: (\S+)", block))


@pytest.fixture(scope="module")
def binaries(tarball):
    found = [path for path in files_of(tarball.tree) if path.read_bytes().startswith(b"\x7fELF")]
    assert {"gpuvet", "gpuvet-host", "gpuvet-cuda", "gpuvet-torch", "libhwloc.so.15"} <= {path.name for path in found}
    return found


def test_nothing_needs_a_glibc_after_2_28(binaries):
    for path in binaries:
        needed = [name for library, name in versions_needed(path) if GLIBC.match(library)]
        assert needed or path.name.startswith("lib"), path.name
        for name in needed:
            # One with no number, such as GLIBC_ABI_DT_RELR, is refused too.
            assert re.fullmatch(r"GLIBC_[\d.]+", name), f"{path.name} needs {name}"
            assert [int(part) for part in re.findall(r"\d+", name)] <= [2, 28], f"{path.name} needs {name}"


def test_the_cxx_run_time_comes_along_and_has_every_version_that_is_needed(tarball, binaries):
    needed = {pair for path in binaries for pair in versions_needed(path) if re.match("GLIBCXX|CXXABI|GCC", pair[1])}
    assert any(name.startswith("GLIBCXX") for _, name in needed)
    for library, name in needed:
        defined = output_of("readelf", "--version-info", "--wide", tarball.tree / "lib/gpuvet" / library)
        assert f"Name: {name}\n" in defined.partition("File: ")[0], f"{library} lacks {name}"


def test_every_other_library_comes_along_and_is_looked_for_only_in_the_tree(tarball, binaries):
    for path in binaries:
        dynamic = output_of("readelf", "--dynamic", path)
        for name in re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic):
            from_outside = GLIBC.match(name) or (path.name in LARGE and re.match(LARGE[path.name], name))
            assert (tarball.tree / "lib/gpuvet" / name).is_file() != bool(from_outside), f"{path.name} needs {name}"
        for search_path in re.findall(r"\(R(?:UN)?PATH\).*\[(.*)\]", dynamic):
            assert all(entry.startswith("$ORIGIN") for entry in search_path.split(":")), path.name


@pytest.mark.parametrize(
    ("version", "answer"), [(12000, "no CUDA-capable device"), (11080, "driver for CUDA 12 or later")]
)
def test_the_run_time_in_the_cuda_worker_takes_the_first_driver_of_cuda_12(tarball, tmp_path, version, answer):
    source = REPOSITORY / "tests/fakes/empty_driver.c"
    output_of("cc", "-shared", "-fPIC", f"-DVERSION={version}", source, "-o", tmp_path / "libcuda.so.1")
    request = {"protocol": 1, "benchmark": "kernel-launch", "parameters": {}, "seed": 1, "rank": 0, "proc_num": 1}
    events = subprocess.check_output(
        [tarball.tree / "libexec/gpuvet/gpuvet-cuda", "run"],
        input=json.dumps(request | {"wait_for_go": False}) + "\n",
        env={"LD_LIBRARY_PATH": tmp_path, "GPUVET_EVENT_FD": "1"},
        text=True,
    )
    assert answer in events


def test_check_needs_no_library_of_nvidias_but_the_driver(tarball):
    assert not json.loads((tarball.tree / "libexec/gpuvet/cuda.json").read_text()).get("libraries")


def test_it_stays_under_50_mb(installed):
    assert sum(path.stat().st_size for path in files_of(installed.tree)) < 50e6


def test_it_names_no_folder_of_the_build_machine(tarball):
    for path in files_of(tarball.tree):
        assert f"{REPOSITORY}/".encode() not in path.read_bytes(), path.name


def test_each_library_has_its_licence(tarball):
    documents = tarball.tree / "share/doc/gpuvet"
    assert (documents / "LICENSE").read_text() == (REPOSITORY / "LICENSE").read_text()
    packages = [folder.name for folder in (documents / "licenses").iterdir() if files_of(folder)]
    owners = {"absl": "abseil", "crypto": "openssl", "stdc": "gcc-runtime", "z": "zlib"}
    libraries = [re.match("lib([a-z]+)", path.name)[1] for path in (tarball.tree / "lib/gpuvet").iterdir()]
    compiled_in = ["cli11", "cudart", "httplib", "nlohmann", "xlsxwriter"]
    for name in libraries + compiled_in:
        assert any(owners.get(name, name) in package for package in packages), name


def test_the_packages_hold_the_same_files_and_programs(tarball, installed):
    for path in files_of(tarball.tree):
        twin = installed.tree / path.relative_to(tarball.tree)
        assert twin.read_bytes() == path.read_bytes(), twin
        assert twin.stat().st_mode & 0o007 == path.stat().st_mode & 0o007 in (0o4, 0o5), twin


def test_their_names_have_the_programs_version_and_their_sums_are_right(packages, tarball):
    version = re.search(r"\d+\.\d+\.\d+", output_of(tarball.command, "version"))[0]
    sums = dict(line.split()[::-1] for line in (packages / "SHA256SUMS").read_text().splitlines())
    assert len(sums) == 3
    for name, digest in sums.items():
        assert version in name
        assert hashlib.sha256((packages / name).read_bytes()).hexdigest() == digest
