"""The decisions of scripts/, on staged machines and a miniature project. Nothing is installed or fetched."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from conftest import REPOSITORY

CLANG_TIDY = shutil.which("clang-tidy", path=REPOSITORY / ".deps/venv/bin")
TOOLS = ("awk", "bash", "dirname", "head", "readlink", "timeout")


@pytest.fixture
def checkout(tmp_path):
    shutil.copytree(REPOSITORY / "scripts", tmp_path / "checkout/scripts")
    for folder in ("src/workers/torch", "build/libexec/gpuvet"):
        (tmp_path / "checkout" / folder).mkdir(parents=True)
    (tmp_path / "checkout/src/workers/torch/catalogue.json").write_text("committed")
    return tmp_path / "checkout"


def write_program(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def stage_tools(folder, names):
    folder.mkdir()
    for name in names:
        (folder / name).symlink_to(shutil.which(name))
    return folder


def choose_toolkit(checkout, driver=None, toolkits=(), for_torch="", **env):
    machine = checkout.parent
    if driver:
        (machine / "proc/driver/nvidia").mkdir(parents=True)
        text = (
            f"NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  {driver}  Release Build\nGCC version: 12.2.0\n"
        )
        (machine / "proc/driver/nvidia/version").write_text(text)
    for version in toolkits:
        write_program(
            machine / f"usr/local/cuda-{version}/bin/nvcc", f"echo 'Cuda compilation tools, release {version}'"
        )
    env |= {"PATH": str(stage_tools(machine / "tools", TOOLS)), "GPUVET_SYSROOT": str(machine)}
    command = ["bash", "-euc", f"source scripts/lib/toolkit.sh; choose_toolkit {for_torch}"]
    return subprocess.run(command, cwd=checkout, env=env, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("driver", "toolkits", "choice", "message"),
    [
        ("580.65.06", ["13.0"], "cuda-13.0/bin/nvcc", ""),
        (None, ["13.0"], "cuda-13.0/bin/nvcc", ""),
        ("570.86.15", ["12.0", "12.8", "13.0"], "cuda-12.8/bin/nvcc", ""),
        ("580.65.06", [], "wheels", ""),
        ("590.44", ["11.8"], "wheels", ""),
        ("570.86.15", ["13.0"], "off", "driver 570 cannot run what CUDA 13.0 builds"),
        ("535.104.05", [], "off", "install CUDA 12.4 to 12.9"),
        ("470.82.01", ["12.8"], "off", "driver 470 is too old"),
        (None, [], "off", "without the GPU workers"),
    ],
)
def test_the_toolkit_is_one_that_the_driver_can_run(checkout, driver, toolkits, choice, message):
    done = choose_toolkit(checkout, driver, toolkits)
    assert done.stdout.strip().endswith(choice)
    assert message in done.stderr


@pytest.mark.parametrize(
    ("driver", "toolkits", "choice"),
    [
        (None, [], "wheels"),
        ("580.65.06", ["12.8"], "wheels"),
        ("580.65.06", ["12.8", "13.0"], "cuda-13.0/bin/nvcc"),
        ("570.86.15", ["12.8"], "cuda-12.8/bin/nvcc"),
    ],
)
def test_libtorch_gets_cuda_13_unless_that_would_cost_the_other_workers(checkout, driver, toolkits, choice):
    assert choose_toolkit(checkout, driver, toolkits, for_torch="true").stdout.strip().endswith(choice)


@pytest.mark.parametrize("choice", ["wheels", "off"])
def test_the_user_overrules_the_choice_of_toolkit(checkout, choice):
    assert choose_toolkit(checkout, "580.65.06", ["13.0"], GPUVET_CUDA=choice).stdout == f"{choice}\n"


def test_a_mistyped_choice_of_toolkit_is_refused(checkout):
    done = choose_toolkit(checkout, GPUVET_CUDA="weels")
    assert done.returncode == 3
    assert "auto, wheels, off" in done.stderr


def test_a_user_who_cannot_install_gets_the_list_and_exit_3(checkout):
    tools = stage_tools(checkout.parent / "tools", (*TOOLS, "flock", "mkdir"))
    done = subprocess.run([checkout / "scripts/run", "check"], env={"PATH": tools}, capture_output=True, check=False)
    assert (done.returncode, done.stdout) == (3, b"")
    assert b"apt-get install --no-install-recommends g++ cmake" in done.stderr


@pytest.mark.parametrize(("build_status", "status", "output"), [(0, 7, "a b|--json|input"), (1, 3, "")])
def test_run_passes_everything_through_unless_the_build_fails(checkout, tmp_path, build_status, status, output):
    write_program(checkout / "scripts/setup", "true")
    write_program(tmp_path / "tools/cmake", f"cat; echo '[1/1] Linking'; exit {build_status}")
    write_program(checkout / "build/bin/gpuvet", """printf '%s|' "$@"; cat; exit 7""")
    env = {"PATH": f"{tmp_path}/tools:{os.environ['PATH']}"}
    command = [checkout / "scripts/run", "a b", "--json"]
    done = subprocess.run(command, cwd="/", env=env, input="input", capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (status, output)


# Stand-ins for the installers and for CMake, which note their calls in the checkout.
INSTALLERS = """
missing_packages() { :; }
unpack_packages() { :; }
unpack_wheels() { :; }
python_tools() { echo "pip ${*:2}" >>"$root/calls"; mkdir -p "$1"/lib/python3/site-packages/torch{,-2.11.0.dist-info}; }
"""
CMAKE = """
[ "$1" = --build ] && { echo "build $4" >>"${2%/build*}/calls"; exit; }
[ "$4" = sanitized ] && exit
mkdir -p "$2/build/libexec/gpuvet" && cd "$2/build" && touch build.ninja
printf '%s\\n' "$@" | sed -n 's/^-D//p' >CMakeCache.txt
echo configure >>../calls
"""


@pytest.fixture
def calls_of(checkout, tmp_path):
    """Runs a script whose gpuvet asks for the torch worker when its argument is `model`."""
    with (checkout / "scripts/lib/packages.sh").open("a") as file:
        file.write(INSTALLERS)
    write_program(tmp_path / "tools/cmake", CMAKE)
    write_program(tmp_path / "tools/ctest", "true")
    write_program(tmp_path / "cuda/bin/nvcc", "echo 'release 13.0'")
    write_program(checkout / "build/bin/gpuvet", '[ "$1" != model ] || "$GPUVET_TORCH_BUILDER"')
    env = {"PATH": f"{tmp_path}/tools:{os.environ['PATH']}", "GPUVET_CUDA": tmp_path / "cuda"}

    def run(script, *arguments, **variables):
        (checkout / "calls").write_text("")
        subprocess.run([checkout / "scripts" / script, *arguments], env=env | variables, check=True)
        return (checkout / "calls").read_text().splitlines()

    return run


def test_libtorch_is_fetched_and_compiled_only_when_gpuvet_asks_for_it(checkout, calls_of):
    assert calls_of("run", "check") == ["configure", "build programs"]
    assert (checkout / "build/libexec/gpuvet/torch.json").read_text() == "committed"
    expected = ["build programs", "pip torch==2.11.0", "configure", "build programs", "build gpuvet-torch"]
    assert calls_of("run", "model") == expected
    assert calls_of("run", "check") == ["build programs"]
    assert "build gpuvet-torch" in calls_of("run", "model")


def test_the_onnx_worker_joins_the_build_only_when_gpuvet_asks_for_it(checkout, calls_of):
    write_program(checkout / "build/bin/gpuvet", '[ "$1" != ort ] || "$GPUVET_ONNX_BUILDER"')
    cache = checkout / "build/CMakeCache.txt"
    calls_of("run", "check")
    assert "GPUVET_ONNX:BOOL=OFF" in cache.read_text()
    assert calls_of("run", "ort") == ["build programs", "configure", "build programs"]
    assert calls_of("run", "check") == ["build programs"]
    assert "GPUVET_ONNX:BOOL=ON" in cache.read_text()


def test_without_cuda_13_libtorch_is_not_fetched(calls_of):
    assert calls_of("run", "model", GPUVET_CUDA="off") == ["configure", "build programs", "build programs"]


@pytest.mark.parametrize(
    ("arguments", "runs"),
    [
        ([], ["venv tests/e2e tests/gpu tests/packages", "torch tests/models"]),
        (["-k", "x", "./tests/models::y"], ["torch ./tests/models::y -k x"]),
        (["tests/e2e"], ["venv tests/e2e"]),
    ],
)
def test_each_test_runs_with_the_python_that_it_needs(checkout, calls_of, arguments, runs):
    for name, tests in (("venv", "e2e"), ("torch", "models")):
        write_program(checkout / ".deps" / name / "bin/python", f'shift 2; echo "pytest: {name} $*" >>calls')
        (checkout / "tests" / tests).mkdir(parents=True)
    calls = calls_of("test", *arguments)
    assert [call.removeprefix("pytest: ") for call in calls if call.startswith("pytest: ")] == runs


def test_a_fault_that_only_the_sanitizers_see_fails_the_tests(checkout, calls_of, tmp_path):
    for name in ("venv", "torch"):
        write_program(checkout / ".deps" / name / "bin/python", "true")
    calls_of("test")
    write_program(tmp_path / "tools/ctest", '[ "$2" != sanitized ]')
    with pytest.raises(subprocess.CalledProcessError, match="exit status 1"):
        calls_of("test")


APT_GET = """echo "$*" >>"$0.calls"
case "$*" in
  *--simulate*) printf 'Inst %s (2 Debian)\\n' 'libc6 [1]' libneeded server ;;
  download*) shift && for name; do touch "${name}_1.deb"; done ;;
esac"""


def test_servers_are_unpacked_once_with_what_they_lack_and_never_installed(checkout, tmp_path):
    write_program(tmp_path / "tools/apt-get", APT_GET)
    write_program(tmp_path / "tools/dpkg-deb", 'cp "$2" "$3"')
    script = "source scripts/lib/packages.sh; can_install() { false; }; unpack_packages tree server client"
    env = {"PATH": f"{tmp_path}/tools:{os.environ['PATH']}"}
    for _ in range(2):
        subprocess.run(["bash", "-euc", script], cwd=checkout, env=env, check=True)
    assert {path.stem for path in checkout.glob("tree/*.deb")} == {"client_1", "libneeded_1", "server_1"}
    calls = (tmp_path / "tools/apt-get.calls").read_text().splitlines()
    assert [call.split()[:2] for call in calls] == [["install", "--simulate"], ["download", "client"]]


@pytest.mark.skipif(not CLANG_TIDY, reason="there is no clang-tidy: run scripts/setup --lint")
def test_lint_reports_real_faults_and_not_clashes_between_private_names(tmp_path):
    texts = {
        "first.cpp": "namespace { int* helper() { return 0; } }",
        "second.cpp": "namespace { int* helper() { return 0; } }",
        "clean.cpp": "namespace { int* helper() { return nullptr; } }",
        "broken.cpp": "int broken() { return undeclared; }",
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text + "\n")
    commands = [{"file": str(tmp_path / name), "command": f"c++ -o CMakeFiles/one.dir/{name}.o"} for name in texts]
    (tmp_path / "compile_commands.json").write_text(json.dumps(commands))
    command = [sys.executable, REPOSITORY / "scripts/lib/tidy.py", CLANG_TIDY, tmp_path, *texts]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert {name for name in texts if f"{name}:1:" in done.stdout} == {"first.cpp", "second.cpp", "broken.cpp"}
    assert "3 findings in 4 files" in done.stdout
