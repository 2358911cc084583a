"""The installed tree must work wherever it is copied, on a machine that has none of the build's packages."""

import json
import os
import re
import shutil
import subprocess

import pytest
from conftest import REPOSITORY, Gpuvet

# What every machine has, and NVIDIA's libraries and LibTorch, which are found at run time.
FROM_THE_MACHINE = re.compile(r"ld-linux|lib(c|m|mvec|dl|rt|pthread|stdc\+\+|gcc_s)\.so|libcu(da|blas)|libtorch|libc10")


@pytest.fixture(scope="module")
def tree(build_dir, tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    subprocess.run(["cmake", "--install", build_dir, "--prefix", folder / "first", "--strip"], check=True)
    return (folder / "first").rename(folder / "moved here")


@pytest.fixture(scope="module")
def files(tree):
    return [path for path in tree.rglob("*") if path.is_file() and not path.is_symlink()]


def test_the_moved_tree_runs_a_benchmark(tree, tmp_path):
    gpuvet = Gpuvet(tree / "bin" / "gpuvet", tmp_path)
    line = json.dumps({"metric": "answer", "value": 42, "unit": "ms"})
    done = gpuvet("benchmark", "run", "command", "--command", f"echo '{line}' >/dev/fd/$DATA_FD", "--output-dir", "out")
    assert done.returncode == 0, done.stderr
    summary = json.loads((tmp_path / "out" / "results-summary.jsonl").read_text())
    assert [value for name, value in summary.items() if "/answer" in name] == [42]


def test_it_has_the_workers_and_data_of_the_build_tree(tree, build_dir):
    for folder in ("bin", "libexec/gpuvet"):
        built = {path.name for path in (build_dir / folder).iterdir()} - {"library-folders.txt"}
        assert {path.name for path in (tree / folder).iterdir()} == built
    for folder in ("suites", "data"):
        assert sorted(os.listdir(tree / "share/gpuvet" / folder)) == sorted(os.listdir(REPOSITORY / folder))


def test_it_has_its_manual_page_completion_and_python_package(tree, tmp_path):
    assert (tree / "share/man/man1/gpuvet.1").read_text().startswith(".TH GPUVET 1")
    assert (tree / "share/gpuvet/python/gpuvet/py.typed").exists()
    for shell in ("bash", "zsh", "fish"):
        assert "__complete" in Gpuvet(tree / "bin" / "gpuvet", tmp_path)("completion", shell).stdout


def test_it_stays_under_50_mb(files):
    assert 0 < sum(path.stat().st_size for path in files) < 50e6


def test_every_small_library_resolves_inside_the_tree(tree, files):
    seen = set()
    for program in (path for path in files if os.access(path, os.X_OK) and tree / "lib" not in path.parents):
        # HIP's run-time is the machine's too, with all that it needs.
        if program.name == "gpuvet-hip":
            assert not list(tree.rglob("libamdhip64*"))
            continue
        listing = subprocess.run(["ldd", program], capture_output=True, text=True, check=True).stdout
        for name, place in re.findall(r"(\S+) => (.*)", listing):
            inside = place.startswith(str(tree))
            assert inside != bool(FROM_THE_MACHINE.search(name)), f"{program.name}: {name} => {place}"
            seen.add(name.split(".")[0])
    assert {"libhwloc", "libfyaml"} <= seen


def test_it_names_no_folder_of_the_build_machine(files, build_dir):
    toolkit = (build_dir / "libexec/gpuvet/library-folders.txt").read_text().splitlines()
    for path in files:
        content = path.read_bytes()
        for folder in (REPOSITORY, build_dir, *toolkit):
            assert f"{folder}/".encode() not in content, f"{path.name} names {folder}"
        if content.startswith(b"\x7fELF"):
            dynamic = subprocess.run(["readelf", "-d", path], capture_output=True, text=True, check=True).stdout
            for search_path in re.findall(r"\(R(?:UN)?PATH\).*\[(.*)\]", dynamic):
                assert all(entry.startswith("$ORIGIN") for entry in search_path.split(":")), path.name


@pytest.mark.skipif(not shutil.which("dpkg-query"), reason="the licences are taken from Debian's packages")
def test_it_has_our_licence_and_those_of_the_libraries_that_it_brings(tree):
    assert "Apache License" in (tree / "share/doc/gpuvet/LICENSE").read_text()
    packages = " ".join(path.parent.name for path in tree.glob("share/doc/gpuvet/licenses/*/copyright"))
    for library in ("hwloc", "fyaml", "fmt", "ssl", "xlsxwriter", "zlib", "cli11", "nlohmann"):
        assert library in packages


def test_it_holds_no_link_which_a_wheel_could_not(tree):
    assert [path for path in tree.rglob("*") if path.is_symlink()] == []


def test_it_holds_no_fake_and_no_test(files):
    assert [path for path in files if re.search(r"fake|libnvidia-ml|_test$", path.name)] == []
