"""Every test here runs on the first visible GPU, and skips where there is none."""

import ctypes
import os

import pytest
from e2e.conftest import Gpuvet, build_dir  # noqa: F401
from e2e.single_benchmark import run_benchmark

# Of CUdevice_attribute.
COMPUTE_CAPABILITY_MAJOR = 75
COMPUTE_CAPABILITY_MINOR = 76
MULTIPROCESSOR_COUNT = 16


class Gpu:
    def __init__(self, driver):
        device = ctypes.c_int()
        assert driver.cuDeviceGet(ctypes.byref(device), 0) == 0

        def attribute(which):
            value = ctypes.c_int()
            assert driver.cuDeviceGetAttribute(ctypes.byref(value), which, device) == 0
            return value.value

        self.capability = 10 * attribute(COMPUTE_CAPABILITY_MAJOR) + attribute(COMPUTE_CAPABILITY_MINOR)
        self.sm_count = attribute(MULTIPROCESSOR_COUNT)


@pytest.fixture(scope="session")
def gpu():
    """Asked of the driver, since a gpuvet that overlooked the GPU must fail these tests and not skip them."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        pytest.skip("no GPU: there is no NVIDIA driver")
    if status := driver.cuInit(0):
        pytest.skip(f"no GPU: cuInit gave error {status}")
    return Gpu(driver)


@pytest.fixture(scope="session")
def new_gpuvet(gpu, build_dir, tmp_path_factory):  # noqa: F811
    if not (build_dir / "libexec/gpuvet/gpuvet-cuda").is_file():
        pytest.skip("this build has no GPU workers")

    def make():
        gpuvet = Gpuvet(build_dir / "bin/gpuvet", tmp_path_factory.mktemp("gpu"))
        gpuvet.env["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
        return gpuvet

    return make


@pytest.fixture(scope="session")
def run(new_gpuvet):
    """Takes the words after `gpuvet benchmark run`, and gives the Outcome."""
    return lambda line: run_benchmark(new_gpuvet(), *line.split())
