// A team of threads takes a row, or a few rows that are neighbours in memory. It passes over them once for each level
// of reductions, and once more if the result varies along them.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <map>
#include <systole/compiler/gpu/code/element_walk.hpp>
#include <systole/compiler/gpu/code/expression_code.hpp>
#include <systole/compiler/gpu/code/scalar_code.hpp>
#include <systole/compiler/gpu/launches.hpp>

namespace systole::compiler::cuda {
namespace {

/// The reductions that each pass makes, by their instructions' numbers.
using Levels = std::vector<std::vector<std::uint32_t>>;

Levels levels_of(const Expression& expression) {
  const std::vector<bool> live = live_instructions(expression);
  std::vector<std::size_t> passes_before(live.size());
  Levels levels;
  for (std::uint32_t number = 0; number < live.size(); ++number) {
    std::size_t& before = passes_before[number];
    for (const std::uint32_t operand : operands_of(expression.code[number])) {
      before = std::max(before, passes_before[operand]);
    }
    if (live[number] && expression.code[number].kind == Instruction::Kind::kReduce) {
      levels.resize(std::max(levels.size(), before + 1));
      levels[before++].push_back(number);
    }
  }
  return levels;
}

bool moves_along_rows(const MapStep& map, std::span<const std::int64_t> steps) {
  for (std::size_t axis = map.shape.size() - map.reduced; axis < map.shape.size(); ++axis) {
    if (map.shape[axis] > 1 && steps[axis] != 0) {
      return true;
    }
  }
  return false;
}

struct TeamLayout {
  TeamLayout(const Launches& launches, const MapStep& map)
      : outer(map.shape.begin(), map.shape.end() - static_cast<std::ptrdiff_t>(map.reduced)),
        inner(map.shape.end() - static_cast<std::ptrdiff_t>(map.reduced), map.shape.end()),
        varies(moves_along_rows(map, map.out.strides.steps)) {
    std::vector<Reach> reaches = reaches_of(launches.buffers(), map.expression, map.out);
    std::erase_if(reaches, [&](const Reach& reach) { return !moves_along_rows(map, reach.steps); });
    const auto lying_along = [&](std::size_t axis) {
      return std::ranges::count_if(reaches, [&](const Reach& reach) { return std::abs(reach.steps[axis]) == 1; });
    };
    interleaved = outer.back() > 1 && lying_along(outer.size() - 1) > lying_along(map.shape.size() - 1);
    const std::uint64_t busy = std::uint64_t{launches.gpu().sm_count} * 256;
    if (interleaved) {
      rows = run_along(outer.size() - 1, outer.back(), reaches);
      const std::uint64_t most = 256 / std::min<std::uint64_t>(std::bit_ceil(teams()), 32);
      members = teams() >= 4 * busy || items() <= 16 ? 1 : std::min(std::bit_ceil(ceil_div(items(), 4)), most);
    } else {
      run = run_along(map.shape.size() - 1, inner.back(), reaches);
      members = std::min<std::uint64_t>(std::bit_ceil(ceil_div(items(), 4)), 256);
      members = teams() * members < busy ? std::min<std::uint64_t>(std::bit_ceil(items()), 512) : members;
    }
  }

  std::uint64_t teams() const { return element_count(outer) / rows; }
  std::uint64_t items() const { return element_count(inner) / run; }
  std::uint64_t threads() const { return std::max<std::uint64_t>(members, interleaved && members > 1 ? 256 : 128); }
  std::uint64_t teams_in_block() const { return threads() / members; }
  std::uint64_t blocks() const { return ceil_div(teams(), teams_in_block()); }
  std::uint64_t turns() const { return ceil_div(items(), members * parts); }

  Shape outer;
  Shape inner;
  bool varies;                ///< The result does, along a row.
  bool interleaved = false;   ///< Rows lie side by side in memory, so neighbouring threads are in different teams.
  std::uint64_t rows = 1;     ///< Of a team.
  std::uint64_t run = 1;      ///< The elements of a row that make an item, which a thread takes at a turn.
  std::uint64_t members = 1;  ///< Of a team.
  std::uint64_t parts = 1;    ///< The blocks that share a row.
};

class ReductionKernel {
 public:
  ReductionKernel(std::span<const Stored> buffers, const MapStep& map, const TeamLayout& layout)
      : map_(map),
        layout_(layout),
        out_(buffers, {layout.blocks(), layout.parts}, static_cast<unsigned>(layout.threads())),
        code_(out_, map.expression),
        slot_(layout.interleaved ? out_.thread() % layout.teams_in_block() : out_.thread() / layout.members),
        member_(layout.interleaved ? out_.thread() / layout.teams_in_block() : out_.thread() % layout.members) {
    const Index team = out_.block(0) * layout.teams_in_block() + slot_;
    exists_ = team.below(out_, layout.teams());
    corner_ = place_of(team.at_most(layout.teams() - 1), layout.outer, layout.rows);
  }

  void reduce(const std::vector<std::uint32_t>& level, LoopMarks marks) {
    for (const std::uint32_t number : level) {
      while (reduced_[number].size() < layout_.rows) {
        reduced_[number].push_back(out_.variable(identity(number)));
      }
    }
    pass(marks, [&](const OwnPlaces& own) {
      for (const std::uint32_t number : level) {
        const Registers values = code_.evaluate(map_.expression.code[number].operands[0], own.places, given(own));
        for (std::size_t row = 0; row < layout_.rows; ++row) {
          Register more = out_.select(own.guards[row], values[row], identity(number));
          for (std::size_t i = row + layout_.rows; i < values.size(); i += layout_.rows) {
            more = combined(number, more, out_.select(own.guards[i], values[i], identity(number)));
          }
          const Register& sum = reduced_[number][row];
          out_.emit("mov.b32", sum, combined(number, out_.variable(sum), more));
        }
      }
    });
    share(level);
  }

  void store_result() {
    const BoundView target = out_.bind(map_.out);
    const auto store = [&](OwnPlaces own) {
      const Registers values = code_.to_store(own.places, given(own));
      std::ranges::for_each(own.guards, [&](Guard& guard) { guard = out_.both(guard, exists_); });
      store_elements(out_, Space::kGlobal, target.type, target.addresses(own.places), values, own.guards);
    };
    if (layout_.varies) {
      pass(LoopMarks::kNone, store);
    } else {
      store(row_starts());
    }
  }

  /// `sums` is dense over the parts and the rows.
  void store_part(std::uint32_t number, const View& sums) {
    BoundView target = out_.bind(sums);
    target.start = target.moved(out_.block(1) * element_count(layout_.outer));
    target.steps.erase(target.steps.begin());
    OwnPlaces own = row_starts();
    std::ranges::for_each(own.places, [&](Place& place) { place.resize(layout_.outer.size()); });
    std::ranges::for_each(own.guards, [&](Guard& guard) { guard = out_.both(guard, exists_); });
    store_elements(out_, Space::kGlobal, target.type, target.addresses(own.places), reduced_[number], own.guards);
  }

  KernelCall finish() { return out_.finish("reduce"); }

 private:
  static Place place_of(const Index& piece, Shape shape, std::uint64_t run) {
    shape.back() /= run;
    Place place = coordinates_of(piece, shape);
    place.back() = place.back() * run;
    return place;
  }

  Register identity(std::uint32_t number) {
    const Instruction& reduction = map_.expression.code[number];
    return out_.constant(identity_of(reduction.op, reduction.type));
  }

  Register combined(std::uint32_t number, const Register& one, const Register& other) {
    const Instruction& reduction = map_.expression.code[number];
    return apply_op(out_, reduction.op, reduction.type, reduction.type, Registers{one, other});
  }

  /// Places go round the team's rows.
  ExpressionCode::Given given(const OwnPlaces& own) {
    return [this, count = own.places.size()](std::uint32_t number) {
      Registers values(count);
      for (std::size_t i = 0; i < count; ++i) {
        values[i] = reduced_.at(number)[i % layout_.rows];
      }
      return values;
    };
  }

  void add_places(OwnPlaces& own, const Place& along, std::uint64_t run, const Guard& guard) const {
    for (std::uint64_t i = 0; i < run * layout_.rows; ++i) {
      Place& place = own.places.emplace_back(corner_);
      place.back() = place.back() + i % layout_.rows;
      place.insert(place.end(), along.begin(), along.end());
      place.back() = place.back() + i / layout_.rows;
      own.guards.push_back(guard);
    }
  }

  /// For the team's first member.
  OwnPlaces row_starts() {
    OwnPlaces own;
    add_places(own, Place(layout_.inner.size()), 1, member_.below(out_, 1));
    return own;
  }

  /// Short rows need no loop, so that later passes find in registers what earlier ones loaded.
  void pass(LoopMarks marks, const std::function<void(const OwnPlaces&)>& body) {
    const std::uint64_t elements = layout_.run * layout_.rows;
    const std::uint64_t code = elements * code_size(map_.expression);
    const bool whole = layout_.turns() * elements <= 72 && layout_.turns() * code <= 2048;
    const std::uint64_t together = whole ? layout_.turns() : std::clamp<std::uint64_t>(512 / code, 1, 4);
    const std::uint64_t rounds = ceil_div(layout_.turns(), together);
    const Index start = out_.block(1) * (rounds * together * layout_.members) + member_;
    const auto round = [&](const Index& number) {
      OwnPlaces own;
      for (std::uint64_t turn = 0; turn < together; ++turn) {
        const Index item = start + (number * together + turn) * layout_.members;
        const Guard inside = item.below(out_, layout_.items());
        add_places(own, place_of(item.at_most(layout_.items() - 1), layout_.inner, layout_.run), layout_.run, inside);
      }
      body(own);
    };
    if (rounds == 1) {
      round(Index());
    } else {
      repeat(out_, Index() + rounds, rounds >= 32 ? marks : LoopMarks::kNone, round);
    }
  }

  /// Gives every member what all have found: by shuffles within a warp, and through shared memory among warps.
  void share(const std::vector<std::uint32_t>& level) {
    const std::uint64_t apart = layout_.interleaved ? layout_.teams_in_block() : 1;
    const std::uint64_t in_warp = std::clamp<std::uint64_t>(32 / apart, 1, layout_.members);
    const std::uint64_t warps = layout_.members / in_warp;
    std::vector<Index> rooms;
    for (const std::uint32_t number : level) {
      for (Register& value : reduced_[number]) {
        for (std::uint64_t distance = apart; distance < apart * in_warp; distance *= 2) {
          value = combined(number, value, out_.b32("shfl.sync.bfly.b32", value, distance, 31, -1));
        }
        if (warps > 1) {
          rooms.push_back(out_.shared(4 * warps * layout_.teams_in_block()) + slot_ * (4 * warps));
          store_words(out_, Space::kShared, rooms.back() + member_ / in_warp * 4, 4, {value});
        }
      }
    }
    if (warps == 1) {
      return;
    }
    out_.barrier();
    auto room = rooms.begin();
    for (const std::uint32_t number : level) {
      for (Register& value : reduced_[number]) {
        value = of_all_warps(number, *room++, warps);
      }
    }
  }

  Register of_all_warps(std::uint32_t number, const Index& room, std::uint64_t warps) {
    std::vector<Index> addresses(warps);
    for (std::uint64_t warp = 0; warp < warps; ++warp) {
      addresses[warp] = room + 4 * warp;
    }
    Registers values = load_elements(out_, Space::kShared, DataType::kU32, addresses);
    for (std::uint64_t half = warps / 2; half > 0; half /= 2) {
      for (std::uint64_t i = 0; i < half; ++i) {
        values[i] = combined(number, values[i], values[i + half]);
      }
    }
    return values.front();
  }

  const MapStep& map_;
  const TeamLayout& layout_;
  KernelWriter out_;
  ExpressionCode code_;
  Index slot_;  ///< Of the team, in its block.
  Index member_;
  Guard exists_;
  Place corner_;
  std::map<std::uint32_t, Registers> reduced_;  ///< For each of the team's rows.
};

std::string teams_text(const TeamLayout& layout) {
  return fmt::format("reduce, {} blocks of {} threads, with {} for each row", layout.blocks() * layout.parts,
                     layout.threads(), layout.members * layout.parts);
}

/// Few rows would leave SMs idle. So several blocks share each, and a second kernel reduces what they leave.
void add_in_parts(Launches& launches, const MapStep& map, const TeamLayout& layout,
                  const std::vector<std::uint32_t>& level) {
  Shape by_part = layout.outer;
  by_part.insert(by_part.begin(), layout.parts);
  std::map<std::uint32_t, View> sums;
  for (const std::uint32_t number : level) {
    sums[number] = launches.scratch(map.expression.code[number].type, by_part);
  }
  ReductionKernel kernel(launches.buffers(), map, layout);
  kernel.reduce(level, LoopMarks::kForSampling);
  for (const auto& [number, view] : sums) {
    kernel.store_part(number, view);
  }
  launches.add(kernel.finish(), teams_text(layout));

  MapStep rest{layout.outer, 1, {}, map.out};
  rest.shape.push_back(layout.parts);
  const auto without_rows = [&](Strides& strides) {
    strides.steps.resize(layout.outer.size());
    strides.steps.push_back(0);
  };
  Expression whole = map.expression;
  std::ranges::for_each(whole.loads, without_rows, &View::strides);
  std::ranges::for_each(whole.indices, without_rows);
  without_rows(rest.out.strides);
  rest.expression = substituted(whole, [&](Expression& expression, std::uint32_t number) {
    View view = sums.at(number);
    std::ranges::rotate(view.strides.steps, view.strides.steps.begin() + 1);
    Instruction reduction = map.expression.code[number];
    reduction.operands[0] = append_load(expression, reduction.type, std::move(view));
    append(expression, reduction);
  });
  add_reduction(launches, rest);
}

}  // namespace

void add_reduction(Launches& launches, const MapStep& map) {
  constexpr std::uint64_t kTurnsOfAPart = 16;
  const Levels levels = levels_of(map.expression);
  TeamLayout layout(launches, map);
  const bool one_pass = levels.size() == 1 && !layout.varies;
  const std::uint64_t sms = launches.gpu().sm_count;
  if (one_pass && !launches.steers() && layout.blocks() < sms && layout.turns() >= 2 * kTurnsOfAPart) {
    layout.parts = std::min(ceil_div(4 * sms, layout.blocks()), layout.turns() / kTurnsOfAPart);
    add_in_parts(launches, map, layout, levels.front());
    return;
  }
  ReductionKernel kernel(launches.buffers(), map, layout);
  for (const std::vector<std::uint32_t>& level : levels) {
    kernel.reduce(level, one_pass ? LoopMarks::kForSampling : LoopMarks::kNone);
  }
  kernel.store_result();
  launches.add(kernel.finish(), teams_text(layout));
}

}  // namespace systole::compiler::cuda
