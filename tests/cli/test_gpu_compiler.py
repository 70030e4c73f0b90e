"""The GPU's back end: each kind of kernel gives NumPy's results, and shortcuts keep a model's time."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from harness import report, systole, to_bf16, units

GPUS = ["h100", "a100"]


class Module:
    """StableHLO in generic form, with NumPy's value beside each result."""

    def __init__(self, seed=0):
        self.random = np.random.default_rng(seed)
        self.values, self.elements, self.arguments, self.lines = {}, {}, [], []

    def type(self, name):
        return f"tensor<{''.join(f'{size}x' for size in self.values[name].shape)}{self.elements[name]}>"

    def types(self, names):
        return ", ".join(map(self.type, names))

    def new(self, value, element):
        name = f"%v{len(self.values)}"
        self.values[name], self.elements[name] = np.asarray(value), element
        return name

    def given(self, value, element):
        self.arguments.append(self.new(value, element))
        return self.arguments[-1]

    def small(self, shape, element):
        """Integers that every type holds, so that sums are exact."""
        return self.given(self.random.integers(-4, 5, shape).astype(float), element)

    def op(self, name, operands, value, rest="", element=None):
        result = self.new(value, element or self.elements[operands[-1]])
        signature = f"({self.types(operands)}) -> {self.type(result)}"
        self.lines.append(f'{result} = "stablehlo.{name}"({", ".join(operands)}) {rest} : {signature}')
        return result

    def constant(self, value, element, shape=()):
        result = self.new(np.full(shape, value, float), element)
        self.lines.append(f"{result} = stablehlo.constant dense<{value}> : {self.type(result)}")
        return result

    def map(self, name, function, *operands):
        return self.op(name, operands, function(*(self.values[x] for x in operands)))

    def convert(self, x, element):
        value = to_bf16(self.values[x]) if element == "bf16" else self.values[x]
        return self.op("convert", [x], value, element=element)

    def broadcast(self, x, shape, axes):
        value = np.expand_dims(self.values[x], [axis for axis in range(len(shape)) if axis not in axes])
        rest = f"{{broadcast_dimensions = {array(axes)}}}"
        return self.op("broadcast_in_dim", [x], np.broadcast_to(value, shape), rest)

    def transpose(self, x, order):
        return self.op("transpose", [x], self.values[x].transpose(order), f"{{permutation = {array(order)}}}")

    def stored_as(self, shape, element, order, margin):
        """A view of an argument whose axes are in another order, and whose rows start with `margin` elements more."""
        stored = [shape[axis] for axis in order]
        whole = self.small([*stored[:-1], stored[-1] + margin], element)
        starts, limits = [0] * (len(shape) - 1) + [margin], self.values[whole].shape
        steps = array([1] * len(shape))
        rest = f"{{start_indices = {array(starts)}, limit_indices = {array(limits)}, strides = {steps}}}"
        return self.transpose(self.op("slice", [whole], self.values[whole][..., margin:], rest), np.argsort(order))

    def dot(self, formula, a, b, element="f32"):
        left, right, result = re.split(",|->", formula)
        groups = {
            "batching": [x for x in left if x in right and x in result],
            "contracting": [x for x in left if x not in result],
        }
        numbers = ", ".join(
            f"{side}_{group}_dimensions = {[axes.index(x) for x in letters]}"
            for group, letters in groups.items()
            for side, axes in (("lhs", left), ("rhs", right))
        )
        rest = f"{{dot_dimension_numbers = #stablehlo.dot<{numbers}>}}"
        return self.op("dot_general", [a, b], np.einsum(formula, self.values[a], self.values[b]), rest, element)

    def reduce(self, x, name, axes):
        function, start = {"add": (np.sum, "0.0"), "maximum": (np.max, "0xFF800000")}[name]
        first = self.new(0.0, "f32")
        self.lines.append(f"{first} = stablehlo.constant dense<{start}> : tensor<f32>")
        rest = f"({region(name, 'f32')}) {{dimensions = {array(axes)}}}"
        return self.op("reduce", [x, first], function(self.values[x], tuple(axes)), rest)

    def softmax(self, x, axis):
        shape = self.values[x].shape
        others = [other for other in range(len(shape)) if other != axis]
        lowered = self.map("subtract", np.subtract, x, self.broadcast(self.reduce(x, "maximum", [axis]), shape, others))
        weights = self.map("exponential", np.exp, lowered)
        total = self.broadcast(self.reduce(weights, "add", [axis]), shape, others)
        return self.map("divide", np.divide, weights, total)

    def save(self, results):
        header = ", ".join(f"{name}: {self.type(name)}" for name in self.arguments)
        end = f"return {', '.join(results)} : {self.types(results)}"
        lines = [f"func.func public @main({header}) -> ({self.types(results)}) {{", *self.lines, end, "}"]
        Path("model.mlir").write_text("\n".join(["module {", *lines, "}"]))

    def check(self, results, options, tolerance=0):
        """Gives the plan."""
        self.save(results)
        for i, name in enumerate(self.arguments):
            kind = {"i8": np.int8, "i32": np.int32}.get(self.elements[name], np.float32)
            np.save(f"arg{i}", self.values[name].astype(kind))
            options += f" --in arg{i}=arg{i}.npy"
        outputs = " ".join(f"--out result{i}=result{i}.npy" for i in range(len(results)))
        plan = systole(f"run model.mlir {options} {outputs} --dump-plan").stdout
        for i, name in enumerate(results):
            got, want = np.load(f"result{i}.npy"), self.values[name]
            allowed = tolerance * np.abs(want).max()
            np.testing.assert_allclose(got, want, rtol=0, atol=allowed, err_msg=f"result{i}\n{plan}")
        return plan


def array(numbers):
    return f"array<i64: {', '.join(map(str, numbers))}>"


def region(operation, element):
    scalar = f"tensor<{element}>"
    body = f"%r = stablehlo.{operation} %p, %q : {scalar} stablehlo.return %r : {scalar}"
    return f"{{^bb0(%p: {scalar}, %q: {scalar}): {body}}}"


def random_product(module, left, right):
    pick = module.random.choice
    batch, m, n, k = pick([1, 1, 3]), pick([1, 5, 40, 136]), pick([3, 16, 72, 129]), pick([2, 24, 64, 200, 1032])
    a = module.stored_as((batch, m, k), left, [0, *module.random.permutation([1, 2])], pick([0, 0, 1, 16]))
    b = module.stored_as((batch, k, n), right, [0, *module.random.permutation([1, 2])], pick([0, 0, 2, 16]))
    sums = "i32" if left == "i8" else "f32"
    product = module.dot("bmk,bkn->bmn", a, b if left == right else module.convert(b, left), sums)
    if pick([True, False]):
        product = module.map("add", np.add, product, module.broadcast(module.small([n], sums), (batch, m, n), [2]))
    return module.convert(product, "bf16") if sums == "f32" and pick([True, False]) else product


@pytest.mark.parametrize("gpu", GPUS)
@pytest.mark.parametrize("types", ["bf16 bf16", "f16 f16", "f32 f32", "bf16 i8", "i8 i8", "f8E4M3FN f8E4M3FN"])
def test_products_of_any_layout_are_exact(gpu, types):
    module = Module([*f"{gpu} {types}".encode()])
    module.check([random_product(module, *types.split()) for _ in range(5)], f"-p {gpu}")


@pytest.mark.parametrize(("gpu", "unit"), [("h100", "wgmma"), ("a100", "mma")])
def test_plain_matrices_take_the_shipped_kernel_and_batches_a_generated_one(gpu, unit):
    module = Module()
    plain = module.dot("mk,kn->mn", module.small((72, 64), "bf16"), module.small((64, 80), "bf16"))
    batched = module.dot("bmk,bkn->bmn", module.small((2, 72, 64), "bf16"), module.small((2, 64, 80), "bf16"))
    plan = module.check([plain, batched], f"-p {gpu}")
    assert f"the shipped {unit} kernel" in plan and f"product on {unit}" in plan


def test_a_saved_model_runs_alike_though_its_tensor_maps_lie_in_the_workspace():
    module = Module()
    x, w = module.small((64, 64), "bf16"), module.small((64, 64), "bf16")
    result = module.dot("mk,kn->mn", module.map("add", np.add, x, w), w)
    module.check([result], "-p h100 --save-launch saved")
    assert "tensor_map: workspace" in Path("saved/launch.yaml").read_text()
    again = report("saved/launch.yaml -p h100 --out result0=again.npy")
    assert again["cycles"] == report("model.mlir -p h100")["cycles"]
    np.testing.assert_array_equal(np.load("again.npy"), module.values[result])


def attention(module, element, sizes, causal=None, biased=False):
    heads, group, queries, keys, dim, value_dim = sizes

    def normal(shape, kind=element):
        return module.given(to_bf16(module.random.normal(0, 1, shape)), kind)

    q, k, v = normal((queries, heads, group, dim)), normal((heads, keys, dim)), normal((heads, keys, value_dim))
    shape = (heads, queries, group, keys)
    scores = module.dot("qhgd,hkd->hqgk", q, k)
    scores = module.map("multiply", np.multiply, scores, module.constant(0.25, "f32", shape))
    if biased:
        scores = module.map("add", np.add, scores, module.broadcast(normal((queries, keys), "f32"), shape, [1, 3]))
    if causal is not None:
        query, key = (
            module.op("iota", [], np.indices(shape)[axis], f"{{iota_dimension = {axis} : i64}}", "i32")
            for axis in (1, 3)
        )
        last = module.map("add", np.add, query, module.constant(causal, "i32", shape))
        direction = "{comparison_direction = #stablehlo<comparison_direction LE>}"
        seen = module.op("compare", [key, last], module.values[key] <= module.values[last], direction, "i1")
        scores = module.map("select", np.where, seen, scores, module.constant("-1.0e30", "f32", shape))
    result = module.dot("hqgk,hkd->hqgd", module.convert(module.softmax(scores, 3), element), v)
    return module.convert(result, element)


@pytest.mark.parametrize("gpu", GPUS)
@pytest.mark.parametrize(("element", "tolerance"), [("bf16", 0.02), ("f32", 1e-5)])
def test_attention_of_any_form_streams(gpu, element, tolerance):
    module = Module()
    results = [
        attention(module, element, (2, 2, 40, 90, 64, 64), causal=50),
        attention(module, element, (1, 1, 70, 70, 64, 64), causal=3),
        attention(module, element, (2, 3, 30, 75, 80, 80), causal=20, biased=True),
        attention(module, element, (2, 4, 1, 700, 32, 48), biased=True),
        attention(module, element, (1, 2, 5, 37, 7, 9)),
    ]
    plan = module.check(results, f"-p {gpu}", tolerance)
    assert len(re.findall("the shipped attention_(wg)?mma", plan)) == (1 if element == "bf16" else 0)
    assert plan.count("attention on") == (4 if element == "bf16" else 5)
    assert re.search(r"splits \d+; then reduce", plan)


def test_heads_too_wide_for_an_sm_are_two_products():
    module = Module()
    assert "attention on" not in module.check([attention(module, "bf16", (1, 1, 4, 8, 320, 8))], "-p a100", 0.02)


@pytest.mark.parametrize(
    ("shape", "axes"),
    [((3, 70001), [1]), ((2100, 40), [0]), ((5, 33, 12), [1]), ((7, 6, 50), [0, 2]), ((300, 3), [1]), ((9, 1000), [1])],
)
def test_reductions_along_any_axes(shape, axes):
    module = Module()
    x = module.small(shape, "f32")
    plan = module.check([module.reduce(x, "add", axes), module.reduce(x, "maximum", axes)], "-p h100")
    assert ("then reduce" in plan) == (max(shape) > 2000)


@pytest.mark.parametrize("shape", [(3, 9001), (24, 130), (40, 5)])
def test_a_softmax_is_one_kernel(shape):
    module = Module()
    assert module.check([module.softmax(module.small(shape, "f32"), 1)], "-p a100", 1e-5).count("tiles: ") == 1


def test_a_transpose_moves_whole_sectors():
    module = Module()
    module.check([module.transpose(module.small((256, 128), "bf16"), [1, 0])], "-p h100")
    kernel = report("model.mlir -p h100 --timing-only")["steps"][0]["profile"]
    assert kernel["global_sectors"] == 2 * 256 * 128 * 2 // 32


@pytest.mark.parametrize("gpu", GPUS)
def test_scatters_combine_rows_that_meet(gpu):
    module = Module()
    numbers = "update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0]"
    numbers += ", index_vector_dim = 1"
    functions = {"add": np.add, "maximum": np.maximum, "minimum": np.minimum, "multiply": np.multiply}
    rows = np.array([4, 0, 4, 2, 0])
    indices, results = module.given(rows[:, None], "i32"), []
    for element in ("f32", "bf16", "f16", "i32", "i8"):
        for name, function in functions.items():
            target, patches = module.small((6, 37), element), module.small((5, 37), element)
            want = module.values[target].copy()
            function.at(want, rows, module.values[patches])
            rest = f"({region(name, element)}) {{scatter_dimension_numbers = #stablehlo.scatter<{numbers}>}}"
            results.append(module.op("scatter", [target, indices, patches], want, rest))
    module.check(results, f"-p {gpu}")


MATRIX = "tensor<16x16xf32>"
SQUARE = f"stablehlo.dot_general %x, %x, contracting_dims = [1] x [0] : ({MATRIX}, {MATRIX}) -> {MATRIX}"
COUNTED = "stablehlo.compare LT, %i, %last : (tensor<i32>, tensor<i32>) -> tensor<i1>"


def loop(body, condition=COUNTED, passes=3, chips=1):
    """`body` makes %next of %x."""
    Path("loop.mlir").write_text(f"""
module attributes {{mhlo.num_replicas = {chips} : i32}} {{
  func.func public @main(%start: tensor<16x16xf32>) -> tensor<16x16xf32> {{
    %zero = stablehlo.constant dense<0> : tensor<i32>
    %one = stablehlo.constant dense<1> : tensor<i32>
    %last = stablehlo.constant dense<{passes}> : tensor<i32>
    %end:2 = stablehlo.while(%i = %zero, %x = %start) : tensor<i32>, tensor<16x16xf32>
    cond {{
      %corner = stablehlo.slice %x [0:1, 0:1] : (tensor<16x16xf32>) -> tensor<1x1xf32>
      %first = stablehlo.reshape %corner : (tensor<1x1xf32>) -> tensor<f32>
      %more = {condition}
      stablehlo.return %more : tensor<i1>
    }} do {{
      %j = stablehlo.add %i, %one : tensor<i32>
      %next = {body}
      stablehlo.return %j, %next : tensor<i32>, tensor<16x16xf32>
    }}
    return %end#1 : tensor<16x16xf32>
  }}
}}""")
    return "loop.mlir -p h100"


@pytest.mark.parametrize("passes", [0, 5])
def test_a_loops_flops_are_counted_as_run(passes):
    assert report(loop(SQUARE, passes=passes))["flops"] == passes * 2 * 16**3


def test_a_timing_only_run_follows_a_branch_on_a_float():
    command = loop(SQUARE, "stablehlo.compare NE, %first, %first : (tensor<f32>, tensor<f32>) -> tensor<i1>")
    assert report(f"{command} --timing-only")["steps"] == report(command)["steps"]


def test_a_collective_runs_in_every_pass_of_a_loop():
    groups = "{replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>}"
    body = f'"stablehlo.all_reduce"(%x) ({region("add", "f32")}) {groups} : (tensor<16x16xf32>) -> tensor<16x16xf32>'
    command = loop(body, chips=2) + " --slice 2"
    x = np.arange(512, dtype=np.float32).reshape(2, 16, 16)
    np.save("x", x)
    exact = report(f"{command} --in arg0=x.npy --out result0=y.npy")
    np.testing.assert_array_equal(np.load("y.npy"), [4 * x.sum(0)] * 2)
    assert report(f"{command} --timing-only --no-sampling")["cycles"] == exact["cycles"]


def language_model(layers, options):
    sizes = {"hidden_size": 256, "intermediate_size": 512, "num_attention_heads": 4, "num_key_value_heads": 2}
    config = {"model_type": "llama", "num_hidden_layers": layers, "vocab_size": 512, **sizes}
    Path("config.json").write_text(json.dumps(config))
    return f"config.json -p h100 --set sm.count=8 --timing-only --phase decode --context 256 {options}"


@pytest.mark.parametrize("chips", ["", "--slice 2"])
def test_identical_launches_are_simulated_once(chips):
    command = language_model(5, f"--set sampling_budget=200000 {chips}")
    quick, whole = report(command), report(f"{command} --no-sampling")
    assert quick["sampled"] and "identical launches are simulated once" in quick["workload"]["notes"][-1]
    assert not whole["sampled"] and quick["flops"] == whole["flops"]
    assert quick["cycles"] == pytest.approx(whole["cycles"], rel=0.05)
    simulated, every = (sum(sm["counters"]["warp_instructions"] for sm in units(run, "sm")) for run in (quick, whole))
    assert simulated == pytest.approx(every, rel=0.1)


def test_an_offloaded_cache_crosses_pcie():
    result = report(language_model(2, "--offload 1"))
    (link,) = (unit for unit in result["units"] if unit["name"].endswith("pcie"))
    layers_kv_heads_dim_bytes = 2 * 2 * 2 * 64 * 2
    assert link["counters"]["read_bytes"] == 256 * layers_kv_heads_dim_bytes
    assert link["counters"]["write_bytes"] == layers_kv_heads_dim_bytes
