"""The TPU's and the bare array's back ends: values against NumPy on awkward machines, and traffic against formulas."""

import math
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT, refusal, report, sets, systole, to_bf16, units

TYPES = {"f32": np.float32, "bf16": np.float32, "f16": np.float16, "i8": np.int8, "i32": np.int32}
SMALL = {"mxu.rows": 8, "mxu.cols": 8, "vpu.lanes": 8, "vpu.sublanes": 2, "vmem.size": "16KiB"}
MACHINES = [
    "-p tpu-v5e",
    f"-p tpu-v4 {sets(SMALL)}",
    f"-p tpu-v2 {sets({**SMALL, 'mxu.dataflow': 'os', 'dma.count': 1, 'dma.queue_depth': 1, 'vpu.registers': 8})}",
    f"-p tpu-v6e {sets({**SMALL, 'mxu.dataflow': 'is', 'mxu.count': 3, 'dma.count': 2})}",
]
MACHINE_NAMES = ["v5e", "two-cores", "one-engine", "three-mxus"]
on_each_machine = pytest.mark.parametrize("machine", MACHINES, ids=MACHINE_NAMES)


class Module:
    """Writes StableHLO. A value is its name, its shape and its type."""

    def __init__(self):
        self.arguments, self.lines, self.files = [], [], []

    @staticmethod
    def type_of(value):
        return f"tensor<{'x'.join([*map(str, value[1]), value[2]])}>"

    def argument(self, shape, dtype):
        self.arguments.append((f"%arg{len(self.arguments)}", tuple(shape), dtype))
        return self.arguments[-1]

    def input(self, array, dtype):
        name = f"arg{len(self.arguments)}"
        np.save(name, np.asarray(array, TYPES[dtype]))
        self.files.append(f"--in {name}={name}.npy")
        return self.argument(np.shape(array), dtype)

    def op(self, text, operands, shape=None, dtype=None):
        """`text` has a {} for each operand."""
        result = (f"%v{len(self.lines)}", tuple(operands[0][1] if shape is None else shape), dtype or operands[0][2])
        body = text.format(*(operand[0] for operand in operands))
        types = ", ".join(map(self.type_of, operands))
        self.lines.append(f"{result[0]} = {body} : ({types}) -> {self.type_of(result)}")
        return result

    def map(self, name, *operands, dtype=None):
        return self.op(f"stablehlo.{name} {', '.join(['{}'] * len(operands))}", operands, dtype=dtype)

    def constant(self, value, shape, dtype):
        result = (f"%v{len(self.lines)}", tuple(shape), dtype)
        self.lines.append(f"{result[0]} = stablehlo.constant dense<{value}> : {self.type_of(result)}")
        return result

    def iota(self, shape, axis):
        result = (f"%v{len(self.lines)}", tuple(shape), "i32")
        self.lines.append(f"{result[0]} = stablehlo.iota dim = {axis} : {self.type_of(result)}")
        return result

    def broadcast(self, x, shape, axes):
        return self.op(f"stablehlo.broadcast_in_dim {{}}, dims = {axes}", [x], shape)

    def reduce(self, name, x, axes, first):
        kept = [size for axis, size in enumerate(x[1]) if axis not in axes]
        text = f"stablehlo.reduce({{}} init: {{}}) applies stablehlo.{name} across dimensions = {axes}"
        return self.op(text, [x, self.constant(first, [], x[2])], kept)

    def dot(self, a, b, summed, dtype, batch=()):
        free = [[size for axis, size in enumerate(x[1]) if axis not in (*batch, own)] for x, own in zip((a, b), summed)]
        batching = f"batching_dims = {list(batch)} x {list(batch)}, " if batch else ""
        text = f"stablehlo.dot_general {{}}, {{}}, {batching}contracting_dims = [{summed[0]}] x [{summed[1]}]"
        return self.op(text, [a, b], [*(a[1][axis] for axis in batch), *free[0], *free[1]], dtype)

    def convolve(self, x, w, stride, dtype):
        """NHWC, with a border of one."""
        shape = [x[1][0], *((x[1][i] + 2 - w[1][i - 1]) // stride + 1 for i in (1, 2)), w[1][3]]
        text = ("stablehlo.convolution({}, {}) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], "
                f"window = {{{{stride = [{stride}, {stride}], pad = [[1, 1], [1, 1]]}}}} "
                "{{batch_group_count = 1 : i64, feature_group_count = 1 : i64}}")
        return self.op(text, [x, w], shape, dtype)

    def save(self, *results):
        arguments = ", ".join(f"{value[0]}: {self.type_of(value)}" for value in self.arguments)
        types = ", ".join(map(self.type_of, results))
        body = "\n".join([*self.lines, f"return {', '.join(value[0] for value in results)} : {types}"])
        Path("m.mlir").write_text(f"module {{\nfunc.func @main({arguments}) -> ({types}) {{\n{body}\n}}\n}}\n")
        return " ".join(["m.mlir", *self.files])

    def run(self, options, *results):
        """The results. The run looks for races, and its steps must add up."""
        outs = " ".join(f"--out result{i}=result{i}.npy" for i in range(len(results)))
        self.report = report(f"{self.save(*results)} {options} {outs}")
        assert sum(step["cycles"] for step in self.report["steps"]) == self.report["cycles"]
        return [np.load(f"result{i}.npy") for i in range(len(results))]


def whole_numbers(seed, *shape):
    """Small enough for every type, and for exact sums."""
    return np.random.default_rng(seed).integers(-4, 5, shape)


def random_view(m, random, x, values):
    for kind in random.permutation(4):
        rank = values.ndim
        if kind == 0:
            order = random.permutation(rank).tolist()
            values = values.transpose(order)
            x = m.op(f"stablehlo.transpose {{}}, dims = {order}", [x], values.shape)
        elif kind == 1:
            axes = [axis for axis in range(rank) if random.random() < 0.4] or [0]
            values = np.flip(values, axes)
            x = m.op(f"stablehlo.reverse {{}}, dims = {axes}", [x])
        elif kind == 2:
            cuts = [slice(random.integers(size // 3 + 1), size, random.integers(1, 3)) for size in values.shape]
            limits = ", ".join(f"{cut.start}:{cut.stop}:{cut.step}" for cut in cuts)
            values = values[tuple(cuts)]
            x = m.op(f"stablehlo.slice {{}} [{limits}]", [x], values.shape)
        else:
            new = int(random.integers(rank + 1))
            values = np.repeat(np.expand_dims(values, new), 2, new)
            x = m.broadcast(x, values.shape, [axis for axis in range(rank + 1) if axis != new])
    return x, values


@on_each_machine
@pytest.mark.parametrize("seed", range(3))
def test_any_view_is_copied_mapped_and_reduced(machine, seed):
    random, m, results, expected = np.random.default_rng(seed), Module(), [], []
    for rank in range(1, 6):
        values = whole_numbers(seed, *random.integers(2, round(3000 ** (1 / rank)) + 3, rank))
        x, values = random_view(m, random, m.input(values, "i32"), values)
        axes = [axis for axis in range(values.ndim) if random.random() < 0.5] or [0]
        along = int(random.integers(values.ndim))
        mixed = m.map("multiply", x, m.iota(values.shape, along))
        results += [x, mixed, m.reduce("add", m.map("multiply", x, x), axes, 0), m.reduce("maximum", x, axes, -9)]
        expected += [values, values * np.indices(values.shape)[along], (values**2).sum(tuple(axes)),
                     values.max(tuple(axes))]
    for got, want in zip(m.run(machine, *results), expected):
        np.testing.assert_array_equal(got, want)


@on_each_machine
def test_a_conversion_inside_a_fusion_rounds(machine):
    values, m = np.random.default_rng(0).normal(size=(5, 70)).astype(np.float32), Module()
    x = m.input(values, "f32")
    lost = [m.map("subtract", x, m.map("convert", m.map("convert", x, dtype=narrow), dtype="f32"))
            for narrow in ("f16", "bf16")]
    half, brain = m.run(machine, *lost)
    np.testing.assert_array_equal(half, values - values.astype(np.float16))
    np.testing.assert_array_equal(brain, values - to_bf16(values))


def test_a_fusion_with_more_live_values_than_registers_is_cut():
    values, m = whole_numbers(0, 6, 3, 40), Module()
    terms = [m.input(one, "i32") for one in values]
    total = terms[0]
    for name, some in (("add", terms[1:]), ("xor", terms[::-1])):
        for term in some:
            total = m.map(name, total, term)
    want = values.sum(0) ^ np.bitwise_xor.reduce(values)
    commands = []
    for registers in (64, 5):
        np.testing.assert_array_equal(m.run(f"--set vpu.registers={registers}", total)[0], want)
        commands.append(units(m.report, "vpu")[0]["counters"]["commands"])
    assert 1 == commands[0] < commands[1]


@on_each_machine
@pytest.mark.parametrize("seed", range(2))
def test_products_of_any_layout_with_epilogues_and_int8_weights(machine, seed):
    random, m, results, expected, flops = np.random.default_rng(seed), Module(), [], [], 0
    for summed in ((2, 1), (2, 2), (1, 1), (1, 2)):
        batch, rows, cols, depth = (int(size) for size in random.integers(1, (4, 50, 50, 70)))
        a, b = whole_numbers(seed, batch, rows, depth), whole_numbers(seed + 9, batch, depth, cols)
        bias = whole_numbers(1, cols)
        x = m.input(a if summed[0] == 2 else a.swapaxes(1, 2), "bf16")
        w = m.input(b if summed[1] == 1 else b.swapaxes(1, 2), "i8")
        product = m.dot(x, m.map("convert", w, dtype="bf16"), summed, "f32", [0])
        if random.random() < 0.5:
            results.append(m.map("convert", product, dtype="bf16"))
            expected.append(to_bf16(a @ b))
        else:
            results.append(m.map("abs", m.map("add", product, m.broadcast(m.input(bias, "f32"), product[1], [2]))))
            expected.append(abs(a @ b + bias))
        flops += 2 * batch * rows * cols * depth
    for got, want in zip(m.run(machine, *results), expected):
        np.testing.assert_array_equal(got, want)
    assert m.report["flops"] == flops == sum(unit["counters"]["flops"] for unit in units(m.report, "mxu"))


@pytest.mark.parametrize("machine", [*MACHINES, "-p tpu-v1", "-p edge-npu"])
@pytest.mark.parametrize("stride", [1, 2])
def test_a_convolution_is_a_product_of_windows(machine, stride):
    image, filters, m = whole_numbers(0, 2, 13, 11, 5), whole_numbers(1, 3, 3, 5, 9), Module()
    [got] = m.run(machine, m.convolve(m.input(image, "i8"), m.input(filters, "i8"), stride, "i32"))
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(image, [(0, 0), (1, 1), (1, 1), (0, 0)]), (3, 3), (1, 2))
    np.testing.assert_array_equal(got, np.einsum("nhwcij,ijcf->nhwf", windows[:, ::stride, ::stride], filters))


@pytest.mark.parametrize("seed", range(12))
def test_the_zeros_of_a_dilated_input_are_no_flops(seed):
    random, m = np.random.default_rng(seed), Module()
    length, taps, stride, pitch, spread, low, high = random.integers([7, 1, 1, 2, 1, -2, -2], [12, 4, 5, 5, 3, 6, 6])
    groups = 4 if seed % 3 == 0 else 1  # Depthwise ones run on the VPU.
    places = ((length - 1) * pitch + low + high - (taps - 1) * spread) // stride + 1
    text = ("stablehlo.convolution({}, {}) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {{"
            f"stride = [{stride}], pad = [[{low}, {high}]], lhs_dilate = [{pitch}], rhs_dilate = [{spread}]"
            "}} {{batch_group_count = 1 : i64, " f"feature_group_count = {groups} : i64" "}}")
    ones = m.input(np.ones((2, length, 4)), "bf16"), m.input(np.ones((taps, 4 // groups, 4)), "bf16")
    [got] = m.run("", m.op(text, ones, [2, places, 4], "f32"))
    assert m.report["flops"] == 2 * got.sum()


def test_utilisation_is_against_the_faster_of_two_types():
    m = Module()
    halves, bytes_ = m.argument([4096, 4096], "bf16"), m.argument([4000, 4096], "i8")
    result = report(f"{m.save(m.dot(halves, halves, (1, 0), 'bf16'), m.dot(bytes_, bytes_, (1, 1), 'i32'))} --timing-only")
    assert result["utilization"] == pytest.approx(result["flops"] / (result["time_us"] * 1e-6) / 393e12, rel=0.01)
    assert any("against the peak for i8" in note for note in result["workload"]["notes"])


def attention(m, q, k, v, lead, window):
    """Of [heads, group, queries, dim] and [heads, keys, dim]. Query i sees a window of keys up to i + lead."""
    scores = m.dot(q, k, (3, 2), "f32", [0])
    shape = scores[1]
    scores = m.map("multiply", scores, m.constant(0.5, shape, "f32"))
    reach = m.map("add", m.iota(shape, 2), m.constant(lead, shape, "i32"))
    seen = m.op("stablehlo.compare LE, {}, {}, SIGNED", [m.iota(shape, 3), reach], dtype="i1")
    if window:
        behind = m.map("subtract", reach, m.iota(shape, 3))
        near = m.op("stablehlo.compare LT, {}, {}, SIGNED", [behind, m.constant(window, shape, "i32")], dtype="i1")
        seen = m.map("and", seen, near)
    scores = m.map("select", seen, scores, m.constant("-1.0e+30", shape, "f32"), dtype="f32")
    top = m.broadcast(m.reduce("maximum", scores, [3], "0xFF800000"), shape, [0, 1, 2])
    powers = m.map("exponential", m.map("subtract", scores, top))
    weights = m.map("divide", powers, m.broadcast(m.reduce("add", powers, [3], "0.0"), shape, [0, 1, 2]))
    return m.dot(m.map("convert", weights, dtype=v[2]), v, (3, 1), "f32", [0])


@pytest.mark.parametrize("machine", [*MACHINES, "-p h100"], ids=[*MACHINE_NAMES, "h100"])
@pytest.mark.parametrize("queries, keys, window", [(45, 45, None), (3, 130, None), (140, 150, 37), (2, 700, 300)])
def test_attention_streams_blocks_of_keys(machine, queries, keys, window):
    random, m = np.random.default_rng(keys), Module()
    q, k, v = (to_bf16(random.normal(size=shape)) for shape in ((3, 2, queries, 8), (3, keys, 8), (3, keys, 12)))
    [got] = m.run(machine, attention(m, *(m.input(x, "bf16") for x in (q, k, v)), keys - queries, window))
    seen = np.triu(np.tri(queries, keys, keys - queries), keys - queries - (window or keys) + 1)
    weights = np.exp(np.einsum("hgqd,hkd->hgqk", q, k, dtype=float) / 2) * seen
    want = np.einsum("hgqk,hkd->hgqd", weights / weights.sum(-1, keepdims=True), v)
    np.testing.assert_allclose(got, want, atol=2**-8 * abs(v).max())
    assert m.report["flops"] == 2 * 3 * 2 * seen.sum() * (8 + 12)


def scatter_add(m, table, rows, patches):
    text = ('"stablehlo.scatter"({}, {}, {}) <{{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], '
            "inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}}> ({{\n"
            "^bb0(%a: tensor<f32>, %b: tensor<f32>):\n%c = stablehlo.add %a, %b : tensor<f32>\n"
            "stablehlo.return %c : tensor<f32>\n}})")
    return m.op(text, [table, rows, patches])


@on_each_machine
@pytest.mark.parametrize("width", [1, 21])
def test_a_scatter_adds_repeated_rows_and_drops_those_outside(machine, width):
    table, patches, m = whole_numbers(0, 7, width), whole_numbers(1, 40, width), Module()
    rows = np.random.default_rng(2).integers(-1, 9, 40)
    result = scatter_add(m, m.input(table, "f32"), m.input(rows[:, None], "i32"), m.input(patches, "f32"))
    [got] = m.run(machine, result)
    inside = (rows >= 0) & (rows < 7)
    np.add.at(table, rows[inside], patches[inside])
    np.testing.assert_array_equal(got, table)
    assert report(f"{m.save(result)} {machine} --timing-only")["cycles"] == m.report["cycles"]


def loop(limit_type):
    """Multiplies by a matrix as many times as its second argument says."""
    m = Module()
    x, limit = m.input(np.eye(40)[np.roll(range(40), 1)], "bf16"), m.input(5, limit_type)
    bound = m.map("convert", limit, dtype="i32")
    zero, one = (m.constant(value, [], "i32")[0] for value in (0, 1))
    matrix = m.type_of(x)
    m.lines.append(f"""%r:2 = stablehlo.while(%i = {zero}, %y = %arg0) : tensor<i32>, {matrix}
        cond {{
          %go = stablehlo.compare LT, %i, {bound[0]}, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
          stablehlo.return %go : tensor<i1>
        }} do {{
          %z = stablehlo.dot_general %y, %arg0, contracting_dims = [1] x [0] : ({matrix}, {matrix}) -> {matrix}
          %j = stablehlo.add %i, {one} : tensor<i32>
          stablehlo.return %j, %z : tensor<i32>, {matrix}
        }}""")
    return m, ("%r#1", *x[1:])


@on_each_machine
def test_a_loops_flops_are_counted_as_it_runs(machine):
    m, result = loop("i32")
    np.testing.assert_array_equal(m.run(machine, result)[0], np.eye(40)[np.roll(range(40), 6)])
    assert m.report["flops"] == 5 * 2 * 40**3
    assert report(f"{m.save(result)} {machine} --timing-only")["steps"] == m.report["steps"]


def test_a_timing_only_run_follows_and_names_a_branch_that_depends_on_floats():
    m, result = loop("f32")
    result = report(f"{m.save(result)} --timing-only")
    assert result["flops"] == 5 * 2 * 40**3
    assert any("despite --timing-only" in note and 'step "jump@' in note for note in result["workload"]["notes"])


def layers(rows, width, count):
    m = Module()
    x = m.argument([rows, width], "bf16")
    for _ in range(count):
        x = m.map("tanh", m.dot(x, m.argument([width, width], "bf16"), (1, 0), "bf16"))
    return m.save(x)


def test_tensors_stay_in_vmem_only_while_they_fit():
    tensor = 2 * 1024 * 512
    command = f"{layers(1024, 512, 3)} --timing-only"
    assert report(command)["memory"]["hbm"]["write_bytes"] == tensor
    assert report(f"{command} --set vmem.size=1MiB")["memory"]["hbm"]["write_bytes"] == 3 * tensor
    plan = systole(f"run {command} --dump-plan").stdout
    assert plan.count("at vmem+") == 2 and plan.count("epilogue on the VPU") == 3


def test_the_next_layers_weights_are_fetched_meanwhile():
    """Fetched in turn, each layer would wait for at least a DMA's start-up, and for its weights at the peak rate."""
    one, many = (report(f"{layers(8, 512, count)} --timing-only")["time_us"] for count in (1, 21))
    assert (many - one) / 20 < 2 * 512 * 512 / 819e3 + 0.5


def test_two_cores_take_half_as_long():
    command = f"{layers(2048, 1024, 2)} --timing-only --race-check -p tpu-v4"
    assert report(command)["cycles"] < 0.56 * report(f"{command} --cores 1")["cycles"]


def test_no_step_seems_faster_than_the_mxus():
    m, peak = Module(), 2 * 4 * 128 * 128
    shapes = [(4096, 64, 1024), (256, 512, 512), (2048, 128, 256), (128, 256, 512)]
    results = [m.dot(m.argument([rows, depth], "bf16"), m.argument([depth, cols], "bf16"), (1, 0), "f32")
               for rows, depth, cols in shapes]
    steps = report(f"{m.save(*results)} --timing-only")["steps"]
    assert [step["flops"] for step in steps] == [2 * math.prod(shape) for shape in shapes]
    assert all(step["flops"] <= peak * step["cycles"] for step in steps)


def test_a_llama_layer_keeps_the_mxus_busy_and_its_scores_on_chip():
    module = ROOT.parent / "shared/silicon/models/llama3-8b-layer-prefill-2048.mlir"
    if not module.exists():
        pytest.skip("shared/silicon is absent")
    result = report(f"{module} --timing-only --race-check")
    assert result["utilization"] >= 0.7
    [step] = [step for step in result["steps"] if step["name"].startswith("attention")]
    assert step["memory_bytes"] <= 2 * 2048 * 128 * (32 + 8 + 8 + 32)


@pytest.mark.parametrize("count", [1, 3])
def test_a_bare_array_chains_products_and_lays_out_a_transposed_input(count):
    a, b, c, m = whole_numbers(0, 4, 9, 20), whole_numbers(1, 4, 9, 7), whole_numbers(2, 4, 11, 7), Module()
    first = m.dot(m.input(a, "bf16"), m.input(b, "bf16"), (1, 1), "bf16", [0])
    [got] = m.run(f"-p array --set mxu.count={count}", m.dot(first, m.input(c, "bf16"), (2, 2), "f32", [0]))
    np.testing.assert_array_equal(got, a.swapaxes(1, 2) @ b @ c.swapaxes(1, 2))
    assert [step["flops"] for step in m.report["steps"]] == [2 * 4 * 20 * 9 * 7, 2 * 4 * 20 * 7 * 11]


@pytest.mark.parametrize("options, words", [
    ("-p array", "a bare array only multiplies matrices"),
    ("-p tpu-v1", "multiplies bf16, but this platform's MXU multiplies only i8"),
    ("--set vpu.count=0", "this platform has no VPU"),
    ("--set semaphores=4", "try --set semaphores=9"),
    ("--set scalar.data_memory=8KiB", "scalar.data_memory is 8 KiB, but a graph needs 14 KiB"),
    ("--set hbm.size=64KiB", "a larger hbm.size"),
])
def test_what_a_platform_lacks_is_named(options, words):
    assert words in refusal(f"run {layers(64, 256, 2)} {options}")
