"""PyTorch's matrix product on the kind of data, and with the timing, of gemm-flops's burst rate."""

import statistics
import time
from collections.abc import Callable

import torch

SIDE = 8192
WINDOW_S = 0.005
REST_S = 0.06
BURSTS = 15
HOLD_CYCLES = 2_000_000

FLOAT_TYPES = {
    "fp64_tc": torch.float64,
    "fp32": torch.float32,
    "tf32_tc": torch.float32,
    "bf16_tc": torch.bfloat16,
    "fp16_tc": torch.float16,
}


def uniform(dtype: torch.dtype) -> torch.Tensor:
    return (torch.rand(SIDE, SIDE, device="cuda", dtype=torch.float64) * 2 - 1).to(dtype)


def products(precision: str) -> list[Callable[[], object]]:
    """One for each layout that PyTorch takes. torch.matmul has no 8-bit types, so those use its other products."""
    if precision == "int8_tc":
        a, b = (torch.randint(-128, 128, (SIDE, SIDE), device="cuda", dtype=torch.int8) for _ in range(2))
        return [lambda: torch._int_mm(a, b.t())]
    if precision == "fp8_tc":
        a, b = uniform(torch.float8_e4m3fn), uniform(torch.float8_e4m3fn)
        one = torch.ones((), device="cuda")
        return [lambda: torch._scaled_mm(a, b.t(), one, one, out_dtype=torch.bfloat16, use_fast_accum=True)]
    torch.backends.cuda.matmul.allow_tf32 = precision == "tf32_tc"
    a, b, out = (uniform(FLOAT_TYPES[precision]) for _ in range(3))
    return [lambda: torch.matmul(a, b.t(), out=out), lambda: torch.matmul(a, b, out=out)]


def seconds_each(product: Callable[[], object], calls: int) -> float:
    start, stop = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    # Holds the stream while the calls are queued, as gpuvet does.
    torch.cuda._sleep(HOLD_CYCLES)
    start.record()
    for _ in range(calls):
        product()
    stop.record()
    stop.synchronize()
    return float(start.elapsed_time(stop)) / 1e3 / calls


def burst_teraflops(precision: str) -> float:
    """In the better layout."""
    rates = []
    for product in products(precision):
        seconds_each(product, 1)
        calls = max(1, round(WINDOW_S / seconds_each(product, 1)))
        times = []
        for _ in range(BURSTS):
            time.sleep(REST_S)
            times.append(seconds_each(product, calls))
        rates.append(2 * SIDE**3 / statistics.median(times) / 1e12)
    return max(rates)
