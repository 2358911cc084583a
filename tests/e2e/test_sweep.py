"""What `partition sweep` plans from its flags, and its runs on SM partitions and in time slices."""

import json

import pytest
from machines import NOT_SUPPORTED
from mig import Mig
from sweeping import BRIEF, layouts, messages, sweep_fixture  # noqa: F401


def test_a_target_alone_ends_in_a_confirmed_recommendation_that_fills_the_gpu(sweep):
    document = sweep.document("--model resnet50 --slo p99=20ms")

    like = "SM partition like"
    assert layouts(document) == ["undivided", f"{like} 1g.10gb x7", f"{like} 2g.20gb x3", f"{like} 3g.40gb x2"]
    choice = document["recommendations"][0]["choice"]
    # By tenant.py's formula, 7 x 4 samples take 20 ms, and the undivided GPU's 32 take 19.5.
    assert (choice["layout"], choice["batch_size"], choice["confirmation"]) == ("undivided", 32, "confirmed")
    assert [(row["tenants"], row["batch_size"], row["slowdown"]) for row in document["interference"]] == [(2, 1, 2)] * 3
    first, *_, last = sweep.tenants()
    assert first["parameters"]["batch_size"] == [1, 2, 4, 8, 16, 32, 64]
    assert last["parameters"]["batch_size"] == [32]
    assert sweep.mig.calls() == []


def test_the_page_of_a_sweep_is_the_one_that_its_folder_gives_again(sweep):
    document = sweep.document(f"--partition 2g --slo p99=20ms {BRIEF}")

    assert sweep.gpuvet("result", "report", "out", "--output-dir", "again").returncode == 0
    page = (sweep.folder / "out/report.html").read_text()
    assert document["recommendations"][0]["choice"]["layout"] in page
    assert page == (sweep.folder / "again/report.html").read_text()


def test_sm_tenants_share_one_process_with_a_profiles_sms_and_memory(sweep):
    sweep.document(f"--partition 2g --tenants max {BRIEF}")

    (process,) = sweep.tenants()
    given = process["parameters"]
    assert (given["tenants"], given["sm_count"], given["memory_limit"]) == (3, [32], 20096 / 1024)
    assert process["env"]["CUDA_VISIBLE_DEVICES"] == sweep.mig.uuid


def test_the_largest_profile_is_a_partition_though_mig_hides_the_cards_own_sms(sweep):
    mig = Mig(sweep.machine, 0, "A100-80")
    mig.stage()
    mig.gpu["faults"]["nvmlDeviceGetNumGpuCores"] = NOT_SUPPORTED

    sweep.document(f"--method sm mig --partition 7g {BRIEF} --yes")

    assert [process["parameters"]["sm_count"] for process in sweep.tenants()] == [[], [98]]


@pytest.mark.parametrize(("steps", "again"), [(20, None), (300, 300)])
def test_a_second_run_is_not_held_to_too_few_steps_for_the_percentile(sweep, steps, again):
    sweep.document(f"--partition whole --steps {steps} --slo p99=20ms {BRIEF}")

    assert [process["parameters"]["num_steps"] for process in sweep.tenants()] == [steps, again]


def test_an_estimate_from_one_tenant_is_measured_with_the_gpu_full(sweep):
    document = sweep.document(f"--partition 1g --tenants 1 --slo p99=20ms {BRIEF}")

    assert [process["parameters"]["tenants"] for process in sweep.tenants()] == [1, 7, 7]
    assert document["recommendations"][0]["choice"]["estimate"] == ["sm-partitions"]


def test_time_slices_are_processes_that_cannot_find_the_systems_mps_daemon(sweep):
    document = sweep.document(f"--method time --tenants 2 --gpu-id 1 {BRIEF}", CUDA_MPS_PIPE_DIRECTORY=sweep.folder)

    assert layouts(document) == ["time slicing x2"]
    assert sorted(process["rank"] for process in sweep.tenants()) == [0, 1]
    for process in sweep.tenants():
        assert process["env"]["CUDA_VISIBLE_DEVICES"] == sweep.machine.gpus[1]["uuid"]
        assert process["env"]["CUDA_MPS_PIPE_DIRECTORY"].startswith("/proc/")


def test_a_layout_that_does_not_fit_and_a_model_too_large_are_explained_and_the_rest_goes_on(sweep):
    document = sweep.document("--partition 1g 3g --tenants 3 --batch-size 4 16 --no-interference")

    assert "only 2 of 3g.40gb fit on GPU 0" in messages(document)
    assert "batch 16 is too large" in messages(document)
    assert [(point["batch_size"], point["fits"]) for point in document["points"]] == [(4, True), (16, False)]


def test_a_crash_costs_only_its_own_layout(sweep):
    document = sweep.document(f"--method time --tenants 3 2 {BRIEF}", exit_code=3, TENANT="crash")

    assert layouts(document) == ["time slicing x2"]
    assert "the tenant fell" in document["discarded"][0]["reason"]


def test_serving_takes_its_rates_and_times_with_units(sweep):
    sweep.document(f"--partition 1/4 --rate 50,25 --max-wait 0.1s --time 500ms {BRIEF}")

    (process,) = sweep.tenants()
    given = process["parameters"]
    assert process["benchmark"] == "serving"
    assert (given["rate"], given["max_wait"], given["measure_time"]) == ([25, 50], 100, 0.5)
    assert (given["max_batch_size"], given["sm_count"]) == ([1], [33])


def test_a_sweep_is_not_resumed(sweep):
    sweep.document(f"--partition 1g {BRIEF}")
    before = (sweep.folder / "out/run.json").read_text()

    done = sweep.gpuvet("run", "--resume", "out", env=sweep.env())

    assert done.returncode == 2
    assert "run gpuvet partition sweep again" in done.stderr
    assert (sweep.folder / "out/run.json").read_text() == before


@pytest.mark.parametrize(
    ("line", "keys"),
    [
        ("--partition 1g,2g 4g.40gb", "sm_1g.10gb_x1 sm_2g.20gb_x1 sm_4g.40gb_x1"),
        ("--partition 3g whole --slo p99=5ms", "sm_3g.40gb_x2 time_x1"),
        ("--tenants 4 --method sm mps time", "sm_1g.20gb_x4 mps_1of4_x4 time_x4"),
        ("--tenants 1,8", "time_x1 sm_1of8_x8"),
        ("--method time", "time_x1 time_x7 time_x3 time_x2"),
        ("--method mps --partition whole --tenants 4", "mps_x4"),
        ("--method sm mig --partition 2c.7g --tenants max", "mig_2c.7g.80gb_x3 sm_2c.7g.80gb_x3"),
        ("--gpu 1 0 1 --partition 1/2", "sm_1of2_x1_gpu1 sm_1of2_x1_gpu0"),
        ("--no-gpu", "time_x1 time_x2"),
    ],
)
def test_flags_become_layouts(sweep, line, keys):
    assert sweep.keys(f"{line} --no-interference") == keys.split()
    assert not (sweep.folder / "out").exists()


def test_interference_is_measured_once_for_each_method_and_size_that_leaves_room(sweep):
    keys = sweep.keys("--method sm time --partition 1g 4g --tenants 1 2")

    assert [key for key in keys if "neighbour" in key] == ["sm_1g.10gb_x2_neighbour", "time_x2_neighbour"]


def test_sizes_are_this_cards_own_or_else_fractions(sweep):
    Mig(sweep.machine, 0, "A30")
    sweep.machine.gpus[1].update(name="NVIDIA L40S", compute_capability=89, sm_count=142)

    assert sweep.keys(BRIEF) == ["time_x1", "sm_1g.6gb_x4", "sm_2g.12gb_x2"]
    assert sweep.keys(f"--gpu 1 {BRIEF}") == ["time_x1", "sm_1of8_x8", "sm_1of4_x4", "sm_1of2_x2"]
    done = sweep(f"--gpu 1 --partition 2g.20gb {BRIEF}")
    assert "1g is a seventh" in done.stderr
    assert sweep.tenants()[0]["parameters"]["sm_count"] == [40]


def test_migprofilers_names_are_understood(sweep):
    line = "--model distilbert-base-cased bert-large-cased --bs 8,2 --seq_len 32 --num_threads 4 --num_batches 100"

    jobs = sweep.document(f"{line} --partition 7g --dry-run")["jobs"]

    assert [job["model"] for job in jobs] == ["distilbert", "bert-large"]
    given = jobs[0]["parameters"]
    assert (given["batch_size"], given["seq_len"], given["num_threads"], given["num_steps"]) == ([2, 8], [32], 4, 100)
    assert [job["parameters"]["model_options"] for job in jobs] == [["vocab_size=28996"]] * 2


def test_a_gpu_with_mig_on_is_shared_only_by_its_slices(sweep):
    sweep.mig.stage("3g.40gb@0", "3g.40gb@4")

    assert "--mig-device-id" in sweep.refusal(BRIEF)
    assert "a partition has at least 8" in sweep.refusal("--method mig sm --partition 1/20")
    sweep.document(f"--mig-device-id 1 --partition 1/2 {BRIEF}")

    (process,) = sweep.tenants()
    assert (process["env"]["CUDA_VISIBLE_DEVICES"], process["parameters"]["sm_count"]) == (sweep.mig.uuids()[1], [30])
    assert sweep.mig.calls() == []


def test_a_slice_is_found_on_whichever_gpu_has_it(sweep):
    second = Mig(sweep.machine, 1)
    second.stage("3g.40gb@0")

    for name in ("0", second.uuids()[0]):
        assert sweep.document(f"--mig-device-id {name} --dry-run")["gpus"][0]["uuid"] == second.uuids()[0]


def test_a_machine_without_a_gpu_is_told_of_the_cpu(sweep):
    sweep.machine.remove_driver()

    assert "--no-gpu" in sweep.refusal(BRIEF, exit_code=3)
    assert layouts(sweep.document(f"--no-gpu --tenants 2 {BRIEF}")) == ["time slicing x2"]
    assert json.loads((sweep.folder / "out/run.json").read_text())["state"] == "complete"


MANY = ",".join(map(str, range(1, 61)))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--model Mine.pt", "--model custom --model-option model_file=Mine.pt"),
        ("--model custom", "custom needs --model-option model_file="),
        ("--model resnet5", "--model: unknown model 'resnet5'; did you mean 'resnet50'?"),
        ("--workload serv", "did you mean 'serving'?"),
        ("--method mpss", "did you mean 'mps'?"),
        ("--batch-size 0", "--batch-size: parameter 'batch_size' must be at least 1"),
        ("--batch-size ,", "--batch-size: it needs a value"),
        ("--tenants 49", "from 1 to 48, or max"),
        ("--partition 5g", "--partition: this GPU has no MIG profile '5g'"),
        ("--partition 3x2g", "several slices"),
        ("--partition 3/2", "not a fraction"),
        ("--partition 1/40", "a partition has at least 8"),
        ("--partition 4g --tenants 2", "nothing to measure: only 1 of 4g.40gb fits on GPU 0"),
        ("--slo 20ms", "--slo: "),
        ("--workload training --rate 5", "--rate: blocking-training of resnet50 has no use for it"),
        ("--model-option num_clases=3", "did you mean 'num_classes'?"),
        ("--model-option sample_count=3", "unknown option of resnet50 'sample_count'"),
        ("--model resnet50-cased", "unknown model 'resnet50-cased'"),
        ("--model bert-base bert-base-cased", "a second shape of bert-base"),
        ("--model bert-base --transport http", "--transport: requests over HTTP are JPEG images"),
        ("--model bert-base --seq-len 64 513", "--seq-len: bert-base has positions for 512 tokens, not for 513"),
        ("--model bert-base --model-option max_position_embeddings=32", "positions for 32 tokens, not for 64"),
        ("--gpu 7", "--gpu: no GPU has the index or UUID '7'"),
        ("--no-gpu --method mps", "needs a GPU"),
        (f"--batch-size {MANY} --rate {MANY}", "at most 5000"),
    ],
)
def test_bad_input_is_refused_with_its_cause(sweep, line, cause):
    assert cause in sweep.refusal(line)
