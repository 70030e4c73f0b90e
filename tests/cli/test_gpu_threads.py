"""How threads wait for one another, and what the SM says when they cannot."""

import json
from pathlib import Path

import numpy as np
import pytest
from harness import refusal, report, systole

HEAD = """.version 8.3
.target {target}
.address_size 64
.visible .entry k(.param .u64 data, .param .u64 other) {{
  .reg .pred p, q;
  .reg .b32 t, lane, warp, b, v, w, s, i;
  .reg .b64 base, second, own, x;
  .reg .f64 d<4>;
  .shared .align 16 .b32 words[256];
  .shared .align 8 .b64 bar;
  ld.param.u64 base, [data]; ld.param.u64 second, [other];
  mov.u32 t, %tid.x; and.b32 lane, t, 31; shr.u32 warp, t, 5; mov.u32 b, %ctaid.x; mov.u32 v, %ntid.x;
  mad.lo.u32 v, b, v, t; mad.wide.u32 own, v, 4, base; mov.u32 s, words; mad.lo.u32 s, t, 4, s; mov.u32 v, 0;
"""
FIRST_LINE = HEAD.count("\n") + 1


def write(body, name="k", target="sm_90a"):
    Path(f"{name}.ptx").write_text(HEAD.format(target=target) + body + "\nst.global.u32 [own], v;\n}\n")


def launch(body, block=32, grid=1, target="sm_90a", **more):
    write(body, target=target)
    buffers = {"y": {"dtype": "u32", "shape": [grid * block]}, "z": {"dtype": "u32", "shape": [64]}}
    file = {"kernel": "k.ptx", "grid": [grid], "block": [block], "buffers": buffers, "args": ["y", "z"], **more}
    Path("k.yaml").write_text(json.dumps(file))
    return "k.yaml -p h100"


def values(*arguments, **more):
    command = launch(*arguments, **more)
    with_values = report(f"{command} --out y=y.npy")
    assert report(f"{command} --timing-only")["cycles"] == with_values["cycles"]
    return np.load("y.npy").tolist()


def failure(*arguments, options="", **more):
    return systole(f"run {launch(*arguments, **more)} {options}", status=1).stderr


def test_a_lock_is_handed_round_the_lanes_of_several_warps_and_blocks():
    body = """spin: atom.acquire.gpu.global.cas.b32 w, [second], 0, 1; setp.ne.u32 p, w, 0; @p bra spin;
              ld.volatile.global.u32 v, [second+4]; add.u32 w, v, 1; st.volatile.global.u32 [second+4], w;
              st.release.gpu.global.u32 [second], 0;"""
    assert sorted(values(body, block=40, grid=2)) == list(range(80))


def test_lanes_that_loop_unequally_meet_again():
    body = """mov.u32 i, 0; again: add.u32 i, i, 1; setp.le.u32 p, i, lane; @p bra again;
              activemask.b32 v;"""
    assert values(body) == [0xFFFFFFFF] * 32


@pytest.mark.parametrize("meet", ["bar.warp.sync -1", "barrier.sync 0"])
def test_two_sides_of_a_branch_meet_at_different_barriers(meet):
    side = "st.shared.u32 [s], t; {}; xor.b32 s, s, 4; ld.shared.u32 v, [s]; {}"
    body = f"""and.b32 w, t, 1; setp.eq.u32 p, w, 0; @p bra even;
               {side.format(meet, "add.u32 v, v, 100; bra done;")} even: {side.format(meet, "")} done:"""
    assert values(body) == [(t ^ 1) + 100 * (t % 2) for t in range(32)]


def test_a_barrier_does_not_wait_for_threads_that_have_ended():
    body = "setp.ge.u32 p, t, 40; @p exit; setp.lt.u32 q, t, 35; bar.red.popc.u32 v, 0, q;"
    assert values(body, block=128) == [35] * 40 + [0] * 88


def test_a_consumer_waits_at_a_named_barrier_for_a_producer_that_only_arrives():
    body = """setp.eq.u32 p, warp, 0; @p bra consume;
              setp.eq.u32 q, warp, 2; @q bra done;
              nanosleep.u32 5000; st.shared.u32 [s], t; bar.arrive 3, 64; bra done;
              consume: bar.sync 3, 64; ld.shared.u32 v, [s+128]; done:"""
    assert values(body, block=96) == list(range(32, 64)) + [0] * 64


def test_blocks_of_a_cluster_read_one_anothers_shared_memory():
    body = """mad.lo.u32 w, b, 100, t; st.shared.u32 [s], w; barrier.cluster.arrive; barrier.cluster.wait;
              mov.u32 i, %cluster_ctarank; add.u32 i, i, 1; and.b32 i, i, 3; mapa.shared::cluster.u32 s, s, i;
              ld.shared::cluster.u32 v, [s]; barrier.cluster.arrive; barrier.cluster.wait;"""
    want = [(b // 4 * 4 + (b + 1) % 4) * 100 + t for b in range(8) for t in range(64)]
    assert values(body, block=64, grid=8, cluster=[4]) == want


MBARRIER = "setp.eq.u32 p, t, 0; @p mbarrier.init.shared.b64 [bar], {}; bar.sync 0;\n"
WAIT = "wait: mbarrier.try_wait.parity.shared.b64 q, [bar], 0; @!q bra wait;"


def test_try_wait_gives_up_when_its_own_thread_has_yet_to_arrive():
    body = MBARRIER.format(32) + """mbarrier.try_wait.parity.shared.b64 q, [bar], 0; selp.u32 v, 1, 2, q;
                                    mbarrier.arrive.shared.b64 _, [bar];"""
    assert values(body + WAIT) == [2] * 32


def test_one_lane_waits_on_an_mbarrier_for_the_rest_of_its_warp():
    body = MBARRIER.format(31) + f"""@!p bra others; {WAIT} ld.shared.u32 v, [s+124]; bra done;
                                     others: st.shared.u32 [s], t; mbarrier.arrive.shared.b64 _, [bar]; done:"""
    assert values(body) == [31] + [0] * 31


def test_warps_get_the_registers_that_others_give_up_or_are_told_why_not():
    body = """setp.lt.u32 p, warp, 4; @p bra less; setmaxnreg.inc.sync.aligned.u32 {}; mov.u32 v, 1; bra done;
              less: nanosleep.u32 1000; setmaxnreg.dec.sync.aligned.u32 24; done:"""
    assert values(body.format(168), block=256, registers=96) == [0] * 128 + [1] * 128
    assert "waits for more registers" in failure(body.format(176), block=256, registers=96)


def test_a_programmatic_launch_overlaps_the_kernel_before_and_sees_its_results():
    write("griddepcontrol.launch_dependents; nanosleep.u32 20000; add.u32 v, t, 1;", "first")
    write("nanosleep.u32 10000; griddepcontrol.wait; ld.global.u32 v, [own]; mul.lo.u32 v, v, 3;", "second")

    def microseconds(mode, cost="1us"):
        steps = [{"kernel": f"{name}.ptx", "grid": [1], "block": [32], "args": ["y", "y"], "launch": how}
                 for name, how in (("first", "graph"), ("second", mode))]  # fmt: skip
        Path("k.yaml").write_text(json.dumps({"buffers": {"y": {"dtype": "u32", "shape": [32]}}, "steps": steps}))
        result = report(f"k.yaml -p h100 --out y=y.npy --set launch.programmatic={cost}")
        assert np.load("y.npy").tolist() == [3 * (t + 1) for t in range(32)]
        return result["time_us"]

    assert microseconds("graph") == pytest.approx(1.3 + 20 + 1.3 + 10, abs=1)
    assert microseconds("programmatic") == pytest.approx(1.3 + 20, abs=1)
    assert microseconds("programmatic", "15us") == pytest.approx(1.3 + 15 + 10, abs=1)


def test_f64_products_have_their_own_rate():
    product = "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {d0, d1}, {d2}, {d3}, {d0, d1};\n"
    command = launch("mov.f64 d2, 1.0; mov.f64 d3, 1.0;" + product * 50 + "cvt.rni.u32.f64 v, d0;")
    slow, fast = (report(f"{command} --set tensor.mma_share=1 --set tensor.double_rate={rate}")["cycles"] for rate in (4, 8))
    assert slow - fast == pytest.approx(50 * 8 * 8 * 4 * (4 / 4 - 4 / 8), rel=0.02)


def test_an_instruction_that_the_gpu_lacks_is_refused_by_name_and_line():
    message = refusal(f"run {launch('elect.sync v|p, -1;', target='sm_80')} --set sm.architecture=89")
    assert "elect" in message and f"k.ptx:{FIRST_LINE}" in message


@pytest.mark.parametrize(
    "body, words",
    [
        ("bar.sync warp;", ["deadlock", "block (0, 0, 0), warp 1", "barrier 1, where 1 of 2 warps"]),
        (MBARRIER.format(3).strip() + WAIT, ["deadlock", "warps 0, 1", "lacks 3 of 3 arrivals"]),
        (WAIT, ["warp 0", "has not been initialised"]),
        (MBARRIER.format(1).strip() + "@p mbarrier.arrive.shared.b64 _, [bar], 2;", ["too many arrive"]),
        ("add.u32 w, b, 40; bar.sync 0, w;", ["multiple of 32"]),
        ("ld.shared.u32 v, [s+2];", ["misaligned", "lane 0"]),
        ("ld.shared.u32 v, [s+900];", ["out of range", "warp 0", "lane 31", "shared memory"]),
        ("ld.global.u32 v, [own+132];", ["out of range", "warp 0", "lane 31", "offset 256 of y, which has 256 bytes"]),
        ("cvt.u64.u32 x, t; shl.b64 x, x, 2; st.u32 [x], t;", ["null pointer"]),
        ("mapa.shared::cluster.u32 s, s, 1; ld.shared::cluster.u32 v, [s];", ["none of the cluster's 1 blocks"]),
    ],
)  # fmt: skip
def test_a_mistake_names_the_block_warp_and_line(body, words):
    message = failure(body, block=64)
    for word in ["block (0, 0, 0)", f"k.ptx:{FIRST_LINE}", *words]:
        assert word in message


@pytest.mark.parametrize(
    "use, what",
    [
        ("setp.eq.u32 p, w, 0; @p exit;", "whether it is executed"),
        ("mad.wide.u32 x, w, 4, base; ld.global.u32 v, [x];", "an address"),
        ("st.shared.u32 [s], w; bar.sync 0; ld.shared.u32 w, [words]; add.u32 s, s, w; ld.shared.u32 v, [s];", "an address"),
    ],
)
def test_a_timing_only_run_stops_where_it_would_need_a_value_and_names_the_buffer(use, what):
    buffers = {"y": {"dtype": "u32", "shape": [32]}, "z": {"dtype": "f32", "shape": [1]}}
    message = failure(f"ld.global.u32 w, [second]; {use}", options="--timing-only", buffers=buffers)
    assert f"{what} depends on the values of the buffer z" in message


def test_a_cycle_limit_inside_a_quantum_keeps_the_books():
    command = launch("again: add.u32 v, v, 1; setp.lt.u32 p, v, 100000; @p bra again;", block=256, grid=3)
    assert report(f"{command} --max-cycles 7777", status=1)["cycles"] == 7777


def with_directive(directive, body, **more):
    command = launch(body, **more)
    Path("k.ptx").write_text(Path("k.ptx").read_text().replace("other) {", f"other) {directive} {{"))
    return command


def test_a_cluster_above_the_kernels_own_limit_is_refused():
    assert ".maxclusterrank is 2" in refusal(f"run {with_directive('.maxclusterrank 2', '', grid=4, cluster=[4])}")


@pytest.mark.parametrize("budget, spills", [(32, True), (128, False)])
def test_a_kernel_that_would_spill_is_noted(budget, spills):
    loads = "".join(f"ld.volatile.global.u32 r{i}, [second+{4 * i}];" for i in range(64))
    stores = "".join(f"st.volatile.global.u32 [own], r{i};" for i in range(64))
    command = with_directive(f".maxnreg {budget}", f".reg .b32 r<64>; {loads} {stores}")
    assert ("would spill" in systole(f"run {command}").stdout) == spills
