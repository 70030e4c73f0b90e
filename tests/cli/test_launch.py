"""Launch files."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from harness import refusal, report, systole
from kernels import HEADER, build

SCALE = """
void k(const float* x, float* y, int32_t n, float by) {
  if (read_control(control::kCoreIndex) == 0) for (int i = 0; i < n; ++i) y[i] = x[i] * by;
}
SYSTOLE_KERNEL(k);"""

LAUNCH = """kernel: k.elf
buffers:
  x: {file: x.npy}
  y: {dtype: f32, shape: [2, 3]}
args: [x, y, {i32: 5}, {f32: 0.5}]
"""


@pytest.fixture(scope="module")
def scale_elf(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scale")
    (folder / "k.cpp").write_text(HEADER + SCALE)
    systole(f"cc {folder}/k.cpp -o {folder}/k.elf")
    return folder / "k.elf"


@pytest.fixture(autouse=True)
def files(scale_elf, in_scratch_folder):
    Path("in").mkdir()
    shutil.copy(scale_elf, "in/k.elf")
    np.save("in/x.npy", np.arange(1.0, 7.0))
    Path("in/k.yaml").write_text(LAUNCH)


def test_paths_are_relative_to_the_file_and_other_buffers_start_as_zeros():
    np.save("want", [[0.5, 1, 1.5], [2, 2.5, 0]])
    assert report("in/k.yaml --expect y=want.npy")["check"] == "pass"
    assert report("in/k.yaml --expect y=want.npy --from-host")["check"] == "pass"
    Path("in/x.npy").unlink()
    np.save("other", np.full(8, 4, np.float32))
    assert report("in/k.yaml --in x=other.npy --expect y=want.npy --out y=y.npy", status=1)["check"] == "fail"
    assert np.load("y.npy").tolist() == [[2, 2, 2], [2, 2, 0]]


def test_a_buffer_can_live_in_cmem():
    Path("in/k.yaml").write_text(LAUNCH.replace("x.npy", "x.npy, memory: cmem"))
    memory = report("in/k.yaml -p tpu-v4")["memory"]
    assert (memory["cmem"]["read_bytes"], memory["hbm"]["read_bytes"]) == (20, 0)
    assert "CMEM" in refusal("run in/k.yaml -p tpu-v5e")


def test_arguments_of_every_type_arrive_bit_for_bit():
    source = r"""
void k(float a, Bf16 b, F16 c, F8E4M3 d, F8E5M2 e, int8_t f, uint8_t g, int32_t h, uint32_t i, int64_t j, uint64_t l,
       bool m, Address n, const Array& o) {
  printf("%g %g %x %x %x %d %u %d %u %d %u %d ", a, to_float(b), c.bits, d.bits, e.bits, f, g, h, i, j, l, m);
  printf("%d %u %u %u", n == o.address, o.planes, o.rows, o.cols);
}
SYSTOLE_KERNEL(k);"""
    launch = """buffers: {z: {dtype: u8, shape: [2, 3, 4, 5]}}
args: [{f32: -.inf}, {bf16: 1.01}, {f16: 1}, {f8e4m3: 448}, {f8e5m2: -2}, {i8: -128}, {u8: 0xff}, {i32: -5},
  {u32: 4e9}, {i64: -9223372036854775808}, {u64: 18446744073709551615}, {bool: True}, z, z]"""
    build(source, launch)
    assert systole("run k.yaml").stderr == (
        "-inf 1.00781 3c00 7e c0 -128 255 -5 4000000000 -9223372036854775808 18446744073709551615 1 1 6 4 5\n"
    )


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("buffers", "bufers", 'k.yaml:2: unknown key "bufers" (try kernel, buffers or args); did you mean "buffers"?'),
        ("shape", "shap", 'k.yaml:4: unknown key "shap"'),
        ("args", "grid: [2]\nargs", 'k.yaml:5: "grid" is only for PTX'),
        ("args", "shared_bytes: 8\nargs", '"shared_bytes" is only for PTX'),
        ("[x,", "[{tensor_map: x, box: [1]},", '"tensor_map" is only for PTX'),
        ("kernel: k.elf", "", "names no kernel"),
        ("k.elf", "k.cpp", "k.yaml:1: that is a source"),
        ("k.elf", "x.npy", "k.yaml:1: in/x.npy"),
        ("x.npy", "z.npy", 'k.yaml:3: there is no file "in/z.npy"'),
        ("x.npy", "x.npy, shape: [5]", "k.yaml:3: x is [5], but in/x.npy holds [6]"),
        ("dtype: f32, ", "", "k.yaml:4: y has no dtype"),
        ("dtype: f32", "dtype: bf15", 'did you mean "bf16"'),
        ("dtype: f32", "dtype: i32", "argument 2 is the buffer y, of i32, but in/k.elf takes a buffer of f32 there"),
        ("[2, 3]", "6", "k.yaml:4: a shape is a list"),
        ("[2, 3]", "[2, 0]", "at least 1"),
        ("[2, 3]", "[1,024]", "no separators"),
        ("[2, 3]", "[1e6, 1e6]", "device memory"),
        (", {f32: 0.5}", "", "k.yaml:5: there are 3 args, but in/k.elf takes 4"),
        ("{i32: 5}", "{f32: 5}", "argument 3 is a number of type f32, but in/k.elf takes {i32: N} there"),
        ("{i32: 5}", "x", "argument 3 is the buffer x"),
        ("{i32: 5}", "5", "needs its type"),
        ("{i32: 5}", "{i32: 2147483648}", "not a number that i32 can hold"),
        ("{i32: 5}", "{i32: 5.5}", "k.yaml:5"),
        ("0.5", "1e39", "not a number that f32 can hold"),
        ("0.5", "0,5", "a type and a number"),
        ("[x,", "[xx,", 'unknown buffer "xx"'),
    ],
)
def test_a_mistake_is_refused_with_its_line(old, new, message):
    Path("in/k.yaml").write_text(LAUNCH.replace(old, new))
    assert message in refusal("run in/k.yaml --json report.json")


@pytest.mark.parametrize(
    "options, message",
    [
        ("--check", "use --expect"),
        ("--m 4", "not an option of a launch file"),
        ("-p array", "no scalar core"),
        ("--in z=in/x.npy", "not a buffer"),
        ("--json in/k.yaml", "already reads or writes"),
        ("--out y=in/k.elf", "already reads or writes"),
    ],
)
def test_options_that_cannot_apply_are_refused(options, message):
    assert message in refusal(f"run in/k.yaml {options}")
