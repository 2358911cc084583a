"""A run that is killed at any moment loses no finished result, and --resume completes it."""

import os
import random
import shutil
import signal
import time

from run_files import KEYS, RANKS, assert_complete, assert_undamaged, finished_jobs, is_planned, write_quick_suite

KILLS = 200


def test_a_run_survives_being_killed_at_200_random_moments(gpuvet):
    out = gpuvet.folder / "out"
    start = ["run", "-c", write_quick_suite(gpuvet), "--output-dir", out]
    began = time.monotonic()
    assert gpuvet(*start).returncode == 0
    longest = time.monotonic() - began
    shutil.rmtree(out)

    moments = random.Random(9)
    finished, counts_at_kills = {}, []
    while len(counts_at_kills) < KILLS:
        # Resumed runs are killed too, until one gets through.
        process = gpuvet.start(*(["run", "--resume", out] if is_planned(out) else start))
        time.sleep(moments.uniform(0, longest))
        moments.choice([os.kill, os.killpg])(process.pid, signal.SIGKILL)
        _, said = process.communicate(timeout=60)
        gpuvet.started.remove(process)
        assert process.returncode in (0, -signal.SIGKILL), said

        assert_undamaged(out)
        earlier, finished = finished, finished_jobs(out)
        assert earlier.items() <= finished.items()
        # What the user was told is done must be on the disk.
        assert said.count(": done in") <= len(finished) - len(earlier)
        if process.returncode == 0:
            assert_complete(out, finished)
            shutil.rmtree(out)
            finished = {}
        else:
            counts_at_kills.append(len(finished))

    done = gpuvet(*(["run", "--resume", out] if is_planned(out) else start))
    assert done.returncode == 0, done.stderr
    assert_complete(out, finished)
    assert sum(0 < count < len(KEYS) * RANKS for count in counts_at_kills) >= KILLS // 20
