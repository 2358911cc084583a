"""`gpuvet result outliers`: what it finds in one kind of hardware, and what it lets be."""

import json
import math

import pytest
from outlier_fleets import COMPUTE, Fleet, judge, names_of
from simulation import FAIL, INCOMPLETE, PASS, WARN


@pytest.fixture
def fleet(gpuvet):
    return Fleet(gpuvet)


@pytest.mark.parametrize("nodes", [5, 8, 30, 200])
@pytest.mark.parametrize("seed", range(3))
def test_a_messy_healthy_fleet_has_no_failure(gpuvet, nodes, seed):
    judged = Fleet(gpuvet, nodes, seed).judge()
    assert judged.outcome in (PASS, WARN), judged
    assert len(judged.passed) >= nodes - 2


def test_findings_collapse_to_a_part_and_come_worst_first(fleet):
    fleet.scale(3, COMPUTE, 0.88, gpu=5)
    fleet.scale(7, "h2d|d2h", 0.5, gpu=2)
    fleet.scale(9, "ib_write", 0.75, gpu=1)
    judged = fleet.judge()
    assert judged.outcome == FAIL
    assert [(one["node"], one["code"]) for one in judged.findings(status="fail")] == [
        ("n007", "slow-host-link"),
        ("n009", "slow-network"),
        ("n003", "slow-compute"),
    ]
    assert judged.all[0]["message"] == "GPU 2 is 50% slow in 2 host link metrics."
    slow = judged.the(node="n003")
    assert slow["message"].startswith("GPU 5 is 1") and slow["message"].endswith("% slow in 17 compute metrics.")
    assert slow["detail"]["deviation"] == pytest.approx(-0.12, abs=0.02)
    assert slow["value"] == fleet.rows[3][slow["check"]]
    assert "n007: GPU 2 is 50% slow" in fleet.gpuvet("result", "outliers", fleet.file).stdout


def test_every_gpu_that_lost_six_percent_is_found(gpuvet):
    fleet = Fleet(gpuvet, 200)
    for node in range(16):
        fleet.scale(node, COMPUTE, 0.94, gpu=node % 8)
    assert fleet.judge().failed == names_of(range(16))


def test_a_node_whose_gpus_are_all_slow_has_one_finding(fleet):
    fleet.scale(4, COMPUTE, 0.8)
    assert fleet.judge().the(status="fail")["message"].startswith("GPUs 0, 1, 2, 3, 4, 5, 6, 7 are 20% slow")


def test_one_slow_format_is_found_among_healthy_ones(fleet):
    fleet.scale(4, "fp8", 0.8, gpu=0)
    assert all("fp8" in name for name in fleet.judge().the(status="fail")["detail"]["metrics"])


def test_links_are_blamed_on_their_common_gpu_or_on_one_link(fleet):
    fleet.scale(1, "gpu3_", 0.6)
    fleet.scale(2, "gpu4_to_gpu6|gpu6_to_gpu4", 0.6)
    judged = fleet.judge()
    assert judged.the(node="n001")["message"] == "GPU 3 is 40% slow in 28 GPU link metrics."
    assert judged.the(node="n002")["message"].startswith("The link between GPU 4 and GPU 6 is 40% slow")
    assert judged.the(node="n002")["peer"] == "GPU 6"


@pytest.mark.parametrize("pattern", [COMPUTE, "h2d", "_time", "."])
@pytest.mark.parametrize("factor", [1.1, 3])
def test_faster_never_fails(gpuvet, pattern, factor):
    fleet = Fleet(gpuvet, heavy_tails=False)
    fleet.scale([2, 3], pattern, factor)
    fleet.scale(4, pattern, factor, gpu=1)
    judged = fleet.judge()
    assert not judged.failed and judged.passed >= names_of(range(5, 40)), judged


def test_a_lone_reading_fails_only_where_readings_do_not_stray(gpuvet):
    fleet = Fleet(gpuvet, 100, heavy_tails=False)
    fleet.scale(0, "h2d", 0.85, gpu=0)
    assert fleet.judge().failed == {"n000"}
    for node in range(1, 100, 2):
        stem = fleet.random.choice([name for name in fleet.rows[node] if "bw" in name.rpartition("/")[2]])
        fleet.scale(node, stem, fleet.random.uniform(0.7, 0.95))
    assert fleet.judge().failed == set()


def test_the_same_lone_defect_on_many_nodes_is_not_taken_for_noise(gpuvet):
    fleet = Fleet(gpuvet, 60, heavy_tails=False)
    fleet.scale(range(9), "h2d", 0.5, gpu=3)
    assert fleet.judge().failed == names_of(range(9))


@pytest.mark.parametrize(("nodes", "status"), [(30, "warn"), (100, "fail")])
def test_a_reading_that_no_stray_comes_near_counts_despite_heavy_tails(gpuvet, nodes, status):
    fleet = Fleet(gpuvet, nodes)
    fleet.scale(0, "fp64", 0.7, gpu=3)
    judged = fleet.judge()
    assert judged.the(node="n000")["status"] in (status, "fail") and judged.failed <= {"n000"}


@pytest.mark.parametrize(("nodes", "slow"), [(5, 3), (40, 20), (40, 24), (40, 40)])
@pytest.mark.parametrize(("pattern", "speed"), [("gemm", 0.88), ("gemm", 0.5), ("d2d", 0.8)])
def test_a_slot_that_is_slow_on_most_nodes_fails_them(gpuvet, nodes, slow, pattern, speed):
    fleet = Fleet(gpuvet, nodes, heavy_tails=False)
    fleet.scale(range(slow), pattern, speed, gpu=5)
    judged = fleet.judge()
    assert judged.failed == names_of(range(slow))
    assert {one["detail"]["gpu"] for one in judged.findings(status="fail")} == {5}


@pytest.mark.parametrize("pattern", ["h2d|d2h", "h2d", "ib_write", "gpu5_"])
def test_a_slow_link_fails_where_other_nodes_show_that_its_slot_can_keep_up(gpuvet, pattern):
    fleet = Fleet(gpuvet, heavy_tails=False)
    fleet.scale(range(24), pattern, 0.5, gpu=5)
    assert fleet.judge().failed == names_of(range(24))


def test_a_host_link_that_is_slow_on_all_nodes_may_be_meant(gpuvet):
    fleet = Fleet(gpuvet, heavy_tails=False)
    fleet.scale(range(40), "h2d", 0.5, gpu=5)
    judged = fleet.judge()
    assert judged.outcome == WARN
    assert judged.the(code="slow-slot")["detail"]["metrics"] == ["mem-bw/h2d_bw:5"]


def test_slots_may_differ_a_little_and_by_their_numa_node(gpuvet):
    fleet = Fleet(gpuvet, heavy_tails=False)
    fleet.scale(range(40), "h2d|d2h", 0.93, gpu=5)
    fleet.scale(range(40), "d2d", 0.96, gpu=5)
    for row in fleet.rows:
        row.update({f"gpu-copy-bw/cpu_to_gpu{gpu}_by_dma_under_numa0_bw": 55 if gpu < 4 else 40 for gpu in range(8)})
    assert fleet.judge().outcome == PASS


@pytest.mark.parametrize("value", [0, -1, math.nan])
@pytest.mark.parametrize("nodes", [24, 39, 40])
@pytest.mark.parametrize("pattern", ["^mem-bw", "^gemm.*:3"])
def test_what_is_no_measurement_fails_however_many_nodes_have_it(fleet, value, nodes, pattern):
    fleet.overwrite(range(nodes), pattern, value)
    assert fleet.judge().nodes(code="no-measurement", status="fail") == names_of(range(nodes))


@pytest.mark.parametrize(
    ("pattern", "value", "outcome"),
    [("h2d", None, INCOMPLETE), ("allreduce", None, INCOMPLETE), ("busbw", 0, FAIL), ("wall_time", 0, INCOMPLETE)],
)
def test_no_node_passes_with_a_figure_that_none_could_measure(gpuvet, pattern, value, outcome):
    fleet = Fleet(gpuvet, 10, heavy_tails=False)
    fleet.overwrite(range(10), pattern, value)
    judged = fleet.judge()
    assert judged.outcome == outcome and judged.nodes(code="no-measurement") == names_of(range(10))


def test_one_figure_that_most_lack_is_a_warning(gpuvet):
    fleet = Fleet(gpuvet, heavy_tails=False)
    fleet.overwrite(range(24), "h2d", math.nan)
    assert fleet.judge().nodes(code="partly-run") == names_of(range(24))


def test_some_figures_are_zero_on_healthy_nodes(gpuvet):
    fleet = Fleet(gpuvet, 10, heavy_tails=False)
    zeros = ["nccl-bw:default/allreduce_8_algbw", "disk-benchmark/nvme0n1_rand_read_write_iops", "db/query_time_std"]
    one_rank = {"nccl-bw:one/allreduce_8388608_busbw": 0, "nccl-bw:one/allreduce_8388608_algbw": 900}
    for row in fleet.rows:
        row.update(dict.fromkeys(zeros, 0) | one_rank)
    assert fleet.judge().outcome == PASS


def test_failed_and_missing_benchmarks_are_defects(fleet):
    fleet.remove(1, "^gemm-flops/fp.*:4")
    fleet.rows[1]["gemm-flops/return_code:4"] = 32
    fleet.remove(2, "^nccl")
    fleet.remove(3, ":7$")
    fleet.rows[4]["mem-bw/h2d_bw:0"] = None
    fleet.rows[5]["mem-bw/h2d_bw:0"] = 0
    fleet.rows[6]["kernel-launch/wall_time:0"] = -1
    judged = fleet.judge()
    assert judged.failed == names_of(range(1, 7))
    assert judged.the(node="n001")["message"] == "GPU 4 failed gemm-flops, with return code 32."
    assert judged.the(node="n002")["code"] == "missing-benchmark"
    assert judged.nodes(code="missing-metric") == {"n003", "n004"}
    assert judged.nodes(code="no-measurement") == {"n005", "n006"}


@pytest.mark.parametrize(("lacking", "status"), [(19, "fail"), (30, "warn")])
def test_a_gpu_that_many_nodes_lack_is_still_missed(fleet, lacking, status):
    for node in range(lacking):
        fleet.remove(node, ":7$")
    assert fleet.judge().nodes(status=status) >= names_of(range(lacking))


def test_a_metric_that_only_the_first_of_each_pair_reports_is_not_missed(gpuvet):
    fleet = Fleet(gpuvet, heavy_tails=False)
    for node in range(0, 40, 2):
        fleet.remove(node, "allreduce")
    assert fleet.judge().outcome == PASS


def test_a_benchmark_that_failed_everywhere_fails_every_node(fleet):
    for row in fleet.rows:
        row["disk-benchmark/return_code"] = 4
    assert len(fleet.judge().failed) == 40


def test_a_benchmark_that_most_lack_is_a_warning_unless_hardly_any_have_it(fleet):
    fleet.rows[0]["cpu-hpl/return_code"] = 0
    assert fleet.judge().nodes(code="partly-run") == set()
    for row in fleet.rows[:10]:
        row["cpu-hpl/return_code"] = 0
    assert fleet.judge().nodes(code="partly-run") == names_of(range(10, 40))
    assert fleet.judge("--strict").outcome == ("warn", 1)


@pytest.mark.parametrize(
    ("metric", "good", "bad"),
    [("gpu-exact/wrong_values", 0, 1), ("gpu-burn/gpu_3_pass", 1, 0), ("gpu-burn/abort", 0, 1)],
)
def test_a_wrong_answer_fails_whatever_the_return_code(fleet, metric, good, bad):
    for row in fleet.rows:
        row[metric] = good
    fleet.rows[8][metric] = bad
    finding = fleet.judge().the(status="fail")
    assert (finding["node"], finding["code"], finding["check"]) == ("n008", "failed-test", metric)


def test_what_only_describes_the_run_raises_no_alarm(gpuvet):
    fleet = Fleet(gpuvet, heavy_tails=False)
    notes = [
        "gemm-flops/usage_energy:0",
        "gemm-flops/usage_fp32_flops_per_watt:0",
        "monitor/gpu_temperature:0",
        "gpu-exact/rounds",
        "gpu-burn/gpu_0_products",
        "gpu-burn/gpu_0_max_temperature",
        "gpu-burn/gpu_0_throttled",
        "tensor-flops/sm17_flops",
    ]
    for row, value in zip(fleet.rows[1:], [5, 500, 0, *[50] * 36], strict=True):
        row.update(dict.fromkeys(notes, value))
    judged = fleet.judge()
    assert judged.outcome == PASS and len(judged.all) == 40, judged


def test_foreign_metrics_go_by_their_names(gpuvet):
    fleet = Fleet(gpuvet, 12)
    fleet.rows = [
        {"node": row["node"], "db/query_latency_ms": 10 + i / 100, "db/rows_per_second": 900 + i, "db/answer": 42}
        for i, row in enumerate(fleet.rows)
    ]
    for node, (metric, factor) in enumerate([("latency_ms", 1.3), ("second", 0.7), ("latency_ms", 0.7), ("answer", 9)]):
        fleet.scale(node, metric, factor)
    judged = fleet.judge()
    assert judged.failed == {"n000", "n001"}
    assert judged.the(code="unknown-direction")["detail"]["metrics"] == ["db/answer"]


def test_a_program_may_say_which_way_is_better(gpuvet):
    fleet = Fleet(gpuvet, 12, heavy_tails=False)
    for node, row in enumerate(fleet.rows):
        row["command/idle_time"] = {0: 50, 1: 200}.get(node, 100)
        job = fleet.folder(node) / "benchmarks/command/rank0"
        job.mkdir(parents=True)
        figure = {"event": "figure", "metric": "idle_time", "value": 100, "unit": "s", "better": "higher", "run": 0}
        (job / "events.jsonl").write_text(json.dumps(figure) + '\n{"event": "fig')
    finding = fleet.judge().the(status="fail")
    assert (finding["node"], finding["unit"]) == ("n000", "s")


def test_readings_that_move_together_are_not_counted_as_many(gpuvet):
    fleet = Fleet(gpuvet, 150, heavy_tails=False)
    for node in range(150):
        fleet.scale(node, "nccl", fleet.random.gauss(1, 0.03))
        for gpu in range(8):
            fleet.scale(node, "cublaslt", fleet.random.gauss(1, 0.02), gpu=gpu)
    fleet.scale(0, "nccl", 0.7)
    assert fleet.judge().failed == {"n000"}


def test_a_rate_with_two_decimals_may_differ_by_a_step(gpuvet):
    fleet = Fleet(gpuvet, heavy_tails=False)
    for node, row in enumerate(fleet.rows):
        for size in (256, 512, 1024):
            row[f"nccl-bw:default/allreduce_{size}_algbw"] = 0.02 if node else 0.01
    assert fleet.judge().outcome == PASS


def test_nodes_with_no_speed_pass_only_a_test_of_their_answers(fleet):
    fleet.rows = [{"node": row["node"], "gpu-exact/return_code": 0} for row in fleet.rows]
    assert len(fleet.judge().nodes(code="nothing-compared", status="error")) == 40
    fleet.rows = [row | {"gpu-exact/wrong_values": 0} for row in fleet.rows]
    assert fleet.judge().outcome == PASS


@pytest.mark.parametrize("nodes", [1, 2, 4])
def test_with_too_few_nodes_it_says_so_and_still_fails_a_clear_defect(gpuvet, nodes):
    fleet = Fleet(gpuvet, nodes)
    judged = fleet.judge()
    assert judged.outcome == INCOMPLETE and not judged.passed
    assert f"too few nodes to tell what is usual: {nodes}," in judged.all[0]["message"]
    fleet.scale(0, COMPUTE, 0.7, gpu=6)
    assert fleet.judge().the(status="fail")["message"].startswith("GPU 6 is")


def test_two_nodes_cannot_show_that_one_slow_reading_is_no_stray(gpuvet):
    fleet = Fleet(gpuvet, 2)
    fleet.scale(0, "fp8_0_1_", 0.75, gpu=6)
    assert fleet.judge().outcome == INCOMPLETE


def steps(fleet, count=200):
    return [170 * fleet.random.gauss(1, 0.005) for _ in range(count)]


def test_samples_show_a_node_that_is_slow_part_of_the_time(fleet):
    for node in range(40):
        fleet.set_steps(node, steps(fleet))
    fleet.set_steps(5, [step * (1.3 if i % 4 == 0 else 0.9) for i, step in enumerate(steps(fleet))])
    finding = fleet.judge().the(status="fail")
    assert (finding["node"], finding["code"]) == ("n005", "unsteady")


def test_samples_tell_one_stall_from_a_slow_node(gpuvet):
    fleet = Fleet(gpuvet, heavy_tails=False)
    for node in range(40):
        fleet.remove(node, "train_throughput")
        fleet.set_steps(node, steps(fleet))
    for node, samples in {5: [*steps(fleet, 199), 170 * 60], 6: [step * 1.3 for step in steps(fleet)]}.items():
        fleet.set_steps(node, samples)
        fleet.rows[node]["model-benchmarks:gpt/pytorch-gpt2/fp16_train_step_time"] = sum(samples) / len(samples)
    judged = fleet.judge()
    assert judged.the(status="fail")["node"] == "n006"
    assert (judged.the(node="n005")["status"], judged.the(node="n005")["code"]) == ("warn", "stalled")


@pytest.mark.needs_shared
def test_real_superbench_results(gpuvet, shared_dir):
    judged = judge(gpuvet, shared_dir / "compat/superbench/analyzer/test_results.jsonl")
    assert judged.the(node="sb-validation-01")["check"] == "kernel-launch/event_overhead:0"
    assert judged.the(node="sb-validation-02")["code"] == "too-few-nodes"
    assert judged.the(node="sb-validation-03")["check"] == "mem-bw/return_code"
    assert not judged.findings(code="unknown-direction")


def test_the_verdict_is_saved_as_it_is_printed(fleet):
    judged = fleet.judge("--output-dir", "out")
    assert json.loads((fleet.gpuvet.folder / "out/verdict.json").read_text()) == json.loads(judged.stdout)
