"""disk-benchmark with the real fio. Raw devices are loop devices that the test makes over its own files."""

import contextlib
import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from acting import run_suite, summary, wait_until
from single_benchmark import run_benchmark
from wrapping import write_program

MIB = 1 << 20
JOBS = [f"{order}_{access}" for order in ("seq", "rand") for access in ("read", "write", "readwrite")]


def brief(*jobs):
    """Parameters with which only these jobs run, for a moment."""
    return {f"{job}_runtime": 0.05 * (job in jobs) for job in JOBS} | {f"{job}_ramp_time": 0 for job in jobs}


def words(parameters):
    return [f"--{name}={value}" for name, value in parameters.items()]


def run_disk(gpuvet, *jobs, env=None, **parameters):
    return run_benchmark(gpuvet, "disk-benchmark", *words(brief(*jobs) | parameters), env=env)


def run_scratch(gpuvet, *jobs, **parameters):
    (gpuvet.folder / "disk").mkdir(exist_ok=True)
    return run_disk(gpuvet, *jobs, **{"directory": "disk", "file_size": 2**-7, "checkpoint_size": 0} | parameters)


def fio_reports(gpuvet):
    (log,) = gpuvet.folder.glob("run/nodes/*/benchmarks/*/rank0/output.log")
    return [json.loads(part[part.index("\n{") :])["jobs"][0] for part in log.read_text().split("$ ") if "\n{" in part]


def target_of(outcome):
    """pytest's folder may be in memory."""
    return "scratch_buffered" if any("_buffered_" in name for name in outcome.metrics) else "scratch"


def test_the_figures_are_those_of_fios_json(gpuvet):
    outcome = run_scratch(gpuvet, "seq_read", "rand_readwrite", checkpoint_size=2**-5, verify="crc32c")
    assert outcome.exit_code == 0, outcome.output
    fill, sequential, mixed, verified, written, read = fio_reports(gpuvet)
    assert (fill["write"]["io_bytes"], verified["read"]["io_bytes"], read["read"]["io_bytes"]) == (
        8 * MIB,
        8 * MIB,
        32 * MIB,
    )
    assert 0.7 < mixed["read"]["total_ios"] / (mixed["read"]["total_ios"] + mixed["write"]["total_ios"]) < 0.9

    expected = {"seq_read_bs": 131072, "rand_readwrite_bs": 4096, "checkpoint_size": 2**-5, "verified_size": 2**-7}
    for report, direction in ((sequential, "read"), (mixed, "read"), (mixed, "write")):
        stem, figures = f"{report['jobname']}_{direction}", report[direction]
        expected |= {f"{stem}_iops": figures["iops"], f"{stem}_bw": figures["bw_bytes"] / 1e9}
        for share in (95.0, 99.0, 99.9):
            expected[f"{stem}_lat_ns_{share}"] = figures["lat_ns"]["percentile"][f"{share:f}"]
    for report, direction in ((written, "write"), (read, "read")):
        expected[f"checkpoint_{direction}_bw"] = report[direction]["bw_bytes"] / 1e9
        expected[f"checkpoint_{direction}_time"] = report[direction]["runtime"] / 1e3
    target = target_of(outcome)
    assert outcome.metrics == {"return_code": 0} | {f"{target}_{name}": value for name, value in expected.items()}
    assert not list((gpuvet.folder / "disk").iterdir())


def holders_of(folder):
    """The processes with a file of it open."""
    found = set()
    for link in Path("/proc").glob("[0-9]*/fd/0"):
        with contextlib.suppress(OSError):
            if str(link.readlink()).startswith(str(folder)):
                found.add(link.parts[2])
    return found


def test_a_kill_leaves_no_scratch_file(gpuvet):
    folder = gpuvet.folder / "my disk: 1"
    folder.mkdir()
    parameters = brief("seq_read") | {"seq_read_runtime": 60, "file_size": 2**-7, "directory": folder}
    process = gpuvet.start("benchmark", "run", "disk-benchmark", *words(parameters), "--output-dir", "run")
    wait_until(lambda: any("--name=seq_read" in log.read_text() for log in gpuvet.folder.rglob("output.log")))
    wait_until(lambda: holders_of(folder))
    process.kill()
    wait_until(lambda: not holders_of(folder))
    assert not list(folder.iterdir())


def test_memory_is_not_passed_off_as_a_disk(gpuvet):
    outcome = run_scratch(gpuvet, "seq_read", directory="/dev/shm")
    assert outcome.metrics["scratch_buffered_seq_read_read_iops"] > 0
    assert "is in memory" in outcome.messages("note")


@pytest.mark.parametrize(
    ("parameters", "code", "cause"),
    [
        ({"file_size": 1e6}, 1, "too little for a file of"),
        ({"directory": "nowhere"}, 1, "cannot make a scratch file in nowhere: No such file"),
        ({"bin_dir": "."}, 31, "no program fio"),
        ({"block_devices": "image"}, 1, "block_devices or directory, not both"),
    ],
)
def test_what_stands_in_the_way_is_named(gpuvet, parameters, code, cause):
    outcome = run_scratch(gpuvet, "seq_read", **parameters)
    assert (outcome.exit_code, outcome.metrics) == (3, {"return_code": code})
    assert cause in outcome.messages("problem")


def behind_fio(gpuvet, edit):
    write_program(gpuvet.folder / "bin", "fio", f"{shutil.which('fio')} \"$@\" | sed '{edit}'")
    return "bin"


@pytest.mark.parametrize("edit", ["s/lat_ns/lat_us/", "s/bw_bytes/bw_bits/", "s/99.900000/99.800000/", "$d"])
def test_changed_output_gives_no_figure(gpuvet, edit):
    outcome = run_scratch(gpuvet, "seq_read", bin_dir=behind_fio(gpuvet, edit))
    assert outcome.metrics == {"return_code": 33}


def test_data_that_comes_back_wrong_fails_the_host(gpuvet):
    fio = shutil.which("fio")
    script = f"""case "$*" in *--name=verify*) ;; *) exec {fio} "$@" ;; esac
{fio} "$@" --do_verify=0 >/dev/null
printf spoilt | dd of=/proc/self/fd/3 bs=1 seek=5000 conv=notrunc,fsync status=none
exec {fio} "$@" --verify_only"""
    write_program(gpuvet.folder / "bin", "fio", "exec 3<&0\n" + script)
    outcome = run_scratch(gpuvet, verify="md5", bin_dir="bin")
    assert outcome.exit_code == 1 and "gave back other data" in outcome.messages("mismatch")


@pytest.mark.needs_shared
def test_recorded_output_is_read(gpuvet, shared_dir):
    write_program(
        gpuvet.folder / "bin", "fio", f"echo note; cat '{shared_dir}/compat/superbench/logs/disk_performance.log'"
    )
    outcome = run_scratch(gpuvet, "rand_readwrite", bin_dir="bin")
    figures = {name.partition("rand_readwrite_")[2]: value for name, value in outcome.metrics.items()}
    assert (figures["bs"], figures["read_iops"], figures["write_lat_ns_99.9"]) == (4096, 85138.890741, 2605056)


def test_a_file_is_no_block_device(gpuvet):
    (gpuvet.folder / "image").write_text("mine")
    outcome = run_disk(gpuvet, "seq_write", block_devices="image", allow_raw_write=True)
    assert "not a block device" in outcome.messages("problem")
    assert (gpuvet.folder / "image").read_text() == "mine"


@pytest.fixture
def attach(gpuvet):
    """Gives a new loop device and the blank file behind it."""
    devices = []

    def attach_one():
        image = gpuvet.folder / f"image{len(devices)}"
        image.write_bytes(bytes(16 * MIB))
        command = ["/sbin/losetup", "--find", "--show", image]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            pytest.skip(f"no loop device can be made: {done.stderr}")
        devices.append(Path(done.stdout.strip()))
        return devices[-1], image

    yield attach_one
    for device in devices:
        subprocess.run(["/sbin/losetup", "--detach", device], check=True)


def refusal(gpuvet, device, image, env=None, **parameters):
    before = image.read_bytes()
    outcome = run_disk(gpuvet, "seq_write", block_devices=device, env=env, **{"allow_raw_write": True} | parameters)
    assert (outcome.exit_code, outcome.metrics) == (3, {"return_code": 1})
    assert image.read_bytes() == before
    return outcome.messages("problem")


@pytest.mark.parametrize(
    "writing",
    [
        {},
        {"rand_readwrite_runtime": 1},
        {"enable_seq_precond": True},
        {"rand_precond_time": 1},
        {"verify": "md5"},
        {"checkpoint_size": 0.01},
    ],
)
def test_every_kind_of_writing_needs_the_flag(gpuvet, attach, writing):
    parameters = writing | {"seq_write_runtime": 0} if writing else {}
    assert "set allow_raw_write" in refusal(gpuvet, *attach(), allow_raw_write=False, **parameters)


def test_a_blank_device_is_written_with_the_flag(gpuvet, attach):
    device, image = attach()
    parameters = {"allow_raw_write": True, "enable_seq_precond": True, "checkpoint_size": 2**-6}
    outcome = run_disk(gpuvet, block_devices=device, **parameters)
    assert outcome.exit_code == 0, outcome.output
    assert outcome.metrics[f"{device.name}_seq_precond_write_iops"] > 0
    assert outcome.metrics[f"{device.name}_checkpoint_read_bw"] > 0
    assert any(image.read_bytes()[-4096:])


def test_a_file_system_is_read_but_not_written(gpuvet, attach):
    device, image = attach()
    subprocess.run(["/sbin/mkfs.ext4", "-q", device], check=True)
    assert "as it holds ext4" in refusal(gpuvet, device, image)
    before = image.read_bytes()
    assert run_disk(gpuvet, "rand_read", block_devices=device).metrics[f"{device.name}_rand_read_read_iops"] > 0
    assert image.read_bytes() == before


def test_a_mounted_file_system_without_direct_io_is_measured_under_other_names(gpuvet, attach):
    device, _ = attach()
    subprocess.run(["/sbin/mkfs.ext4", "-q", device], check=True)
    (gpuvet.folder / "disk").mkdir()
    # With a journal of its data, ext4 takes O_DIRECT and uses the cache all the same.
    mounted = ["--mount", "sh", "-c", f'mount -o data=journal {device} disk && exec "$@"', "sh"]
    if subprocess.run(["unshare", *mounted, "true"], cwd=gpuvet.folder, check=False).returncode != 0:
        pytest.skip("nothing can be mounted here")
    if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) < (6, 1):
        pytest.skip("this kernel does not say which files have direct I/O")
    write_program(
        gpuvet.folder / "bin", "mounted", f'exec {shlex.join(["unshare", *mounted, str(gpuvet.program)])} "$@"'
    )
    gpuvet.program = gpuvet.folder / "bin/mounted"
    outcome = run_disk(gpuvet, "seq_read", directory="disk", checkpoint_size=0)
    assert outcome.metrics["scratch_buffered_seq_read_read_iops"] > 0
    assert "has no direct I/O" in outcome.messages("note") and "and not 4.000 GiB" in outcome.messages("note")


def test_a_partition_table_is_not_written(gpuvet, attach):
    device, image = attach()
    with device.open("r+b") as disk:
        disk.write(bytes(446) + bytes.fromhex("00000000 83000000 00080000 00100000") + bytes(48) + b"\x55\xaa")
        disk.flush()
        os.fsync(disk.fileno())
    assert "partition" in refusal(gpuvet, device, image)


def test_a_device_that_the_kernel_has_given_to_another_is_not_written(gpuvet, attach):
    device, image = attach()
    with os.fdopen(os.open(device, os.O_RDONLY | os.O_EXCL), "rb"):
        assert "it is in use" in refusal(gpuvet, device, image)


def test_a_device_that_cannot_be_examined_is_not_written(gpuvet, attach):
    write_program(gpuvet.folder / "bin", "blkid", "echo 'read error' >&2; exit 2")
    env = {"PATH": f"{gpuvet.folder / 'bin'}:{os.environ['PATH']}"}
    assert "blkid cannot tell" in refusal(gpuvet, *attach(), env=env)


@pytest.mark.parametrize(
    ("path", "text", "cause"),
    [
        ("proc/self/mountinfo", "30 2 259:0 / /data rw - xfs /dev/nvme0n1 rw", "it is mounted"),
        ("proc/self/mountinfo", "30 2 259:1 / /data rw - xfs /dev/nvme0n1p1 rw", "partition nvme0n1p1 is mounted"),
        ("proc/swaps", "Filename Type\n/dev/nvme0n1p1\tpartition", "partition nvme0n1p1 is swap space"),
        ("sys/block/nvme0n1/holders/md0", "", "it is held by md0"),
        ("sys/block/nvme0n1/nvme0n1p1/holders/dm-3", "", "partition nvme0n1p1 is held by dm-3"),
        ("proc/swaps", "", "it has partitions"),
    ],
)
def test_the_user_of_a_device_is_named(gpuvet, attach, path, text, cause):
    device, image = attach()
    root, number = gpuvet.folder / "sysroot", device.stat().st_rdev
    staged = {"dev": "259:0", "nvme0n1p1/dev": "259:1", "nvme0n1p1/partition": "1"}
    for name, content in (
        {f"sys/block/nvme0n1/{name}": value for name, value in staged.items()} | {path: text}
    ).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content + "\n")
    (root / "sys/dev/block").mkdir(parents=True)
    (root / f"sys/dev/block/{os.major(number)}:{os.minor(number)}").symlink_to("../../block/nvme0n1")
    assert cause in refusal(gpuvet, device, image, env={"GPUVET_SYSROOT": root})


def test_two_ranks_test_all_of_three_devices(gpuvet, attach):
    devices = [attach()[0] for _ in range(3)]
    parameters = brief("seq_read") | {"block_devices": list(map(str, devices))}
    entry = {"enable": True, "modes": [{"name": "local", "proc_num": 2}], "parameters": parameters}
    assert run_suite(gpuvet, {"disk-benchmark": entry}).returncode == 0
    rates = {name for name in summary(gpuvet) if "iops" in name}
    assert rates == {f"disk-benchmark/{device.name}_seq_read_read_iops" for device in devices}
