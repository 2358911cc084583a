"""What the tests of the monitor share: a staged machine that is busy, and readers of what the monitor gives."""

import contextlib
import json
import re
import threading
import time
import urllib.request
from pathlib import Path

from machines import MIB, Machine

GPM_ENGINE, GPM_TENSOR, GPM_DRAM, GPM_PCIE_RECEIVE = "1", "5", "10", "21"
PORT = "sys/class/infiniband/mlx5_0/ports/1/counters"
# A proxy in the environment must not see the tests' requests.
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def counters(seconds):
    """Three of four CPUs busy; eth0 takes 100 MiB/s and gives 10; the InfiniBand port takes 400 and gives 40."""
    ticks = int(seconds * 100)
    eth0 = f"{int(seconds * 100 * MIB):20} 0 0 0 0 0 0 0 {int(seconds * 10 * MIB):20} 0 0 0 0 0 0 0"
    return {
        "proc/stat": f"cpu {2 * ticks:12} 0 {ticks:12} {ticks:12} 0 0 0 0 {ticks:12} 0\ncpu0 0\ncpu1 0\ncpu2 0\ncpu3 0",
        "proc/net/dev": f"Inter-|   Receive\n face |bytes\n  eth0:{eth0}",
        f"{PORT}/port_rcv_data": f"{int(seconds * 100 * MIB):20}",
        f"{PORT}/port_xmit_data": f"{int(seconds * 10 * MIB):20}",
    }


def busy_machine(tmp_path, build_dir):
    machine = Machine(tmp_path / "machine", build_dir, gpus=2)
    for index, gpu in enumerate(machine.gpus):
        gpu.update(utilization_percent=90 + index, temperature_c=60 + index, power_w=600 + index, clock_events=4)
        gpu.update(used_memory_bytes=20000 * MIB, ecc_corrected_volatile=7, ecc_uncorrected_volatile=0)
        gpu.update(remapped_correctable=2, remapped_uncorrectable=1, remap_pending=True, remap_failed=False)
        gpu.update(pcie_replays=5, spare_rows=[638, 2, 0, 0, 0])
        gpu["gpm"] = {GPM_ENGINE: 99.5, GPM_TENSOR: 80, GPM_DRAM: 25, GPM_PCIE_RECEIVE: 2}
    machine.files |= counters(0)
    return machine


def set_counters(machine, seconds):
    """In place and at one length, as the kernel's files change under a reader that keeps them open."""
    for path, text in counters(seconds).items():
        with (machine.sysroot / path).open("r+") as file:
            file.write(text)


@contextlib.contextmanager
def counting(machine):
    def count():
        while not stop.wait(0.01):
            set_counters(machine, time.monotonic() - start)

    start, stop = time.monotonic(), threading.Event()
    thread = threading.Thread(target=count)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def rows_in(path):
    """The whole rows so far."""
    text = path.read_text() if path.exists() else ""
    return [json.loads(line) for line in text.split("\n")[:-1]]


def row_where(process, condition, seconds=30):
    deadline = time.monotonic() + seconds
    for line in process.stdout:
        if condition(row := json.loads(line)):
            return row
        assert time.monotonic() < deadline, row
    raise AssertionError(f"the monitor ended: {process.stderr.read()}")


def processes_in(folder, program=None):
    """The running processes that were started in the test's folder."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "cwd").readlink() == folder and program in (None, (process / "exe").readlink().name):
                found.append(int(process.name))
    return found


def start_exporter(gpuvet, *arguments, env=None):
    """Gives the process and its URL without a path."""
    process = gpuvet.start("node", "monitor", "--interval", "0.1", "--listen", "0", *arguments, env=env)
    return process, re.search(r"http://[^/]+", process.stderr.readline())[0]


def fetch(url):
    with DIRECT.open(url, timeout=30) as response:
        return response.read().decode()


def series(page, name):
    """Each value of that name, by the text of its labels."""
    return {labels: float(value) for labels, value in re.findall(rf"^{name}(\{{.*\}})? (\S+)$", page, re.MULTILINE)}
