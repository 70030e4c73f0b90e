"""Calls, jumps, moves, addresses and printing, in PTX that one warp runs."""

import math
from pathlib import Path

import numpy as np
import pytest
from harness import systole

PRINTING = """
.extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 arguments);
.extern .func __assertfail(.param .b64 text, .param .b64 file, .param .b32 line, .param .b64 name, .param .b64 size);
.extern .func free(.param .b64 pointer);
"""


def text(name, value):
    return f".global .b8 {name}[] = {{{', '.join(map(str, value.encode()))}, 0}};\n"


def launch(declarations, body, blocks=1, heading=""):
    """`body` turns the lane `t` into `out`."""
    Path("kernel.ptx").write_text(f""".version 8.3
.target sm_90
.address_size 64
{declarations}
.entry kernel(.param .u64 results) {heading} {{
  .reg .b32 t, out, r<8>; .reg .b64 d<8>; .reg .b16 h<4>; .reg .pred p, q;
  mov.u32 t, %tid.x;
  mov.u32 out, 0;
  {body}
  ld.param.u64 d0, [results];
  mov.u32 r0, %ctaid.x;
  mad.lo.u32 t, r0, 32, t;
  mad.wide.u32 d0, t, 4, d0;
  st.global.u32 [d0], out;
}}
""")
    Path("launch.yaml").write_text(
        f"kernel: kernel.ptx\ngrid: [{blocks}]\nblock: [32]\n"
        f"buffers:\n  results: {{dtype: i32, shape: [{32 * blocks}]}}\nargs: [results]\n"
    )
    return "run launch.yaml -p h100"


def results(command):
    systole(f"{command} --out results=results.npy")
    return np.load("results.npy").tolist()


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def collatz_steps(n):
    return 0 if n == 1 else 1 + collatz_steps(3 * n + 1 if n % 2 else n // 2)


FIBONACCI = """
.func (.param .b32 result) fibonacci(.param .b32 n) {
  .reg .b32 x, a, b; .reg .pred small;
  ld.param.b32 x, [n];
  st.param.b32 [result], x;
  setp.lt.u32 small, x, 2;
  @small ret;
  { .param .b32 in, back; sub.u32 a, x, 1; st.param.b32 [in], a; call (back), fibonacci, (in); ld.param.b32 a, [back]; }
  ld.param.b32 x, [n];
  { .param .b32 in, back; sub.u32 b, x, 2; st.param.b32 [in], b; call (back), fibonacci, (in); ld.param.b32 b, [back]; }
  add.u32 a, a, b;
  st.param.b32 [result], a;
}
"""

POINTERS = f"""{FIBONACCI}
.func (.param .b32 y) twice(.param .b32 x) {{ .reg .b32 v; ld.param.b32 v, [x]; shl.b32 v, v, 1; st.param.b32 [y], v; }}
.func (.reg .b32 y) square(.reg .b32 x) {{ mul.lo.u32 y, x, x; }}
.func (.param .b32 y) doubled(.param .b32 x);
.alias doubled, twice;
.func other() {{ }}
.global .u64 table[] = {{doubled, square, fibonacci, other, 0}};
"""

CALL_ENTRY_R0 = """
  mov.u64 d1, table; mad.wide.u32 d1, r0, 8, d1; ld.global.u64 d1, [d1];
  shr.u32 r1, t, 2;
  shape: .callprototype (.param .b32 _) _ (.param .b32 _);
  call (out), d1, (r1), shape;
"""

# Forty levels are deeper than inlining goes, and each keeps a value in its frame across the call.
CHAIN = ".func (.reg .b32 y) f0(.reg .b32 x) { mov.b32 y, x; }\n" + "".join(
    f""".func (.reg .b32 y) f{level}(.reg .b32 x) {{
      .local .b32 kept; add.u32 y, x, {level}; st.local.b32 [kept], y;
      call (y), f{level - 1}, (x); ld.local.b32 x, [kept]; add.u32 y, y, x; }}\n"""
    for level in range(1, 41)
)

PROGRAMS = {
    "lanes leave a loop one by one": (
        "",
        """add.u32 r0, t, 1;
        again: setp.eq.u32 p, r0, 1; @p bra done;
        add.u32 out, out, 1; and.b32 r1, r0, 1; setp.eq.u32 p, r1, 0; @!p bra odd;
        shr.u32 r0, r0, 1; bra again;
        odd: mad.lo.u32 r0, r0, 3, 1; bra.uni again;
        done: activemask.b32 r1; add.u32 out, out, r1;""",
        lambda t: collatz_steps(t + 1) - 1,
    ),
    "braces scope registers and labels": (
        "",
        """mov.u32 r0, 100;
        { .reg .b32 r0; mov.u32 r0, t; bra end; mov.u32 r0, 0; end: mov.u32 out, r0; }
        { bra end; trap; end: add.u32 out, out, r0; }""",
        lambda t: t + 100,
    ),
    "a jump table with a guard": (
        "",
        """rem.u32 r0, t, 5; setp.lt.u32 p, r0, 4;
        cases: .branchtargets zero, one, two, one;
        @p brx.idx r0, cases;
        mov.u32 out, 1000;
        zero: add.u32 out, out, 1; bra end;
        one: add.u32 out, out, 10;
        two: add.u32 out, out, 100;
        end:""",
        lambda t: [1, 110, 100, 110, 1001][t % 5],
    ),
    "some lanes exit": ("", "setp.gt.u32 p, t, 9; @p exit; mov.u32 out, 7;", lambda t: 7 * (t <= 9)),
    "recursion to a depth of each lane's own": (
        FIBONACCI,
        "rem.u32 r0, t, 11; call (out), fibonacci, (r0);",
        lambda t: fibonacci(t % 11),
    ),
    "mutual recursion keeps predicates and wide registers": (
        """.func (.reg .b64 y) down(.reg .b32 n);
        .func (.reg .b64 y) across(.reg .b32 n) { sub.u32 n, n, 1; call (y), down, (n); }
        .func (.reg .b64 y) down(.reg .b32 n) {
          .reg .pred more, odd; .reg .b64 high; .reg .b32 bit;
          and.b32 bit, n, 1; setp.ne.u32 odd, bit, 0; setp.ne.u32 more, n, 0; mov.b64 high, {0, n}; mov.b64 y, 0;
          @more call (y), across, (n);
          @odd add.u64 y, y, high; }""",
        "call (d1), down, (t); mov.b64 {_, out}, d1;",
        lambda t: sum(range(1, t + 1, 2)),
    ),
    "each level of a recursion has its own frame": (
        """.func factorial(.reg .b32 n, .reg .b64 where) {
          .local .align 64 .b32 inner; .reg .b64 a, low; .reg .b32 v; .reg .pred more;
          st.local.b32 [inner], 1; cvta.local.u64 a, inner;
          and.b64 low, a, 63; setp.ne.u64 more, low, 0; @more trap;
          sub.u32 v, n, 1; setp.gt.u32 more, n, 1; @more call factorial, (v, a);
          ld.local.b32 v, [inner]; mul.lo.u32 v, v, n; st.b32 [where], v; }""",
        """.local .b32 answer; cvta.local.u64 d1, answer; rem.u32 r0, t, 12; add.u32 r0, r0, 1;
        call factorial, (r0, d1); ld.local.b32 out, [answer];""",
        lambda t: math.factorial(t % 12 + 1),
    ),
    "a chain of calls": (CHAIN, "call (r0), f40, (t); call (out), f40, (r0);", lambda t: 41 * (41 * t + 820) + 820),
    "each lane calls through its own pointer": (
        POINTERS,
        f"rem.u32 r0, t, 3; {CALL_ENTRY_R0}",
        lambda t: [t // 4 * 2, (t // 4) ** 2, fibonacci(t // 4)][t % 3],
    ),
    "a struct is passed by value": (
        """.func (.param .align 8 .b8 y[16]) f(.param .align 8 .b8 x[16]) {
          .reg .b32 a, b; .reg .b64 c;
          ld.param.s8 a, [x+1]; ld.param.u16 b, [x+2]; ld.param.b64 c, [x+8];
          st.param.v2.b32 [y], {a, b}; st.param.b64 [y+8], c; }""",
        """{ .param .align 8 .b8 x[16], y[16];
        neg.s32 r0, t; st.param.b8 [x+1], r0; st.param.b16 [x+2], 50000; st.param.b8 [x], 9;
        st.param.v2.b32 [x+8], {3, t}; call (y), f, (x); ld.param.v4.b32 {r0, r1, r2, r3}, [y]; }
        mad.lo.s32 out, r2, r3, r0; add.s32 out, out, r1;""",
        lambda t: 2 * t + 50000,
    ),
    "a parameter is indexed through its address": (
        """.func (.reg .b32 y) f(.param .align 4 .b8 x[8], .reg .b32 i) {
          .reg .b64 a; .reg .b32 b; mov.u64 a, x; mad.wide.u32 a, i, 4, a;
          ld.local.b32 y, [a]; ld.param.b32 b, [a]; add.u32 y, y, b; }""",
        ".param .align 8 .b8 x[8]; st.param.v2.b32 [x], {t, 70}; and.b32 r0, t, 1; call (out), f, (x, r0);",
        lambda t: 140 if t % 2 else 2 * t,
    ),
    "alloca is undone by a return and by stackrestore": (
        """.func (.reg .b32 y) f(.reg .b32 x) {
          .reg .b64 a, b; alloca.u64 a, 1000; alloca.u64 b, 4, 0;
          st.local.b32 [a+996], x; st.local.b32 [b], 1; ld.local.b32 y, [a+996]; }""",
        """mov.u32 r0, 0;
        again: call (r1), f, (t); add.u32 out, out, r1;
        stacksave.u64 d1; alloca.u64 d2, 1000; st.local.b32 [d2], 0; stackrestore.u64 d1;
        add.u32 r0, r0, 1; setp.lt.u32 p, r0, 20; @p bra again;""",
        lambda t: 20 * t,
    ),
    "initial values hold addresses": (
        """.const .s16 steps[2][2] = {{1, -2}, {3, -4}};
        .global .u64 pointer = generic(steps) + 2;
        .global .align 8 .u8 packed[8] = {0xff(pointer), 0xff00(pointer), 0xff0000(pointer), 0xff000000(pointer),
                                          0xff00000000(pointer), 0xff0000000000(pointer)};""",
        """ld.global.u64 d1, [packed]; ld.global.u64 d1, [d1]; rem.u32 r0, t, 3; mad.wide.u32 d1, r0, 2, d1;
        ld.s16 d2, [d1]; mov.b64 {out, r1}, d2; ld.const.s16 r2, steps[2]; mad.lo.s32 out, r1, r2, out;""",
        lambda t: [-5, 3, -7][t % 3],
    ),
    "moves pack, unpack and swap": (
        "",
        """.reg .b128 big; .reg .v2 .b32 v; .reg .b8 b<4>;
        mov.b128 big, {1, t, 3, 0x04030201}; mov.b128 {d1, d2}, big; mov.b64 v, d1; mov.v2.b32 v, {v.y, v.x};
        mov.b64 {_, _, h0, h1}, d2; mov.b32 r0, {h1, h0}; mov.b32 {b0, b1, b2, b3}, r0; mov.b32 r0, {b1, b0, b3, b2};
        mad.lo.u32 out, v.r, v.g, r0;""",
        lambda t: 0x01020304 + t,
    ),
    "a statement may overwrite its own guard": (
        "",
        """setp.lt.u32 p, t, 16; mov.pred q, 0; @p setp.lt.u32 p|q, t, 8;
        selp.u32 out, 1, 0, p; @q mov.u32 out, 2;""",
        lambda t: [1, 2, 0, 0][t // 8],
    ),
    "each space has its window": (
        ".shared .b32 s; .const .b32 c; .global .b32 g;",
        """.local .b32 l; rem.u32 r0, t, 4; cvta.global.u64 d1, g;
        setp.eq.u32 p, r0, 1; @p cvta.shared.u64 d1, s;
        setp.eq.u32 p, r0, 2; @p cvta.local.u64 d1, l;
        setp.eq.u32 p, r0, 3; @p cvta.const.u64 d1, c;
        isspacep.global p, d1; @p add.u32 out, out, 1; isspacep.local p, d1; @p add.u32 out, out, 4;
        isspacep.const p, d1; @p add.u32 out, out, 8; isspacep.shared p, d1;
        @p cvta.to.shared.u64 d1, d1; @p st.shared.b32 [d1], 2; @p ld.b32 out, [s];""",
        lambda t: 1 << t % 4,
    ),
    "special registers": (
        "",
        """mov.u32 r0, %lanemask_lt; popc.b32 out, r0; mov.u16 h0, %ntid.x; cvt.u32.u16 r0, h0; add.u32 out, out, r0;
        mov.u32 r0, %envreg3; mov.u32 r1, %nctaid.y; mad.lo.u32 out, out, r1, r0; add.u32 out, out, WARP_SZ;""",
        lambda t: t + 64,
    ),
    "freeing a null pointer does nothing": (PRINTING, "call free, (0); mov.u32 out, t;", lambda t: t),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_each_lane_gets_its_value(name):
    declarations, body, expected = PROGRAMS[name]
    assert results(launch(declarations, body)) == [expected(t) for t in range(32)]


def recursive_program(random):
    """Three functions that call each other from random places, and the same in Python. They hash their steps."""
    steps = [[tuple(random.integers(0, [4, 3, 3]).tolist()) for _ in range(5)] for _ in range(3)]
    heading = ".func f{}(.reg .b32 n, .reg .b64 hash)"
    ptx = "".join(f"{heading.format(index)};\n" for index in range(3))
    for index, body in enumerate(steps):
        ptx += f"{heading.format(index)} {{ .reg .b32 v<3>, m, h; .reg .pred p;\n"
        ptx += "setp.eq.u32 p, n, 0; @p ret; sub.u32 m, n, 1; ld.b32 v0, [hash]; mov.b32 v1, n; mov.b32 v2, 7;\n"
        for kind, a, b in body:
            call = f"call f{b}, (m, hash);"
            mix = f"ld.b32 h, [hash]; mad.lo.u32 v{a}, h, 31, v{b}; st.b32 [hash], v{a};"
            odd = f"and.b32 h, v{a}, 1; setp.ne.u32 p, h, 0;"
            loop = f"{{ .reg .b32 i; mov.b32 i, 0; {call} L: {mix} add.u32 i, i, 1; setp.lt.u32 p, i, 2; @p bra L; }}"
            ptx += [mix, f"{odd} @p {call} @!p add.u32 v{b}, v{b}, 3;", f"{call} {mix}", loop][kind] + "\n"
        ptx += "}\n"

    def run(index, n, value):
        v = [value, n, 7]
        for kind, a, b in steps[index] if n else []:
            if kind > 1 or (kind == 1 and v[a] % 2):
                value = run(b, n - 1, value)
            elif kind == 1:
                v[b] += 3
            for _ in range([1, 0, 1, 2][kind]):
                value = v[a] = (value * 31 + v[b]) % 2**32
        return value

    return ptx, run


@pytest.mark.parametrize("seed", range(6))
def test_random_recursion_computes_what_python_does(seed):
    declarations, run = recursive_program(np.random.default_rng(seed))
    body = """.local .b32 hash; st.local.b32 [hash], t; cvta.local.u64 d1, hash; rem.u32 r0, t, 5;
        call f0, (r0, d1); ld.local.b32 out, [hash];"""
    assert [value % 2**32 for value in results(launch(declarations, body))] == [run(0, t % 5, t) for t in range(32)]


def test_mapa_reaches_another_block_and_getctarank_names_it():
    body = """mov.u32 r0, %cluster_ctarank; add.u32 r1, r0, 5; st.shared.b32 [s], r1; xor.b32 r0, r0, 1;
        barrier.cluster.arrive; barrier.cluster.wait;
        mapa.shared::cluster.u32 r1, s, r0; ld.shared::cluster.b32 out, [r1];
        cvta.shared.u64 d1, s; getctarank.u64 r2, d1; mad.lo.u32 out, r2, 10, out;
        mapa.u64 d1, d1, r0; getctarank.u64 r2, d1; mad.lo.u32 out, r2, 100, out;
        isspacep.shared::cta p, d1; @p trap; isspacep.shared::cluster p, d1; @!p trap;
        barrier.cluster.arrive; barrier.cluster.wait;"""
    assert results(launch(".shared .b32 s;", body, 2, ".reqnctapercluster 2")) == [106] * 32 + [15] * 32


def test_printf_prints_lane_by_lane_and_counts_its_arguments():
    body = """.local .align 8 .b8 list[24]; cvta.local.u64 d1, list;
        cvta.global.u64 d2, format; cvta.global.u64 d3, word;
        st.local.b32 [list], t; st.local.f64 [list+8], 0.25; st.local.b64 [list+16], d3;
        setp.lt.u32 p, t, 2; @p call (out), vprintf, (d2, d1);"""
    command = launch(PRINTING + text("format", "lane %02d: %.3f %s\n") + text("word", "ok"), body)
    assert "lane 00: 0.250 ok\nlane 01: 0.250 ok\n" in systole(command).stderr
    assert results(command) == [3, 3] + [0] * 30


FAULTS = {
    "a failed assertion": (
        PRINTING + text("condition", "t != 5") + text("file", "sum.cu"),
        "mov.u64 d1, condition; mov.u64 d2, file; setp.eq.u32 p, t, 5; @p call __assertfail, (d1, d2, 17, 0, 1);",
        ["lane 5", "t != 5", "sum.cu:17"],
    ),
    "a trap": ("", "setp.eq.u32 p, t, 3; @p trap;", ["lane 3 traps", "kernel.ptx:9"]),
    "endless recursion": (".func f() { call f; }", "call f;", ["local", "kernel.ptx:4"]),
    "too large an alloca": ("", "alloca.u64 d1, -16; alloca.u64 d1, 4; st.local.b32 [d1], 0;", ["local"]),
    "a null function pointer": (POINTERS, f"mov.u32 r0, 4; {CALL_ENTRY_R0}", ["bad function pointer"]),
    "a pointer to another kind of function": (POINTERS, f"mov.u32 r0, 3; {CALL_ENTRY_R0}", ["traps", "call (out)"]),
    "a jump past the table": ("", "cases: .branchtargets end; brx.idx t, cases; end:", ["lane 1", "entry 1 of 1"]),
    "freeing what malloc never gave": (PRINTING, "call free, (256);", ["traps", "call free"]),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_mistake_stops_the_run_and_is_named(name):
    declarations, body, words = FAULTS[name]
    message = systole(launch(declarations, body), status=1).stderr
    assert all(word in message for word in words), message
