"""`systole cc` on CUDA, the header that it includes, and the PTX that the build ships."""

import math
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT, SYSTOLE, refusal, systole

HOPPER = "__global__ void k() { systole::gpu::launch_dependents(); }"


def target_of(ptx):
    return re.search(r"^\.target (\w+)", Path(ptx).read_text(), re.MULTILINE)[1]


def compile_cuda(source, options=""):
    Path("k.cu").write_text(source)
    systole(f"cc k.cu -o k.ptx {options}")
    return target_of("k.ptx")


def run_on(x, rows, gpu="a100"):
    """Runs k(x, y) with a thread for each element of x. y has `rows` rows like x."""
    np.save("x.npy", x)
    Path("k.yaml").write_text(
        f"kernel: k.ptx\ngrid: [1]\nblock: [{x.size}]\nargs: [x, y]\n"
        f"buffers: {{x: {{file: x.npy}}, y: {{dtype: f32, shape: [{rows}, {x.size}]}}}}"
    )
    printed = systole(f"run k.yaml -p {gpu} --out y=y.npy").stderr
    return np.load("y.npy"), printed


def test_an_ordinary_kernel_runs_on_every_gpu():
    compile_cuda("""#include <cuda_runtime.h>
        #include <cuda_fp16.h>
        #include <cstdio>
        #include <cstdint>
        __global__ void __launch_bounds__(64) k(const float* __restrict__ x, float* y) {
          __shared__ float reversed[64];
          const std::uint32_t i = blockIdx.x * blockDim.x + threadIdx.x;
          assert(i < 64);
          reversed[63 - i] = __ldg(x + i);
          __syncthreads();
          float sum = reversed[i];
          for (int lanes = warpSize / 2; lanes > 0; lanes /= 2) sum += __shfl_xor_sync(~0U, sum, lanes);
          y[i] = sum;
          y[64 + i] = __shfl_up_sync(~0U, double(x[i]), 1, 8) + __popc(__ballot_sync(~0U, x[i] < 5));
          const half2 pair = __floats2half2_rn(x[i], 2);
          y[128 + i] = __high2float(__hmul2(pair, pair)) + __bfloat162float(__float2bfloat16(min(x[i], 9)));
          atomicAdd(y + 192 + i % 2, x[i]);
          if (i == 3) printf("%u: %.1f\\n", i, x[i]);
        }""")
    x = np.arange(64, dtype=np.float32)
    for gpu in ("a100", "h100", "rtx-4000-ada"):
        y, printed = run_on(x, 4, gpu)
        assert printed == "3: 3.0\n"
        np.testing.assert_array_equal(y[0], np.repeat([x[32:].sum(), x[:32].sum()], 32))
        np.testing.assert_array_equal(y[1], x - (x % 8 > 0) + 5 * (x < 32))
        np.testing.assert_array_equal(y[2], 4 + np.minimum(x, 9))
        np.testing.assert_array_equal(y[3, :2], [x[::2].sum(), x[1::2].sum()])


def test_elementary_functions_are_within_a_few_units_in_the_last_place():
    functions = {
        "expf(v)": np.exp, "expm1f(v)": np.expm1, "logf(v)": np.log, "log2f(v)": np.log2, "log1pf(v)": np.log1p,
        "sinf(v)": np.sin, "cosf(v)": np.cos, "tanhf(v)": np.tanh, "erff(v)": np.vectorize(math.erf),
        "sqrtf(v)": np.sqrt, "powf(v, 3)": lambda v: v**3, "powf(v, 0.75F)": lambda v: v**0.75,
        "exp(log(double(v)))": lambda v: np.exp(np.log(v)),
    }  # fmt: skip
    body = "".join(f"y[{row} * blockDim.x + threadIdx.x] = {call};" for row, call in enumerate(functions))
    compile_cuda(f"__global__ void k(const float* x, float* y) {{ const float v = x[threadIdx.x]; {body} }}")
    numbers = np.random.default_rng(0)
    x = np.r_[0, 1, -1, np.inf, np.nan, 1e-40, numbers.normal(0, 1, 506) * 10 ** numbers.uniform(-3, 2, 506)]
    x = x.astype(np.float32)
    y, _ = run_on(x, len(functions))
    with np.errstate(all="ignore"):
        for got, (call, exact) in zip(y, functions.items()):
            np.testing.assert_allclose(got, exact(x.astype(float)).astype(np.float32), 6e-7, 3e-45, err_msg=call)


def test_the_target_is_the_oldest_that_serves_unless_one_is_named():
    assert compile_cuda("__global__ void k() {}") == "sm_80"
    assert compile_cuda("__global__ void k() {}", "-p h100") == "sm_90a"
    assert compile_cuda("__global__ void k() {}", "--arch sm_86") == "sm_86"
    assert compile_cuda(HOPPER) == "sm_90a"


@pytest.mark.parametrize(
    "source, options, message",
    [
        (HOPPER, "-p a100", "needs sm_90, but the target is sm_80"),
        (HOPPER, "-p tpu-v5e", "CUDA needs a GPU"),
        (HOPPER, "--arch sm_70", "try sm_80"),
        (HOPPER, "k.cu", "one .cu file"),
        ("__global__ void k() { oops(); }", "", "k.cu:1:23: error"),
        ("#include <cub/cub.cuh>", "", "no CUDA toolkit"),
        ("__global__ void k() {}\nint main() { k<<<1, 1>>>(); }", "", "a launch file takes the place"),
        ("__device__ void k() {}", "", "it has no kernel"),
    ],
)
def test_a_failed_compile_says_why(source, options, message):
    Path("k.cu").write_text(source)
    assert message in refusal(f"cc k.cu -o k.ptx {options}")


@pytest.mark.skipif(not shutil.which("ptxas"), reason="ptxas is not installed")
def test_ptxas_takes_every_shipped_kernel_without_spills_or_serialised_wgmma():
    def assemble(source):
        ptx = SYSTOLE.parents[1] / f"share/systole/kernels/{source.stem}.ptx"
        command = ["ptxas", "-v", f"-arch={target_of(ptx)}", ptx, "-o", f"{source.stem}.cubin"]
        return subprocess.run(command, capture_output=True, text=True, check=True).stderr

    with ThreadPoolExecutor(2) as pool:
        said = "".join(pool.map(assemble, sorted((ROOT / "sw/gpu").glob("*.cu"))))
    assert "Performance Loss" not in said
    kernels = re.findall(r"entry function '(\w+)'.*?(\d+) bytes spill stores.*?Used (\d+) registers", said, re.DOTALL)
    assert [name for name, spilled, _ in kernels if spilled != "0"] == []

    # The planner states these counts when it launches the mma kernels.
    table = (ROOT / "sw/hal/kernels/gpu_matmul.hpp").read_text()
    stated = {f"{m}x{n}": int(count) for m, n, count in re.findall(r"X\((\d+), (\d+), \d+, \d+, \d+, (\d+)\)", table)}
    used = [(name, int(count)) for name, _, count in kernels if re.fullmatch(r"mma_\w+_(kn|nk)_\d+x\d+", name)]
    assert used and [name for name, count in used if count > stated[name.split("_")[-1]]] == []
