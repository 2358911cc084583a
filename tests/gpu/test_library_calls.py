"""cublas-function and cudnn-function."""

import json

import pytest
from e2e.single_benchmark import run_benchmark

from .figures import BRIEFLY, assert_clean, assert_measured, assert_reports, own_metrics


def word(call):
    return json.dumps(call, separators=(",", ":"))


def times(outcome):
    return [name for name in own_metrics(outcome) if name.endswith("_time")]


@pytest.fixture(scope="module")
def cudnn(new_gpuvet):
    gpuvet = new_gpuvet()
    (worker,) = (one for one in json.loads(gpuvet("version", "--json").stdout)["workers"] if one["name"] == "dnn")
    if not worker["available"]:
        pytest.skip(worker["reason"])
    return lambda line: run_benchmark(new_gpuvet(), "cudnn-function", *line.split())


def test_every_default_cublas_call_is_timed_and_right(run):
    outcome = run(f"cublas-function {BRIEFLY}")
    assert len(times(outcome)) == 19, outcome.output
    assert_reports(outcome, times(outcome))
    # No GPU does 15 GFLOP in FP32 within 50 us.
    assert outcome.metrics["name_cublassgemm_k_1024_m_1024_n_7168_transa_1_transb_0_time"] > 50


def test_own_cublas_calls_take_the_steps_given_and_a_bound_that_none_can_meet_fails_the_gpu(run):
    shape = {"m": 33, "n": 20, "k": 70, "transa": 1, "transb": 1}
    tensor = {"name": "cublasGemmStridedBatchedEx", "datatype": "float", "use_tensor_core": True, "batchCount": 3}
    calls = " ".join(word(call | shape) for call in (tensor, {"name": "cublasCgemm"}, {"name": "cublasSgemm"}))
    line = f"cublas-function --num_warmup 5 --num_steps 4 --num_in_step 10 --config_json_str {calls}"
    stem = "name_cublascgemm_k_70_m_33_n_20_transa_1_transb_1"
    constant = run(f"{line} --random_data false")
    assert_clean(constant)
    assert len(constant.figure(f"{stem}_time")["samples"]) == 4

    strict = run(f"{line} --correctness --eps 1e-15")
    assert strict.exit_code == 1, strict.output
    assert strict.metrics[f"{stem}_correctness"] == 0
    assert strict.metrics[f"{stem}_error_rate"] > 0.5


def test_every_default_cudnn_call_is_timed_and_right_or_said_to_be_left_out(cudnn):
    outcome = cudnn(BRIEFLY)
    assert_reports(outcome, times(outcome))
    assert len(times(outcome)) + outcome.messages("note").count("is left out") == 18
    assert sum("_algo_1_" in name for name in times(outcome)) == 15, outcome.messages("note")


def test_own_cudnn_calls_are_right_and_one_without_a_kernel_has_no_figure(cudnn):
    common = {"arrayLength": 2, "convType": 0, "inputType": 0, "tensorOp": False, "mode": 0}
    common |= {"padA": [1, 2], "filterStrideA": [2, 1], "dilationA": [1, 2], "filterDims": [8, 4, 3, 2]}

    def call(name, x_side="input", y_side="output"):
        x = {f"{x_side}Dims": [2, 4, 9, 6], f"{x_side}Stride": [216, 54, 6, 1]}
        y = {f"{y_side}Dims": [2, 8, 5, 8], f"{y_side}Stride": [320, 40, 8, 1]}
        return {"name": f"cudnnConvolution{name}"} | common | x | y

    chosen = [call("Forward"), call("BackwardFilter"), call("BackwardData", "output", "input")]
    # cuDNN has never had a direct convolution.
    calls = " ".join(map(word, [call("Forward") | {"algo": 3}, *chosen]))
    outcome = cudnn(f"--num_warmup 1 --num_steps 4 --num_in_step 10 --config_json_str {calls}")
    assert (outcome.exit_code, outcome.messages("mismatch")) == (3, ""), outcome.output
    (problem,) = outcome.messages("problem").splitlines()
    assert "could not run algorithm 3" in problem
    assert outcome.messages("note").count("cuDNN chose algorithm") == len(times(outcome)) == 3
    for name in times(outcome):
        assert_measured(outcome.figure(name))
