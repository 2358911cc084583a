"""Bad input and signals, with a real GPU behind them."""

import contextlib
import signal
import time
from pathlib import Path


def test_a_size_beyond_the_gpu_is_incomplete_and_says_why(run):
    outcome = run(f"gpu-stream --size {2**42}")
    assert outcome.exit_code == 3, outcome.output
    assert outcome.metrics == {"return_code": 4}
    assert "allocate 4194304 MiB on the GPU: out of memory" in " ".join(outcome.output.split())


def test_an_unknown_device_is_refused_before_any_work(new_gpuvet):
    gpuvet = new_gpuvet()
    done = gpuvet("benchmark", "run", "mem-bw", "--device", "99", "--output-dir", "run")
    assert done.returncode == 2, done.stderr
    assert "unknown device '99'" in done.stderr
    assert not list(gpuvet.folder.rglob("events.jsonl"))


def living_processes():
    """Each one's name and parent, by its number."""
    found = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, ValueError):
            name, rest = stat.read_text().split("(", 1)[1].rsplit(")", 1)
            state, parent = rest.split()[:2]
            if state not in "ZX":
                found[int(stat.parent.name)] = (name, int(parent))
    return found


def descendants(pid, processes):
    children = [child for child, (_, parent) in processes.items() if parent == pid]
    return children + [further for child in children for further in descendants(child, processes)]


def test_sigterm_under_load_leaves_no_process_on_the_gpu(new_gpuvet):
    gpuvet = new_gpuvet()
    words = ["benchmark", "run", "tensor-flops", "--rates", "sustained", "--duration", "60", "--output-dir", "run"]
    with gpuvet.start(*words) as process:
        try:
            deadline = time.monotonic() + 30
            while not any("sustained_flops" in path.read_text() for path in gpuvet.folder.rglob("events.jsonl")):
                assert process.poll() is None, process.communicate()
                assert time.monotonic() < deadline, "the measurement never began"
                time.sleep(0.05)
            before = living_processes()
            started = descendants(process.pid, before)
            assert "gpuvet-cuda" in [before[pid][0] for pid in started]
            process.send_signal(signal.SIGTERM)
            _, errors = process.communicate(timeout=20)
        finally:
            process.kill()
    assert process.returncode == 128 + signal.SIGTERM, errors
    assert not set(started) & set(living_processes())
