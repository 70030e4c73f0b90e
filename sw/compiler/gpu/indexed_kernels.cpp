// Gathers and scatters. Their kernels go over [count, shape...].
#include <fmt/core.h>

#include <systole/compiler/gpu/code/element_walk.hpp>
#include <systole/compiler/gpu/code/scalar_code.hpp>
#include <systole/compiler/gpu/launches.hpp>

namespace systole::compiler::cuda {
namespace {

/// The two ends of the moves: dense patches, and a view that a shift moves for each.
struct Moves {
  std::uint64_t count;
  const Shape& patch;
  Cell shifts;
  std::int64_t unit;
  Cell dense;
  const View& strided;

  Shape shape() const {
    Shape all = patch;
    all.insert(all.begin(), count);
    return all;
  }

  View dense_view() const {
    return {dense.buffer, {static_cast<std::int64_t>(dense.element), Strides::dense(shape()).steps}};
  }

  View strided_view() const {
    View view = strided;
    view.strides.steps.insert(view.strides.steps.begin(), 0);
    return view;
  }

  ElementWalk walk(const Launches& launches, bool in_runs) const {
    const std::uint64_t size = in_runs ? hal::size_of(launches.type_of(strided)) : kWidestAccess;
    const std::vector<Reach> reaches{{dense_view().strides.steps, size}, {strided_view().strides.steps, size}};
    return {shape(), reaches, 4, launches.gpu().sm_count};
  }
};

class MoveCode {
 public:
  MoveCode(KernelWriter& out, const Moves& moves)
      : out_(out),
        unit_{moves.strided.buffer, moves.strided.strides, {}, moves.unit},
        shifts_(out.address_of(moves.shifts)),
        dense_(out.bind(moves.dense_view())),
        strided_(out.bind(moves.strided_view())) {}

  DataType type() const { return dense_.type; }
  std::vector<Index> dense(const OwnPlaces& own) const { return dense_.addresses(own.places); }

  std::vector<Index> strided(const OwnPlaces& own) {
    std::vector<Index> addresses;
    for (const Place& place : own.places) {
      const Index moved = strided_.moved(out_.shift_of(unit_, shift_at(place)));
      addresses.push_back(moved.advanced(offset_of(place, strided_.steps), hal::size_of(type())));
    }
    return addresses;
  }

  /// Those with a negative shift are left out.
  std::vector<Guard> wanted(const OwnPlaces& own) {
    std::vector<Guard> guards(own.places.size());
    for (std::size_t i = 0; i < guards.size(); ++i) {
      guards[i] = out_.both(own.guards[i], out_.predicate("setp.ge.s32", shift_at(own.places[i]), 0));
    }
    return guards;
  }

 private:
  Register shift_at(const Place& place) {
    return load_words(out_, Space::kGlobal, shifts_.advanced(place.front(), 4), 4).front();
  }

  KernelWriter& out_;
  View unit_;
  Index shifts_;
  BoundView dense_;
  BoundView strided_;
};

bool has_atomic(const Launches& launches, ScalarOp op, DataType type) {
  if (hal::size_of(type) == 2) {
    return op == ScalarOp::kAdd && (type == DataType::kF16 || launches.on_hopper());
  }
  const bool is_bitwise = op >= ScalarOp::kAnd && op <= ScalarOp::kXor;
  return hal::size_of(type) == 4 &&
         (op == ScalarOp::kAdd || op == ScalarOp::kMax || op == ScalarOp::kMin || is_bitwise);
}

/// Floats that are not negative are in the order of signed integers, and the others in the reverse of unsigned ones'.
void keep_extreme(KernelWriter& out, ScalarOp op, const std::string& address, const Register& x, const Guard& guard) {
  const bool max = op == ScalarOp::kMax;
  const Register ordered = out.b32("selp.b32", max ? INT32_MAX : -1, x, out.predicate("setp.nan.f32", x, x));
  const Register negative = out.predicate("setp.lt.s32", ordered, 0);
  out.emit_if(guard, max ? "red.global.max.s32" : "red.global.min.s32", address,
              out.b32("selp.b32", max ? INT32_MIN : INT32_MAX, ordered, negative));
  out.emit_if(guard, max ? "red.global.min.u32" : "red.global.max.u32", address,
              out.b32("selp.b32", ordered, max ? -1 : 0, negative));
}

void combine_atomically(KernelWriter& out, ScalarOp op, DataType type, const Index& to, const Register& x,
                        const Guard& guard) {
  if (hal::size_of(type) == 2) {
    if (type == DataType::kBf16) {
      out.use_hopper();
    }
    out.emit_if(guard, fmt::format("red.global.add.noftz.{}", systole::name_of(type)), to.as_address(),
                out.value(Width::k16, "cvt.u16.u32", pack(out, type, {&x, 1}).front()));
  } else if (type == DataType::kF32 && op != ScalarOp::kAdd) {
    keep_extreme(out, op, to.as_address(), x, guard);
  } else {
    const std::string_view number = type == DataType::kI32 ? "s32" : systole::name_of(type);
    out.emit_if(guard, fmt::format("red.global.{}.{}", name_of(op), op >= ScalarOp::kAnd ? "b32" : number),
                to.as_address(), x);
  }
}

void scatter_at_once(Launches& launches, const Moves& moves, std::optional<ScalarOp> op) {
  const ElementWalk walk = moves.walk(launches, !op);
  KernelWriter out(launches.buffers(), {walk.blocks()}, walk.threads());
  MoveCode code(out, moves);
  const OwnPlaces own = walk.own_places(out);
  const Registers values = load_elements(out, Space::kGlobal, code.type(), code.dense(own));
  const std::vector<Index> targets = code.strided(own);
  const std::vector<Guard> guards = code.wanted(own);
  if (op) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      combine_atomically(out, *op, code.type(), targets[i], values[i], guards[i]);
    }
  } else {
    store_elements(out, Space::kGlobal, code.type(), targets, values, guards);
  }
  launches.add(out.finish("scatter"), (op ? "scatter by atomics, " : "scatter, ") + walk.text());
}

/// With no atomic for it, one block takes the patches in turn.
void scatter_in_turn(Launches& launches, const Moves& moves, ScalarOp op) {
  const std::uint64_t elements = element_count(moves.patch);
  const auto threads = static_cast<unsigned>(std::min<std::uint64_t>(round_up(elements, 32), 512));
  KernelWriter out(launches.buffers(), {1}, threads);
  MoveCode code(out, moves);
  const DataType type = code.type();
  repeat(out, Index() + moves.count, LoopMarks::kNone, [&](const Index& patch) {
    repeat(out, Index() + ceil_div(elements, threads), LoopMarks::kNone, [&](const Index& turn) {
      const Index element = turn * threads + out.thread();
      OwnPlaces own{{coordinates_of(element.at_most(elements - 1), moves.patch)}, {element.below(out, elements)}};
      own.places.front().insert(own.places.front().begin(), patch);
      const std::vector<Index> target = code.strided(own);
      const std::vector<Guard> guard = code.wanted(own);
      Registers both = unpack(out, type, load_words(out, Space::kGlobal, target[0], hal::size_of(type), guard[0]), 1);
      both.push_back(load_elements(out, Space::kGlobal, type, code.dense(own)).front());
      store_elements(out, Space::kGlobal, type, target, Registers{apply_op(out, op, type, type, both)}, guard);
    });
    out.barrier();
  });
  launches.add(out.finish("scatter"), fmt::format("scatter, a patch at a time, by {} threads", threads));
}

/// Narrow floats are combined in a copy that has f32's atomics.
void scatter_widened(Launches& launches, ScatterStep scatter) {
  const Shape whole{launches.buffers()[scatter.target.buffer].elements};
  const Shape moved{scatter.count * element_count(scatter.shape)};
  const View target{scatter.target.buffer, {0, {1}}};
  const View wide_target = launches.scratch(DataType::kF32, whole);
  const View wide_patches = launches.scratch(DataType::kF32, moved);
  add_copy(launches, whole, target, wide_target);
  add_copy(launches, moved, {scatter.patches.buffer, {static_cast<std::int64_t>(scatter.patches.element), {1}}},
           wide_patches);
  scatter.target.buffer = wide_target.buffer;
  scatter.patches = {wide_patches.buffer};
  add_kernels(launches, scatter);
  add_copy(launches, whole, wide_target, target);
}

}  // namespace

void add_kernels(Launches& launches, const GatherStep& gather) {
  const Moves moves{gather.count, gather.shape, gather.shifts, gather.unit, {gather.out}, gather.source};
  const ElementWalk walk = moves.walk(launches, true);
  KernelWriter out(launches.buffers(), {walk.blocks()}, walk.threads());
  MoveCode code(out, moves);
  const OwnPlaces own = walk.own_places(out);
  const Registers values = load_elements(out, Space::kGlobal, code.type(), code.strided(own));
  store_elements(out, Space::kGlobal, code.type(), code.dense(own), values, own.guards);
  launches.add(out.finish("gather"), "gather, " + walk.text());
}

void add_kernels(Launches& launches, const ScatterStep& scatter) {
  const Moves moves{scatter.count, scatter.shape, scatter.shifts, scatter.unit, scatter.patches, scatter.target};
  const DataType type = launches.type_of(scatter.target);
  if (!scatter.op || has_atomic(launches, *scatter.op, type)) {
    scatter_at_once(launches, moves, scatter.op);
  } else if (hal::is_float(type) && has_atomic(launches, *scatter.op, DataType::kF32)) {
    scatter_widened(launches, scatter);
  } else {
    scatter_in_turn(launches, moves, *scatter.op);
  }
}

}  // namespace systole::compiler::cuda
