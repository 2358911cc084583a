"""`gpuvet version`: which workers can load, and what the others lack."""

import json
import os
import shutil
import subprocess

import pytest
from machines import HANG, Machine
from simulation import copy_of_build


class Tree:
    """A copy of the build, in which a test can replace workers. It has no folder of libraries but `lib`."""

    def __init__(self, build_dir, folder):
        self.gpuvet = copy_of_build(build_dir, folder)
        self.workers = folder / "tree/libexec/gpuvet"
        self.fake_driver = build_dir / "tests/fakes/cuda/libcuda.so.1"
        self.lib = folder / "lib"
        self.lib.mkdir()
        for name in ("library-folders.txt", "torch.json"):
            (self.workers / name).unlink()

    def replace(self, worker, libraries=(), program="/bin/true"):
        for name in (f"{worker}.json", f"gpuvet-{worker}"):
            (self.workers / name).unlink(missing_ok=True)
        shutil.copy(program, self.workers / f"gpuvet-{worker}")
        catalogue = {"protocol": 1, "worker": worker, "executable": f"gpuvet-{worker}", "libraries": libraries}
        (self.workers / f"{worker}.json").write_text(json.dumps(catalogue | {"benchmarks": []}))

    def install_driver(self, release):
        shutil.copy(self.fake_driver, self.lib / f"libcuda.so.{release}")
        (self.lib / "libcuda.so.1").symlink_to(f"libcuda.so.{release}")

    def compile(self, source, *arguments):
        command = ["gcc", "-x", "c", "-", "-x", "none", *arguments]
        subprocess.run(command, input=source, text=True, cwd=self.lib, check=True)

    def __call__(self, worker, **variables):
        env = {"LD_LIBRARY_PATH": self.lib, "GPUVET_VENDOR": "nvidia", "PATH": "/nowhere", "VIRTUAL_ENV": None}
        done = self.gpuvet("version", "--json", env=env | variables)
        assert done.returncode == 0, done.stderr
        (found,) = (one for one in json.loads(done.stdout)["workers"] if one["name"] == worker)
        assert found["available"] == (found["reason"] is None)
        return found["reason"]


@pytest.fixture
def tree(build_dir, tmp_path):
    return Tree(build_dir, tmp_path)


def test_without_a_driver_the_gpu_workers_say_so(tree):
    if "libcuda.so.1" in subprocess.run(["/sbin/ldconfig", "-p"], capture_output=True, text=True, check=True).stdout:
        pytest.skip("this machine has the NVIDIA driver")
    tree.replace("cuda")
    assert "needs the NVIDIA driver's libcuda.so.1, which was not found; install driver 5" in tree("cuda")
    assert tree("host") is None


@pytest.mark.parametrize(
    ("cuda", "driver", "reason"),
    [
        (13, "580.65.06", None),
        (12, "550.54.15", None),
        (13, "550.54.15", "needs driver 580 or later, and this one is 550"),
    ],
)
def test_the_driver_must_be_new_enough_for_the_workers_cuda(tree, cuda, driver, reason):
    for worker in ("blas", "cublas", "dnn"):
        tree.replace(worker, [f"libcublasLt.so.{cuda}"])
    shutil.copy(tree.fake_driver, tree.lib / f"libcublasLt.so.{cuda}")
    tree.install_driver(driver)
    found = tree("blas")
    assert reason in found if reason else found is None


def test_a_missing_library_of_nvidias_comes_with_its_package(tree):
    tree.replace("blas", ["libcublasLt.so.14", "libcudnn.so.99"])
    assert "`pip install 'nvidia-cublas==14.*' nvidia-cudnn-cu14`" in tree("blas")


def test_a_damaged_library_is_found_out(tree):
    tree.replace("host", ["libdamaged.so.1"])
    (tree.lib / "libdamaged.so.1").write_text("half a download")
    assert tree("host") == "the host worker cannot load: libdamaged.so.1 is unusable (file too short); install it again"


def test_a_library_that_the_catalogue_does_not_list_is_missed_too_and_none_of_its_code_runs(tree):
    def build_library(version):
        (tree.lib / "versions").write_text(f"{version} {{ global: *; }};")
        source = '#include <fcntl.h>\n__attribute__((constructor)) int used() { return creat("ran", 0600); }'
        tree.compile(source, "-shared", "-fPIC", "-o", "libused.so", "-Wl,--version-script=versions")

    build_library("USED_2")
    tree.compile("int used(); int main() { return used(); }", "-L.", "-lused", "-o", "worker")
    tree.replace("host", program=tree.lib / "worker")
    assert (tree("host"), (tree.gpuvet.folder / "ran").exists()) == (None, False)
    build_library("USED_1")
    assert "libused.so: version `USED_2' not found" in tree("host")
    (tree.lib / "libused.so").unlink()
    assert "the host worker needs libused.so, which was not found; install" in tree("host")


def test_a_library_on_a_stalled_file_system_costs_only_its_worker(tree):
    tree.compile("int used;", "-shared", "-o", "libused.so")
    tree.compile("int main() {}", "-L.", "-Wl,--no-as-needed", "-lused", "-o", "worker")
    tree.replace("host", program=tree.lib / "worker")
    (tree.lib / "libused.so").unlink()
    os.mkfifo(tree.lib / "libused.so")
    lines = tree.gpuvet("version", env={"LD_LIBRARY_PATH": tree.lib}).stdout.splitlines()
    assert "worker net: available" in lines
    assert any(line.startswith("worker host: cannot run") and "no answer in time" in line for line in lines)


def test_a_driver_that_hangs_is_never_called(gpuvet, build_dir):
    machine = Machine(gpuvet.folder / "machine", build_dir, gpus=1)
    machine.faults |= dict.fromkeys(("cuInit", "cuDriverGetVersion", "nvmlInit_v2", "nvmlInitWithFlags"), HANG)
    lines = gpuvet("version", env=machine.environment(), timeout=20).stdout.splitlines()
    assert "worker host: available" in lines
    if (build_dir / "libexec/gpuvet/gpuvet-cuda").exists():
        assert "worker cuda: available" in lines


def test_a_missing_wrapped_program_is_a_note(gpuvet):
    env = {"PATH": "/nowhere", "GPUVET_SYSROOT": gpuvet.folder, "SB_MICRO_PATH": None}
    workers = {one["name"]: one for one in json.loads(gpuvet("version", "--json", env=env).stdout)["workers"]}
    assert workers["tools"]["available"]
    assert "tensorrt-inference: trtexec is not installed" in workers["tools"]["notes"]
