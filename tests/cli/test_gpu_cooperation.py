"""Lanes that meet on different paths, and the memory that cooperative groups expect from CUDA's driver."""

from pathlib import Path

import numpy as np
import pytest
from harness import refusal, report, systole

LANE = np.arange(32)
X = np.random.default_rng(0).integers(1, 1000, 32, np.int32)
V = X + 1000 * (LANE % 3)


def module(body):
    """%x holds the lane's element of x, and %result goes to its element of y."""
    Path("k.ptx").write_text(""".version 8.0
.target sm_80
.address_size 64
.entry k(.param .u64 x, .param .u64 y) {
  .reg .b32 %lane, %x, %result, %r<8>;
  .reg .b64 %from, %to, %d<4>;
  .reg .pred %p<4>;
  mov.u32 %lane, %laneid;
  ld.param.u64 %from, [x];
  ld.param.u64 %to, [y];
  mad.wide.u32 %from, %lane, 4, %from;
  mad.wide.u32 %to, %lane, 4, %to;
  ld.global.u32 %x, [%from];
""" + body + "done: st.global.u32 [%to], %result;\n}\n")
    np.save("x", X)


def launch(steps="args: [x, y]", x="{file: x.npy}"):
    Path("k.yaml").write_text(f"""kernel: k.ptx
grid: [1]
block: [32]
buffers: {{x: {x}, y: {{dtype: i32, shape: [32]}}, z: {{dtype: i32, shape: [32]}}}}
{steps}
""")
    return "k.yaml -p a100"


def three_paths(*exchanges):
    """Lane i takes path i % 3, which has its element of V in %v. Each path has registers of its own."""
    paths = "".join(f"path{i}: add.s32 %r{i + 1}, %x, {1000 * i}; {exchange.replace('%v', f'%r{i + 1}')}; bra done;\n"
                    for i, exchange in enumerate(exchanges))
    module("rem.u32 %r0, %lane, 3; setp.eq.u32 %p1, %r0, 1; setp.eq.u32 %p2, %r0, 2; @%p1 bra path1; @%p2 bra path2;\n"
           + paths)


@pytest.mark.parametrize("exchanges, expected", [
    ([f"shfl.sync.bfly.b32 %result, %v, {step}, 31, -1" for step in (1, 2, 3)], V[LANE ^ (1 + LANE % 3)]),
    (["shfl.sync.down.b32 %result, %v, 1, 31, -1"] * 2
     + ["shfl.sync.down.b32 %r5|%p3, %v, 4, 31, -1; selp.b32 %result, %r5, 0, %p3"],
     np.where(LANE % 3 == 2, np.pad(V, (0, 4))[4:], V[np.minimum(LANE + 1, 31)])),
    (["redux.sync.add.s32 %result, %v, -1"] * 3, [V.sum()] * 32),
    (["setp.gt.s32 %p3, %v, 1500; vote.sync.ballot.b32 %result, %p3, -1"] * 3,
     np.packbits(V > 1500, bitorder="little").view(np.int32).repeat(32)),
    # The halves of the warp meet apart.
    (["setp.lt.u32 %p3, %lane, 16; selp.b32 %r5, 0xffff, 0xffff0000, %p3; redux.sync.min.s32 %result, %v, %r5"] * 3,
     V.reshape(2, 16).min(1).repeat(16)),
])
def test_lanes_exchange_values_across_paths(exchanges, expected):
    three_paths(*exchanges)
    cycles = report(f"{launch()} --out y=y.npy")["cycles"]
    np.testing.assert_array_equal(np.load("y.npy"), expected)
    assert report(f"{launch()} --timing-only")["cycles"] == cycles


def test_exchanges_of_different_kinds_do_not_meet():
    three_paths(*[f"redux.sync.{kind}.s32 %result, %v, -1" for kind in ("add", "add", "min")])
    assert "waits for other lanes of the warp" in systole(f"run {launch()}", status=1).stderr


def test_a_missing_value_crosses_paths_too():
    three_paths("redux.sync.add.s32 %result, %v, -1", "redux.sync.add.s32 %result, 1, -1",
                "redux.sync.add.s32 %r5, 1, -1; nanosleep.u32 %r5; mov.b32 %result, 0")
    assert "the buffer x" in systole(f"run {launch(x='{dtype: f32, shape: [32]}')} --timing-only", status=1).stderr


def test_each_launch_has_a_grid_barrier_of_its_own():
    module("mov.u32 %r1, %envreg1; mov.u32 %r2, %envreg2; mov.b64 %d0, {%r2, %r1}; atom.add.u32 %result, [%d0+4], 1;\n")
    report(launch("steps: [{args: [x, y]}, {args: [x, z], stream: 1}]") + " --out y=y.npy --out z=z.npy")
    assert sorted(np.load("y.npy")) == sorted(np.load("z.npy")) == list(LANE)


def test_a_grid_that_synchronises_must_fit_at_once():
    module("mov.u32 %r1, %envreg1; mov.u32 %r2, %envreg2; mov.b64 %d0, {%r2, %r1}; atom.add.u32 %result, [%d0+4], 1;\n")
    small = "--set sm.count=2 --set sm.blocks=3"
    report(f"{launch('steps: [{args: [x, y], grid: [6]}]')} {small}")
    message = refusal(f"run {launch('steps: [{args: [x, y], grid: [7]}]')} {small}")
    assert "grid.sync(), so all its 7 blocks must run at once, but the GPU holds 6" in message
    module("atom.add.u32 %result, [%from], 1;\n")
    report(f"{launch('steps: [{args: [x, y], grid: [7]}]')} {small}")


def test_an_explicit_cluster_must_be_given():
    module("mov.u32 %result, 0; mov.pred %p1, %is_explicit_cluster; @%p1 mov.u32 %result, 1;\n")
    ptx = Path("k.ptx")
    ptx.write_text(ptx.read_text().replace("sm_80", "sm_90").replace("y) {", "y) .explicitcluster {"))
    assert ".explicitcluster" in refusal(f"run {launch()}".replace("a100", "h100"))
    report(f"{launch('steps: [{args: [x, y], cluster: [1]}]')} --out y=y.npy".replace("a100", "h100"))
    assert np.load("y.npy").all()


def test_the_reserved_scratch_is_apart_from_the_kernels_shared_memory():
    module(""".shared .align 4 .b32 own[32];
  mov.u32 %r1, own; mad.lo.u32 %r1, %lane, 4, %r1; st.shared.u32 [%r1], %x;
  mov.u32 %r2, %reserved_smem_offset_1; mad.lo.u32 %r2, %lane, 4, %r2;
  st.shared.u32 [%r2], 0; st.shared.u32 [%r2+160], %lane;
  bar.sync 0;
  ld.shared.u32 %r3, [%r1]; ld.shared.u32 %r4, [%r2+160]; add.s32 %result, %r3, %r4;
""")
    report(f"{launch()} --out y=y.npy")
    np.testing.assert_array_equal(np.load("y.npy"), X + LANE)
