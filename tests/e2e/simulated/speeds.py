"""Stands in for the workers of `node weights`, with the speeds and faults that weighing.py wrote."""

import json
import os
import sys
import time

FOLDER = sys.argv[1]
REQUEST = json.loads(sys.stdin.readline())
PARAMETERS = REQUEST["parameters"]
UUID = PARAMETERS.get("device") or os.environ["CUDA_VISIBLE_DEVICES"]
EVENTS = os.fdopen(int(os.environ["GPUVET_EVENT_FD"]), "w", buffering=1)


def send(event, **fields):
    print(json.dumps({"event": event, **fields}), file=EVENTS)


def partition_figures(gpu):
    sms, figures = PARAMETERS["sm_count"][0] // 8 * 8, {}
    for batch in PARAMETERS["batch_size"]:
        stem, step = f"fp32_graph_sm{sms}_x1_b{batch}", gpu["fixed_ms"] + batch * 132 / sms / gpu["speed"] / 10
        figures |= {f"{stem}_sm_count": sms, f"{stem}_slo_latency": 2 * step, f"{stem}_latency": step}
    return figures


def model_figures(gpu):
    is_automatic = PARAMETERS["batch_size"] == "auto"
    batch = gpu["fits"] if is_automatic else int(PARAMETERS["batch_size"])
    if batch > gpu["fits"]:
        message = f"out of memory: a batch_size of {batch} does not fit; {gpu['fits']} would fit"
        send("problem", message=message, kind="batch_too_large")
        return {}
    step = gpu["fixed_ms"] + batch / gpu["speed"] / 10
    figures = {"fp32_graph_train_step_time_99": 2 * step, "fp32_graph_train_step_time": step}
    return figures | ({"fp32_graph_train_batch_size": batch} if is_automatic else {})


def figures_of(gpu):
    if REQUEST["benchmark"] == "blocking-inference":
        return partition_figures(gpu)
    rates = {
        "gemm-flops": ("bf16_tc_flops", 700e3 * gpu["speed"]),
        "tensor-flops": ("sustained_flops", 800 * gpu["speed"]),
        "gpu-stream": ("STREAM_TRIAD_double_gpu_0_buffer_536870912_block_512_bw", 3000 * gpu["memory"]),
    }
    return dict([rates[REQUEST["benchmark"]]]) if REQUEST["benchmark"] in rates else model_figures(gpu)


def main():
    with open(f"{FOLDER}/speeds") as file:
        gpus = json.load(file)
    gpu = list(gpus.values())[int(UUID)] if UUID.isdigit() else gpus[UUID]
    with open(f"{FOLDER}/requests", "a") as file:
        file.write(json.dumps(REQUEST | {"device": UUID}) + "\n")
    send("hello", protocol=1)
    send("ready")
    if json.loads(sys.stdin.readline())["command"] != "go":
        return
    time.sleep(gpu["delay"])
    for metric, value in figures_of(gpu).items():
        send("figure", metric=metric, value=value, device=UUID, telemetry=gpu["telemetry"])
    for event in gpu["events"]:
        send(**event)
    if gpu["crashes"]:
        os._exit(139)
    send("end")


main()
