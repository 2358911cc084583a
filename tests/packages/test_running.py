"""Each package gives a verdict with the checkout out of reach, and on the oldest glibc."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]
NOBODY = 65534
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
# The host alone, so that the verdict is the same on a builder with a GPU.
CHECK = ["check", "--expect-gpus", "0", "--json"]
HIDE_CHECKOUT = 'mount -t tmpfs -o ro none "$1" && mount -t tmpfs -o ro none "$HOME" && shift && exec "$@"'
ENTER_ROOT = """
for folder in dev proc sys; do mount --rbind "/$folder" "$1/$folder" || exit; done
mount --bind -o ro "$2" "$1/lib64" && mount --bind -o ro "$3" "$1/opt" || exit
root=$1; shift 3; exec chroot "$root" "$@"
"""


@pytest.fixture
def scratch(place):
    folder = Path(tempfile.mkdtemp(dir=place))
    folder.chmod(0o1777)
    return folder


@pytest.fixture
def with_own_mounts(scratch):
    if os.geteuid() != 0 or subprocess.run(["unshare", "--mount", "true"], check=False).returncode != 0:
        pytest.skip("this needs root and mount namespaces")

    def run(script, *arguments):
        (scratch / "home").mkdir()
        env = {"PATH": "/usr/sbin:/usr/bin:/bin", "HOME": scratch / "home", "CUDA_VISIBLE_DEVICES": ""}
        if "setpriv" not in arguments:
            env["GPUVET_STATE_DIR"] = "state"  # Root's is not under its home.
        command = ["unshare", "--mount", "sh", "-c", script, "sh", *arguments]
        return subprocess.run(command, cwd=scratch, env=env, capture_output=True, text=True, timeout=120, check=False)

    return run


def assert_the_host_was_measured(done, outputs):
    assert done.returncode == 0, done.stdout + done.stderr
    findings = json.loads(done.stdout)["findings"]
    assert any(finding["check"].startswith("cpu-") and finding["status"] == "pass" for finding in findings), findings
    assert len(list(outputs.glob("*/report.html"))) == 1


@pytest.mark.parametrize("user", [[], AS_NOBODY], ids=["root", "nobody"])
def test_check_gives_a_verdict_without_the_checkout_and_with_a_read_only_home(
    installed, with_own_mounts, scratch, user
):
    done = with_own_mounts(HIDE_CHECKOUT, REPOSITORY, *user, installed.command, *CHECK)
    assert_the_host_was_measured(done, scratch / "outputs")


def test_check_gives_a_verdict_on_a_machine_that_has_only_glibc_2_28(tarball, with_own_mounts, scratch):
    (loader,) = REPOSITORY.glob(".deps/release/compilers/*/sysroot/lib64/ld-2.28.so")
    for folder in ("dev", "proc", "sys", "lib64", "opt", "tmp"):
        (scratch / folder).mkdir()
    (scratch / "lib").symlink_to("lib64")
    done = with_own_mounts(ENTER_ROOT, scratch, loader.parent, tarball.tree, "/opt/bin/gpuvet", *CHECK)
    assert_the_host_was_measured(done, scratch / "outputs")


def test_the_wheels_package_imports_without_the_checkout(wheel, scratch):
    program = "import gpuvet; print(gpuvet.__file__, callable(gpuvet.get_sys_cards))"
    output = subprocess.check_output([wheel.folder / "bin/python", "-I", "-c", program], cwd=scratch, text=True)
    assert output == f"{wheel.tree}/__init__.py True\n"


def test_the_wheels_command_passes_the_exit_code_on(wheel):
    assert subprocess.run([wheel.command, "no-such-command"], capture_output=True, check=False).returncode == 2


def test_the_wheels_command_ends_at_a_closed_pipe_as_the_program_does(wheel):
    def ending_of(command):
        reader, writer = os.pipe()
        os.close(reader)
        with os.fdopen(writer, "w") as closed:
            return subprocess.run([command, "--help"], stdout=closed, check=False).returncode

    assert ending_of(wheel.command) == ending_of(wheel.tree / "bin/gpuvet") in (0, -signal.SIGPIPE)


def test_the_wheel_finds_libtorch_and_nvidias_libraries_beside_it_and_their_workers_load(wheel, scratch):
    """The release's own copy of the extras stands in for 4 GB of downloads."""
    (extras,) = REPOSITORY.glob(".deps/torch/lib/*/site-packages")
    packages = scratch / "site-packages"
    shutil.copytree(wheel.tree, packages / "gpuvet")
    for name in ("torch", "nvidia"):
        (packages / name).symlink_to(extras / name)
    command = [packages / "gpuvet/bin/gpuvet", "benchmark", "run", "pytorch-lstm", "--no_gpu", "--precision", "float32"]
    command += ["--num_warmup", "1", "--num_steps", "2", "--batch_size", "1", "--seq_len", "4", "--num_layers", "1"]
    done = subprocess.run(
        [*command, "--output-dir", "out"], cwd=scratch, env={}, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "train_throughput" in (scratch / "out/results-summary.jsonl").read_text()
