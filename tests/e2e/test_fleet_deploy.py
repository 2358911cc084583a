"""Copying gpuvet to hosts."""

import os
import shutil
import subprocess

from acting import wait_until
from reaching import Reached, running, suite_of


def copy_on(cluster, name):
    (copy,) = (cluster.home(name) / ".cache/gpuvet").iterdir()
    return copy


def inodes(copy):
    return {str(path.relative_to(copy)): path.stat().st_ino for path in copy.rglob("*") if path.is_file()}


def megabytes_sent(cluster, name):
    return int(cluster.sh(name, "cat /sys/class/net/eth0/statistics/rx_bytes")) / 1e6


def deploy(gpuvet, *arguments):
    done = gpuvet("deploy", *arguments)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_copy_is_sent_once_and_mended_when_it_is_damaged(gpuvet, start_cluster):
    cluster = start_cluster(1)
    deploy(gpuvet, "-l", "h001")
    copy, sent = copy_on(cluster, "h001"), megabytes_sent(cluster, "h001")
    before = inodes(copy)
    deploy(gpuvet, "-l", "h001")
    assert megabytes_sent(cluster, "h001") - sent < 0.2 and inodes(copy) == before

    # Only `deploy` reads the contents; any run misses a file that has gone.
    changed, lost = copy / "share/gpuvet/data/reference.json", copy / "libexec/gpuvet/gpuvet-host"
    content = changed.read_text()
    changed.write_text(content.replace("0", "1"))
    deploy(gpuvet, "-l", "h001")
    assert changed.read_text() == content and inodes(copy)["bin/gpuvet"] == before["bin/gpuvet"]
    lost.unlink()
    assert Reached(gpuvet, "-l", "h001").printed("h001") == "root"
    assert copy_on(cluster, "h001") == copy


def test_hosts_that_share_a_home_get_one_copy(gpuvet, start_cluster):
    cluster = start_cluster(5, shared_home=True)
    deploy(gpuvet, "-l", cluster.host_list)
    assert (copy_on(cluster, "h001") / "bin/gpuvet").exists()
    assert sum(megabytes_sent(cluster, name) > 1 for name in cluster.names) == 1


def test_what_keeps_a_copy_from_a_host_is_named_and_leaves_nothing(gpuvet, start_cluster, tmp_path):
    cluster = start_cluster(4)
    cluster.limit_disk("h001", 8)
    cluster.sh("h002", "mount -t tmpfs -o noexec strict ~")
    cluster.sh("h003", "mount -t tmpfs -o ro frozen ~")
    (tmp_path / "uname").write_text("#!/bin/sh\necho riscv64\n")
    (tmp_path / "uname").chmod(0o755)
    cluster.set_environment("h004", {"PATH": f"{tmp_path}:/usr/bin:/bin"})
    run = Reached(gpuvet, "-l", cluster.host_list)
    run.cause("h001", "disk-full")
    assert "Permission denied" in run.cause("h002", "deploy-failed")
    assert "Read-only file system" in run.cause("h003", "deploy-failed")
    assert "its processor is riscv64" in run.cause("h004", "deploy-failed")
    for name in cluster.names:
        assert cluster.sh(name, "find ~ -mindepth 3") == ""


def test_a_copy_that_is_broken_off_leaves_nothing(gpuvet, start_cluster):
    cluster = start_cluster(1)
    cluster.cap(20)
    process = gpuvet.start("deploy", "-l", "h001")
    wait_until(lambda: list(cluster.home("h001").glob(".cache/gpuvet/*/bin/gpuvet")))
    process.kill()
    cluster.await_quiet()
    assert os.listdir(cluster.home("h001") / ".cache/gpuvet") == []


def test_the_deploy_folder_is_text_and_anothers_copy_is_not_run(gpuvet, start_cluster):
    cluster = start_cluster(1)
    odd = '-it\'s "a" $(touch made) *'
    assert Reached(gpuvet, "-l", "h001", f"--deploy-dir={odd}").printed("h001") == "root"
    (copy,) = (cluster.home("h001") / odd).iterdir()
    assert not (cluster.home("h001") / "made").exists()
    os.chown(copy, 4003, 4003)
    assert "belongs to another user" in Reached(gpuvet, "-l", "h001", f"--deploy-dir=~/{odd}").cause(
        "h001", "deploy-failed"
    )


def test_old_copies_go_but_not_from_under_an_agent(gpuvet, start_cluster):
    cluster = start_cluster(1)
    gpuvet.start(*suite_of(gpuvet, "sleep 77"), "-l", "h001")
    wait_until(lambda: running(cluster, "h001", "sleep 77"))
    held = copy_on(cluster, "h001")
    held = held.rename(held.with_name("0" * len(held.name)))
    os.utime(held / ".gpuvet-copy", (1, 1))
    others = [held.with_name(str(age) * len(held.name)) for age in (1, 2, 3, 4)]
    for age, other in enumerate(others):
        other.mkdir()
        (other / ".gpuvet-copy").touch()
        os.utime(other / ".gpuvet-copy", (1e9 - age, 1e9 - age))
    deploy(gpuvet, "-l", "h001")
    assert [path.exists() for path in (held, *others)] == [True, True, True, False, False]


def test_an_installed_tree_brings_only_its_own_files_to_a_host_that_lacks_its_libraries(
    gpuvet, start_cluster, build_dir, tmp_path
):
    prefix = tmp_path / "usr local"
    subprocess.run(["cmake", "--install", build_dir, "--prefix", prefix], check=True, stdout=subprocess.DEVNULL)
    (prefix / "bin/stranger").write_text("not ours")
    gpuvet.program = prefix / "bin/gpuvet"
    cluster = start_cluster(1)
    hide = 'for file in /usr/lib/*/libfyaml.so.0 /usr/lib/*/libhwloc.so.15; do mount --bind /dev/null "$file"; done'
    cluster.sh("h001", hide)
    assert Reached(gpuvet, "-l", "h001").printed("h001") == "root"
    assert os.listdir(copy_on(cluster, "h001") / "bin") == ["gpuvet"]
    shutil.rmtree(prefix)


def test_amds_workers_are_missed_only_in_the_json_of_a_node_without_amd_gpus(gpuvet):
    text, document = (gpuvet("deploy", "-l", "localhost", *flag).stdout for flag in ([], ["--json"]))
    assert ("1 of 1 node ready" in text, "rocm" in text, "rocm" in document) == (True, False, True)
