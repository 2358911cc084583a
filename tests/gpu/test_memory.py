"""gpu-stream and the three copy benchmarks."""

import re
from itertools import product

import pytest

from .figures import BRIEFLY, assert_clean, assert_reports, own_metrics

# Not a whole number of the kernels' 16-byte words, nor of the checker's 8-byte ones.
ODD_SIZE = 1_000_003
# Well beyond any GPU's cache, and no multiple of a block.
STREAM_SIZE = 2**28 + 16
STREAM_KERNELS = ("COPY", "SCALE", "ADD", "TRIAD", "READ")
ENGINES = ("sm", "dma")
PAIRS = ((0, 1), (1, 0))


def stream_stem(kernel, block):
    return f"STREAM_{kernel}_double_gpu_0_buffer_{STREAM_SIZE}_block_{block}"


@pytest.fixture(scope="module")
def stream(run):
    return run(f"gpu-stream --size {STREAM_SIZE} --num_warm_up 4 --num_loops 30 --check_data")


def test_stream_has_a_rate_and_a_ratio_for_each_kernel_and_block(stream):
    stems = [stream_stem(kernel, block) for kernel, block in product(STREAM_KERNELS, (128, 256, 512, 1024))]
    assert_reports(stream, [f"{stem}_bw" for stem in stems], [f"{stem}_ratio" for stem in stems])


def test_a_slowdown_of_one_half_halves_the_rate(run, stream):
    slowed = run(
        f"gpu-stream --size {STREAM_SIZE} --num_warm_up 4 --num_loops 30 --kernels COPY --block_sizes 256"
        " --slowdown 0.5"
    )
    assert_clean(slowed)
    name = stream_stem("COPY", 256) + "_bw"
    assert slowed.metrics[name] / stream.metrics[name] == pytest.approx(0.5, abs=0.07)
    assert "slowed by 50%" in slowed.messages("note")


@pytest.mark.parametrize("memory", ["pinned", "unpinned"])
def test_mem_bw_copies_an_odd_size_each_way(run, memory):
    assert_reports(run(f"mem-bw --memory {memory} --size {ODD_SIZE} {BRIEFLY}"), ["h2d_bw", "d2h_bw", "d2d_bw"])


def copy_names(outcome, link):
    """Of two GPUs, with the NUMA nodes that the run found."""
    nodes = set(re.findall(r"_under_numa(\d+)_", " ".join(outcome.metrics)))
    assert nodes, outcome.output
    names = []
    for (i, j), engine in product(PAIRS, ENGINES):
        for node in nodes:
            names.append(f"cpu_{link}_gpu{i}_by_{engine}_under_numa{node}_bw")
            names.append(f"gpu{i}_{link}_cpu_by_{engine}_under_numa{node}_bw")
        names.append(f"gpu{i}_{link}_gpu{i}_by_{engine}_bw")
        names += [f"gpu{i}_{link}_gpu{j}_{action}_by_{engine}_bw" for action in ("write", "read")]
    return names


def test_a_repeated_gpu_runs_every_copy_path(run):
    outcome = run(f"gpu-copy-bw --devices 0 0 --size {ODD_SIZE} --num_warm_up 1 --num_loops 6")
    fans = ["gpu_all_to_gpu_all", "gpu0_to_gpu_all", "gpu1_to_gpu_all", "gpu_all_to_gpu0", "gpu_all_to_gpu1"]
    assert_reports(outcome, copy_names(outcome, "to") + [f"{fan}_write_by_sm_bw" for fan in fans])


def test_two_way_copies_are_named_with_and(run):
    outcome = run(
        f"gpu-copy-bw --devices 0 0 --bidirectional --mem_type htod dtoh dtod --size {ODD_SIZE}"
        " --num_warm_up 1 --num_loops 6"
    )
    assert_reports(outcome, copy_names(outcome, "and"))


def nvbandwidth_cells():
    """Each test case with its kind of figure and its cells on two GPUs."""
    host, peers, columns = ["cpu0_gpu0", "cpu0_gpu1"], ["gpu0_gpu1", "gpu1_gpu0"], ["gpu0_gpu0", "gpu0_gpu1"]
    yield "device_local_copy", "bw", columns
    yield "host_device_latency_sm", "lat", host
    yield "device_to_device_latency_sm", "lat", peers
    for engine in ("ce", "sm"):
        for copy in ("memcpy", "bidirectional_memcpy"):
            for ends in ("host_to_device", "device_to_host", "all_to_host", "host_to_all"):
                yield f"{ends}_{copy}_{engine}", "bw", host
            for action in ("read", "write"):
                yield f"device_to_device_{copy}_{action}_{engine}", "bw", peers
        for ends, action in product(("all_to_one", "one_to_all"), ("read", "write")):
            yield f"{ends}_{action}_{engine}", "bw", columns


def test_nvbandwidth_runs_every_case_on_a_repeated_gpu(run):
    outcome = run("nvbandwidth --devices 0 0 --buffer_size 1 --num_warmup 0 --num_loops 2")
    cells = [f"{test}_{cell}_{kind}" for test, kind, cells in nvbandwidth_cells() for cell in cells]
    assert_reports(outcome, cells, [f"{test}_sum_{kind}" for test, kind, _ in nvbandwidth_cells()])
    for test, kind, cells in nvbandwidth_cells():
        figures = [outcome.figure(f"{test}_{cell}_{kind}") for cell in cells]
        assert [len(figure["samples"]) for figure in figures] == [2, 2]
        assert outcome.metrics[f"{test}_sum_{kind}"] == pytest.approx(sum(figure["value"] for figure in figures))


def test_a_waived_nvbandwidth_case_is_code_1_and_keeps_the_others(run):
    waived, before, after = "device_to_device_memcpy_read_ce", "host_to_device_memcpy_ce", "device_local_copy"
    outcome = run(f"nvbandwidth --test_cases {before} {waived} {after} --buffer_size 1 --num_loops 3 --num_warmup 0")
    assert outcome.exit_code == 3, outcome.output
    assert outcome.metrics.pop("return_code") == 1
    kept = {f"{before}_cpu0_gpu0_bw", f"{before}_sum_bw", f"{after}_gpu0_gpu0_bw", f"{after}_sum_bw"}
    assert own_metrics(outcome) == kept
    assert f"{waived} needs two GPUs" in " ".join(outcome.output.split())
