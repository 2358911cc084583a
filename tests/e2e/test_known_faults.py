"""Mistakes that other health checkers and benchmarks have shipped, and the tests that keep gpuvet from each."""

import contextlib
import ctypes
import json
import os
import re
import signal

import pytest
from acting import entry, remembered, wait_until, write_suite
from conftest import REPOSITORY
from health import Node, helpers_of
from machines import HANG
from outlier_fleets import Fleet
from simulation import INCOMPLETE

# "e2e/run: x" is test_x of tests/e2e/test_run.py, and "unit/suite/load: X" is X of tests/unit/suite/load_test.cpp.
GUARDS = {
    "a damaged or repeated result is named, and costs only its own node": [
        "e2e/result_outliers_files: a_damaged_result_is_named_and_never_passes",
        "e2e/result_diagnosis: a_damaged_result_is_named_and_never_passes",
        "e2e/result_compare: damage_is_named_and_never_passes_while_the_rest_is_judged",
    ],
    "a job that never started, died or measured nothing is no success": [
        "e2e/workers: a_worker_that_cannot_run_is_exit_3_and_version_says_why",
        "e2e/faults: a_faulty_worker_costs_only_its_job",
        "e2e/result_score: a_success_that_did_no_work_does_not_pass",
    ],
    "bad arithmetic fails, NaN included, and its count does not wrap": [
        "e2e/check_faults: a_wrong_answer_fails_however_fast_it_came",
        "unit/host/memory: ANaNInTheInputIsCaught",
        "unit/gpu/exact: NanAndInfinityAreWrongEvenWhereTheFirstTryHadThemToo",
        "unit/cuda/exact: CountsGoBeyond32Bits",
    ],
    "the order of the input leaves no mark on the output": [
        "e2e/result_outliers_files: another_order_gives_the_same_bytes",
        "e2e/result_diagnosis: the_order_of_nodes_and_keys_does_not_matter",
    ],
    "an absent or garbled figure, or an idle rule, is told": [
        "e2e/check_figures: no_gpu_passes_without_an_essential_figure",
        "e2e/health_ports: counters_that_are_not_numbers_are_not_zero",
        "e2e/result_diagnosis: a_missing_metric_is_a_defect_only_to_failure_check_and_else_a_warning",
        "e2e/result_diagnosis: a_rule_that_matches_nothing_warns_and_is_no_proof_of_health",
    ],
    "units go with their figures, and are never mixed": [
        "e2e/run: figures_are_printed_with_unit_and_interval_and_no_escapes",
        "e2e/health_command: bad_usage_is_refused_before_any_reading",
        "e2e/known_faults: runs_in_different_units_are_not_compared",
        "e2e/known_faults: nodes_in_different_units_are_not_held_against_each_other",
    ],
    "a misspelt name, or nothing to run, stops the command at once": [
        "e2e/usage: bad_usage_is_exit_2_with_the_cause_and_no_work",
        "e2e/usage: an_unknown_name_in_a_suite_gives_file_line_and_the_nearest",
        "unit/suite/plan: UnknownDeviceNamesItsLineAndTheNearest",
        "unit/suite/load: EmptySelectionIsAnErrorThatShowsItsLikelyCause",
    ],
    "what we may not read is listed as unchecked, and stops nothing else": [
        "e2e/health_log: a_log_that_cannot_be_read_is_unchecked_and_the_rest_runs",
        "e2e/health_links: without_root_acs_is_unchecked",
    ],
    "slow GPUs do not excuse one another": ["e2e/check_figures: gpus_that_are_all_equally_slow_all_fail"],
    "a GPU keeps its identity, however CUDA is told to list it": [
        "e2e/health_gpu: cudas_order_and_nvmls_are_joined_by_uuid",
        "e2e/survey_states: cuda_decides_the_order_and_what_an_index_means",
        "e2e/survey: a_list_of_slices_and_gpus_is_granted_whole",
    ],
    "another GPU's slices are none of our business": [
        "e2e/check_figures: mig_on_a_gpu_that_is_not_selected_changes_nothing",
        "e2e/health_gpu: mig_on_another_gpu_changes_nothing_for_ours",
    ],
    "a model that we do not know is measured, with a word on its floors": [
        "e2e/check_figures: a_model_that_was_never_measured_has_loose_floors_and_says_so",
    ],
    "a feature that the card lacks is a fault only if it is required": [
        "e2e/health_driver: not_supported_is_never_a_fault_and_never_a_pass",
        "e2e/health_links: cards_with_no_bridge_pass_unless_the_site_expects_one",
    ],
    "the odd GPU without its NVLinks fails": ["e2e/health_links: a_gpu_with_fewer_nvlinks_than_its_peers_fails"],
    "a stuck driver cannot hold gpuvet, even through a process that outlives SIGKILL": [
        "e2e/check_faults: a_gpu_that_hangs_is_named_and_gets_no_more_work",
        "e2e/known_faults: a_worker_that_cannot_be_killed_is_left_behind_and_its_test_and_gpu_are_named",
        "e2e/known_faults: a_reader_of_the_driver_that_cannot_be_killed_is_left_behind",
    ],
    "what is left of our own work is not taken for another user's": [
        "e2e/health_gpu: a_process_that_is_leaving_is_waited_for",
        "e2e/health_gpu: our_own_last_test_is_not_blamed_on_a_stranger",
    ],
    "an Xid is weighed by its age and kind, and not by what followed it": [
        "e2e/health_log: each_xid_has_its_weight_and_its_gpu",
        "e2e/health_log: later_benign_xids_do_not_hide_a_fatal_one",
        "e2e/slurm_hooks: a_fatal_xid_drains_until_it_is_old_and_a_log_that_can_be_read_says_so",
    ],
    "another's drain is left as it is": ["e2e/slurm: someone_elses_node_is_neither_relabelled_nor_resumed"],
    "a silent scheduler is not blamed on the node": [
        "e2e/slurm: trouble_with_scontrol_is_told_and_is_no_fault_of_the_hardware",
    ],
    "a run that is stopped leaves no process, and does not look whole": [
        "e2e/interrupt: a_signal_keeps_partial_results_and_leaves_no_process",
        "e2e/interrupt: sigkill_leaves_no_process",
        "e2e/result_report: a_run_that_was_killed_has_not_passed",
    ],
    "the locale changes nothing that is read or written": [
        "e2e/saved_files: a_file_gives_the_same_however_it_was_saved_and_in_a_locale_with_decimal_commas",
        "e2e/health_command: neither_the_order_of_the_gpus_nor_the_locale_changes_a_byte",
    ],
}


@pytest.mark.parametrize("behaviour", GUARDS)
def test_each_behaviour_still_has_its_tests(behaviour):
    for guard in GUARDS[behaviour]:
        place, name = guard.split(": ")
        if place.startswith("e2e/"):
            file, definition = place.replace("/", "/test_") + ".py", rf"^def test_{name}\("
        else:
            file, definition = f"{place}_test.cpp", rf"^TEST(_F)?\(\w+, {name}\)"
        assert re.search(definition, (REPOSITORY / "tests" / file).read_text(), re.MULTILINE), guard


@pytest.mark.needs_shared
def test_there_is_a_behaviour_for_each_fault_in_the_field_notes(shared_dir):
    faults = (shared_dir / "field-notes.md").read_text().partition("\n## (f)")[2].partition("\n## ")[0]
    assert faults.count("\n- ") == len(GUARDS)


def test_runs_in_different_units_are_not_compared(gpuvet):
    for side, unit in (("old", "GB/s"), ("new", "Gb/s")):
        records = [{"metric": "rate", "unit": unit}, {"metric": "other", "unit": "ms"}]
        lines = (json.dumps(record | {"value": 50, "better": "higher"}) + "\n" for record in records)
        (gpuvet.folder / "records").write_text("".join(lines))
        gpuvet("benchmark", "run", "command", "--output-dir", side, "--command", "cat records >&$DATA_FD")
    done = gpuvet("result", "compare", "old", "new", "--fail-on-regression", "3%", "--json")
    (comparison,) = json.loads(done.stdout)["comparisons"]
    assert done.returncode == 3
    assert comparison["problems"] == [
        "command/rate is in GB/s and in Gb/s, so it is not compared; report it in one unit"
    ]
    assert {"command/rate", "command/other"} & {one["metric"] for one in comparison["metrics"]} == {"command/other"}


@pytest.mark.parametrize(("value", "unit"), [(100, "Gb/s"), (0.1, "TB/s")], ids=["slow", "sound"])
def test_nodes_in_different_units_are_not_held_against_each_other(gpuvet, value, unit):
    fleet = Fleet(gpuvet, 12, heavy_tails=False)
    for node, row in enumerate(fleet.rows):
        figure = {"value": value, "unit": unit} if node == 5 else {"value": 100, "unit": "GB/s"}
        row["command/rate"] = figure["value"]
        job = fleet.folder(node) / "benchmarks/command/rank0"
        job.mkdir(parents=True)
        event = figure | {"event": "figure", "metric": "rate", "better": "higher", "run": 0}
        (job / "events.jsonl").write_text(json.dumps(event) + "\n")
    judged = fleet.judge()
    assert judged.outcome == INCOMPLETE
    assert f"command/rate is in GB/s and in {unit}" in judged.the(code="bad-input")["message"]


@contextlib.contextmanager
def unkillable(pid):
    """Traced by us, it stops on its way out with its pipes open, and its parent never learns of its end."""
    seize, carry_on, stop_at_exit = 0x4206, 7, 0x40
    libc = ctypes.CDLL(None, use_errno=True)
    libc.ptrace.argtypes = [ctypes.c_long] * 4
    if libc.ptrace(seize, pid, 0, stop_at_exit) != 0:
        pytest.skip(f"ptrace: {os.strerror(ctypes.get_errno())}")
    try:
        yield
        assert os.path.exists(f"/proc/{pid}")
    finally:
        os.kill(pid, signal.SIGKILL)
        libc.ptrace(carry_on, pid, 0, 0)
        while os.WIFSTOPPED(os.waitpid(pid, 0)[1]):
            libc.ptrace(carry_on, pid, 0, 0)


def test_a_worker_that_cannot_be_killed_is_left_behind_and_its_test_and_gpu_are_named(gpuvet, build_dir):
    machine = Node(gpuvet, build_dir, gpus=1).machine
    suite = {"act": entry("hello hang", ranks="auto", timeout=2)}
    process = gpuvet.start("run", *write_suite(gpuvet, suite), "--json", env=machine.environment())
    wait_until(lambda: remembered(gpuvet))
    with unkillable(int(remembered(gpuvet)[0])):
        verdict = json.loads(process.communicate(timeout=30)[0])
    (finding,) = verdict["findings"]
    assert (process.returncode, verdict["verdict"]) == (3, "incomplete")
    assert (finding["code"], finding["check"], finding["device"]) == ("timeout", "act", machine.gpus[0]["uuid"])


def test_a_reader_of_the_driver_that_cannot_be_killed_is_left_behind(gpuvet, build_dir):
    node = Node(gpuvet, build_dir)
    node.gpus[0]["faults"]["nvmlDeviceGetTotalEccErrors"] = HANG
    process = gpuvet.start("node", "health", "--json", "--timeout", "2s", env=node.machine.environment())
    wait_until(lambda: "gpuvet-health" in helpers_of(node).values())
    with unkillable(next(pid for pid, name in helpers_of(node).items() if name == "gpuvet-health")):
        verdict = json.loads(process.communicate(timeout=30)[0])
    stalled = [finding["device"] for finding in verdict["findings"] if finding["code"] == "health-stalled"]
    assert (process.returncode, stalled) == (3, [node.uuid(0)])
