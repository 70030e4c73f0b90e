"""Random StableHLO programs of small integers, with NumPy's answers."""

import math

import numpy as np

BINARY = {"add": np.add, "subtract": np.subtract, "multiply": np.multiply, "maximum": np.maximum, "xor": np.bitwise_xor}


def tensor(shape, element="i32"):
    return f"tensor<{''.join(f'{size}x' for size in shape)}{element}>"


def array(numbers):
    return f"array<i64{': ' if len(numbers) else ''}{', '.join(map(str, numbers))}>"


class Block:
    """A region's lines, and for each of its values a function of the values so far."""

    def __init__(self, random, types, visible):
        self.random, self.types, self.visible = random, types, list(visible)
        self.lines, self.steps = [], []

    def name(self, shape, element="i32"):
        name = f"%v{len(self.types)}"
        self.types[name] = (tuple(shape), element)
        return name

    def shape(self, name):
        return self.types[name][0]

    def listed(self, names):
        return ", ".join(tensor(*self.types[name]) for name in names)

    def write(self, results, operation, operands, rest):
        signature = f"({self.listed(operands)}) -> ({self.listed(results)})"
        self.lines.append(f'{", ".join(results)} = "stablehlo.{operation}"({", ".join(operands)}) {rest} : {signature}')

    def add(self, operation, operands, function, rest="", element="i32"):
        with np.errstate(all="ignore"):
            name = self.name(np.shape(function(*(np.zeros(self.shape(x), np.int32) for x in operands))), element)
        self.write([name], operation, operands, rest)
        self.steps.append(lambda values: {name: np.asarray(function(*(values[x] for x in operands))).astype(np.int32)})
        return name

    def run(self, values):
        for step in self.steps:
            values.update(step(values))

    def region(self, arguments, results):
        header = ", ".join(f"{name}: {self.listed([name])}" for name in arguments)
        end = f'"stablehlo.return"({", ".join(results)}) : ({self.listed(results)}) -> ()'
        return "\n".join(["{", f"^bb0({header}):", *self.lines, end, "}"])

    def number(self, low, high):
        return int(self.random.integers(low, high + 1))

    def pick(self):
        return self.visible[-1 - min(int(self.random.geometric(0.35)) - 1, len(self.visible) - 1)]

    def constant(self, value, shape=()):
        return self.add("constant", [], lambda: np.full(shape, value), f"{{value = dense<{value}> : {tensor(shape)}}}")

    def reshape(self, x, shape):
        return self.add("reshape", [x], lambda v: v.reshape(shape))

    def cut(self, x, ranges):
        starts, limits, steps = ([getattr(part, field) for part in ranges] for field in ("start", "stop", "step"))
        rest = f"{{start_indices = {array(starts)}, limit_indices = {array(limits)}, strides = {array(steps)}}}"
        return self.add("slice", [x], lambda v: v[tuple(ranges)], rest)

    def spread(self, x, shape, axes):
        placed = [size if axis in axes else 1 for axis, size in enumerate(shape)]
        return self.add("broadcast_in_dim", [x], lambda v: np.broadcast_to(v.reshape(placed), shape), f"{{broadcast_dimensions = {array(axes)}}}")

    def some(self, shape):
        """A value of that shape, made from one of the others."""
        alike = [name for name in self.visible if self.shape(name) == tuple(shape)]
        if alike and self.number(0, 3):
            return alike[-self.number(1, min(len(alike), 3))]
        x, count = self.pick(), math.prod(shape)
        have = math.prod(self.shape(x))
        copies = -(-count // have)
        flat = self.reshape(self.spread(self.reshape(x, [have]), [copies, have], [1]), [copies * have])
        start = self.number(0, copies * have - count)
        return self.reshape(self.cut(flat, [slice(start, start + count, 1)]), shape)

    def binary(self, name, x, y):
        return self.add(name, [x, y], BINARY[name])

    def small(self, x, element="i32"):
        low = self.add("and", [x, self.constant(3, self.shape(x))], np.bitwise_and)
        return self.add("convert", [low], lambda v: v, element=element)

    def arithmetic(self, x):
        return self.binary(str(self.random.choice(list(BINARY))), x, self.some(self.shape(x)))

    def transpose(self, x):
        order = self.random.permutation(len(self.shape(x))).tolist()
        return self.add("transpose", [x], lambda v: v.transpose(order), f"{{permutation = {array(order)}}}")

    def regroup(self, x):
        count = math.prod(self.shape(x))
        first = int(self.random.choice([size for size in range(1, count + 1) if count % size == 0]))
        return self.reshape(x, [first, count // first])

    def part(self, x):
        return self.cut(x, [slice(self.number(0, size // 2), size, self.number(1, 2)) for size in self.shape(x)])

    def axis(self, x):
        return self.number(0, len(self.shape(x)) - 1)

    def reverse(self, x):
        axis = self.axis(x)
        return self.add("reverse", [x], lambda v: np.flip(v, axis), f"{{dimensions = {array([axis])}}}")

    def join(self, x):
        axis = self.axis(x)
        return self.add("concatenate", [x, self.some(self.shape(x))], lambda *v: np.concatenate(v, axis), f"{{dimension = {axis} : i64}}")

    def reduce(self, x):
        axis, name, shape = self.axis(x), "add" if self.number(0, 1) else "maximum", self.shape(x)
        inner = Block(self.random, self.types, [])
        pair = [inner.name(()), inner.name(())]
        rest = f"({inner.region(pair, [inner.binary(name, *pair)])}) {{dimensions = {array([axis])}}}"
        sums = self.add("reduce", [x, self.constant(0)], lambda v, _: BINARY[name].reduce(v, axis, initial=0), rest)
        if len(shape) > 1 and self.number(0, 1):
            return sums
        return self.binary("subtract", x, self.spread(sums, shape, [i for i in range(len(shape)) if i != axis]))

    def product(self, x):
        axis, side = self.axis(x), self.number(0, 1)
        other = self.some([self.shape(x)[axis], self.number(1, 9)][:: 1 - 2 * side])
        element, sums = ("bf16", "f32") if self.number(0, 3) else ("i8", "i32")
        rest = f"{{dot_dimension_numbers = #stablehlo.dot<lhs_contracting_dimensions = [{axis}], rhs_contracting_dimensions = [{side}]>}}"
        operands = [self.small(x, element), self.small(other, element)]
        result = self.add("dot_general", operands, lambda a, b: np.tensordot(a, b, (axis, side)), rest, sums)
        return self.add("convert", [result], lambda v: v)

    def dynamic(self, x):
        shape = self.shape(x)
        sizes = [self.number(1, size) for size in shape]
        starts = [self.small(self.some(())) for _ in shape]

        def window(at):
            return tuple(slice(min(start, whole - size), min(start, whole - size) + size) for start, whole, size in zip(at, shape, sizes))

        def update(whole, patch, *at):
            whole = whole.copy()
            whole[window(at)] = patch
            return whole

        if self.number(0, 1):
            return self.add("dynamic_update_slice", [x, self.some(sizes), *starts], update)
        return self.add("dynamic_slice", [x, *starts], lambda v, *at: v[window(at)], f"{{slice_sizes = {array(sizes)}}}")

    def loop(self, x):
        initial = [self.constant(0), x, self.some(self.shape(x)), self.pick()]
        limit = self.small(self.some(()))
        tested, state, results = ([self.name(self.shape(name)) for name in initial] for _ in range(3))
        test, body = Block(self.random, self.types, []), Block(self.random, self.types, self.visible + state[1:])
        goes_on = test.add("compare", [tested[0], limit], np.less, "{comparison_direction = #stablehlo<comparison_direction LT>}", "i1")
        body.grow(self.number(0, 4))
        following = [body.binary("add", state[0], body.constant(1)), *(body.some(self.shape(name)) for name in state[1:])]
        self.write(results, "while", initial, f"({test.region(tested, [goes_on])}, {body.region(state, following)})")

        def run(values):
            now = [values[name] for name in initial]
            while now[0] < values[limit]:
                values.update(zip(state, now))
                body.run(values)
                now = [values[name] for name in following]
            return zip(results, now)

        self.steps.append(run)
        self.visible += results[2:]
        return results[1]

    def case(self, x):
        index, result = self.small(self.some(())), self.name(self.shape(x))
        branches = [Block(self.random, self.types, self.visible).grow(self.number(0, 3)) for _ in range(self.number(2, 3))]
        ends = [branch.some(self.shape(x)) for branch in branches]
        self.write([result], "case", [index], f"({', '.join(branch.region([], [end]) for branch, end in zip(branches, ends))})")

        def run(values):
            taken = min(values[index], len(ends) - 1)
            branches[taken].run(values)
            return {result: values[ends[taken]]}

        self.steps.append(run)
        return result

    def grow(self, count):
        kinds = [self.arithmetic] * 4 + [self.transpose, self.regroup, self.part, self.reverse, self.join]
        kinds += [self.reduce, self.product, self.dynamic] * 2 + [self.loop, self.case]
        for _ in range(count):
            x = self.pick()
            kind = self.part if math.prod(self.shape(x)) > 600 else kinds[self.number(0, len(kinds) - 1)]
            self.visible.append(kind(x))
        return self


def random_module(seed, length=14):
    """Its text, its arguments and its results. The first argument is donated."""
    random = np.random.default_rng(seed)
    main = Block(random, {}, [])
    arguments = [main.name(random.integers(1, 9, random.integers(1, 4)).tolist()) for _ in range(3)]
    main.visible += arguments[::-1]
    results = [*main.grow(length).visible[-3:], main.pick()]
    values = {name: random.integers(-9, 10, main.shape(name), np.int32) for name in arguments}
    with np.errstate(over="ignore"):
        main.run(values)
    header = ", ".join(f"{name}: {main.listed([name])} {{jax.buffer_donor = {str(name == arguments[0]).lower()}}}" for name in arguments)
    lines = [f"func.func @main({header}) {{", *main.lines, f"return {', '.join(results)} : {main.listed(results)}", "}"]
    return "\n".join(lines), [values[name] for name in arguments], [values[name] for name in results]
