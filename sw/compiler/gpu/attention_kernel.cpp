#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <limits>
#include <numbers>
#include <systole/common/errors.hpp>
#include <systole/compiler/gpu/attention_kernel.hpp>
#include <systole/compiler/gpu/code/expression_code.hpp>
#include <systole/compiler/gpu/code/scalar_code.hpp>
#include <systole/sm/kernel_launch.hpp>

namespace systole::compiler::cuda {
namespace {

constexpr std::uint64_t kWarpRows = 16;
constexpr std::uint64_t kKeyStages = 2;

struct AttentionTiles {
  explicit AttentionTiles(const AttentionTiling& tiling)
      : q{tiling.type, tiling.rows, tiling.depth, tiling.unit == MathUnit::kWgmma},
        k{tiling.type, tiling.keys, tiling.depth, q.swizzled},
        v{tiling.type, tiling.keys, tiling.width, q.swizzled},
        weights{tiling.type, tiling.unit == MathUnit::kLanes ? tiling.rows : 0, tiling.keys} {}

  std::uint64_t stage_bytes() const { return k.bytes() + v.bytes(); }
  std::uint64_t bytes() const { return q.bytes() + kKeyStages * stage_bytes() + weights.bytes(); }

  void place(const Index& room) {
    q.start = room;
    k.start = room + q.bytes();
    v.start = k.start + k.bytes();
    weights.start = k.start + kKeyStages * stage_bytes();
  }

  SharedTile q;
  SharedTile k;
  SharedTile v;
  SharedTile weights;  ///< Tensor cores take them from registers.
};

/// The blocks along x: sequences, heads, tiles of rows, and tiles of columns.
Shape attention_grid(const AttentionStep& step, const AttentionTiling& tiling) {
  return {step.batch, step.heads, ceil_div(step.group * step.queries, tiling.rows),
          ceil_div(step.value_dim, tiling.width)};
}

class AttentionKernel {
 public:
  AttentionKernel(std::span<const Stored> buffers, const AttentionStep& step, const AttentionTiling& tiling)
      : step_(step),
        form_(step.form),
        tiling_(tiling),
        buffers_(buffers),
        tiles_(tiling),
        out_(buffers, {element_count(attention_grid(step, tiling)), tiling.splits},
             static_cast<unsigned>(2 * tiling.rows)),
        score_(out_, step.score),
        sums_(out_, tiling.unit, tiling.type, kWarpRows, tiling.width),
        warp_row_(out_.thread() / 32 * kWarpRows),
        scales_late_(step.score.is_plain() && form_.scale > 0) {
    Shape grid = attention_grid(step, tiling);
    const std::size_t order = tiling.long_first ? 0 : 2;
    std::swap(grid[2], grid[order]);
    Place place = coordinates_of(out_.block(0), grid);
    std::swap(grid[2], grid[order]);
    std::swap(place[2], place[order]);
    sequence_ = place[0];
    head_ = place[1];
    first_row_ = (Index() + (grid[2] - 1) - place[2]).at_least(Index()) * tiling.rows;
    first_column_ = place[3] * tiling.width;
    tiles_.place(out_.shared(tiles_.bytes()));
    for (std::size_t own = 0; own < rows_.size(); ++own) {
      const Index row = first_row_ + warp_row_ + sums_.row(own);
      rows_[own] = {place_of(row), row.below(out_, step.group * step.queries),
                    out_.variable(out_.b32("mov.f32", std::numeric_limits<float>::lowest())),
                    out_.variable(out_.constant(0))};
    }
  }

  void attend() {
    const BoundView k = out_.bind(step_.k);
    const BoundView v = out_.bind(step_.v);
    table_ = step_.page_table ? std::optional(out_.bind(*step_.page_table)) : std::nullopt;
    const Index earliest = place_of(first_row_).back();
    const Index latest = place_of(first_row_ + (tiling_.rows - 1)).back();
    const Index first = start_for(earliest).at_least(Index()) / tiling_.keys + out_.block(1) * tiling_.steps;
    const Index steps =
        ((end_for(latest) + (tiling_.keys - 1)) / tiling_.keys - first).at_least(Index()).at_most(tiling_.steps);
    Arrivals of_q;
    fetch_tile(out_, tiles_.q, queries(out_.bind(step_.q)), {}, of_q);
    StageRing{kKeyStages, 1, tiles_.stage_bytes(), tiling_.unit == MathUnit::kWgmma}.run(
        out_, steps,
        [&](const Index& step, const Index& stage, const Guard& wanted, Arrivals& arrivals) {
          const Index key = (first + step) * tiling_.keys;
          fetch_tile(out_, tiles_.k.moved(stage), cached(k, key, Index(), step_.dim), wanted, arrivals);
          fetch_tile(out_, tiles_.v.moved(stage), cached(v, key, first_column_, step_.value_dim), wanted, arrivals);
        },
        [&](const Index& step, const Index& stage, const std::function<void()>& fetch_ahead) {
          const Index key = (first + step) * tiling_.keys;
          WarpSums products(out_, tiling_.unit, tiling_.type, kWarpRows, tiling_.keys);
          products.add_product({tiles_.q, true, warp_row_}, {tiles_.k.moved(stage)}, tiling_.depth, fetch_ahead);
          products.wait(0);
          Registers scores = scores_of(products, key);
          hide(scores, products, key, earliest, latest);
          add_values(weigh(scores, products), products, {tiles_.v.moved(stage), false});
        },
        std::move(of_q));
    for (Row& row : rows_) {
      row.total = of_whole_row("add.f32", row.total);
    }
  }

  void store_result() {
    Registers values;
    for (std::size_t sum = 0; sum < sums_.all().size(); ++sum) {
      values.push_back(out_.b32("mul.f32", sums_.all()[sum], out_.b32("rcp.rn.f32", rows_[sums_.own_row(sum)].total)));
    }
    store_columns(out_.bind(step_.out), values);
  }

  void store_parts(const AttentionParts& parts) {
    const auto of_split = [&](const View& view) {
      BoundView bound = out_.bind(view);
      bound.start = bound.moved(out_.block(1).times(bound.steps.back()));
      return bound;
    };
    store_columns(of_split(parts.sums), sums_.all());
    const BoundView tops = of_split(parts.tops);
    const BoundView totals = of_split(parts.totals);
    for (const Row& row : rows_) {
      const Guard leads = out_.both(row.exists, (first_column_ + sums_.column(0)).below(out_, 1));
      const Register top = out_.b32("mul.f32", row.top, scales_late_ ? form_.scale : 1.0F);
      store_words(out_, Space::kGlobal, tops.moved(offset_of(row.place, tops.steps)), 4, {top}, leads);
      store_words(out_, Space::kGlobal, totals.moved(offset_of(row.place, totals.steps)), 4, {row.total}, leads);
    }
  }

  KernelCall finish() { return out_.finish("attention"); }

 private:
  /// One of the thread's two.
  struct Row {
    Place place;
    Guard exists;
    Register top;    ///< The greatest score so far.
    Register total;  ///< Of the weights in the thread's columns, relative to that.
  };

  /// Over [batch, heads, group, queries]. Rows past the end repeat the last.
  Place place_of(const Index& row) const {
    const Index inside = row.at_most(step_.group * step_.queries - 1);
    return {sequence_, head_, inside % step_.group, inside / step_.group};
  }

  /// A query sees the keys from one to the other. The first may be negative.
  Index start_for(const Index& query) const {
    return form_.causal && form_.window ? query + (*form_.causal + 1) - (Index() + *form_.window) : Index();
  }
  Index end_for(const Index& query) const {
    return form_.causal ? (query + (*form_.causal + 1)).at_most(form_.keys) : Index() + form_.keys;
  }

  TileSource queries(const BoundView& q) {
    const std::uint64_t run = q.aligned_run({step_.batch, step_.heads, step_.group, step_.queries, step_.dim}, 4);
    return {q.type, run, false, [this, q, run](const Index& line, const Index& position) {
              const Index offset = offset_of(place_of(first_row_ + line), q.steps) + position.at_most(step_.dim - run);
              return TileSource::Spot{q.moved(offset), position.below(out_, step_.dim)};
            }};
  }

  /// K or V, from a key and a column on.
  TileSource cached(const BoundView& cache, const Index& first_key, const Index& first_column, std::uint64_t columns) {
    const std::uint64_t run = cache.aligned_run(
        {table_ ? pages() : step_.batch, step_.heads, table_ ? form_.page_size : form_.keys, columns}, 3);
    return {cache.type, run, false, [=, this](const Index& line, const Index& position) {
              const Index key = first_key + line;
              const Index column = first_column + position;
              const Index own = key.at_most(form_.keys - 1);
              const std::uint64_t size = hal::size_of(cache.type);
              const Place row =
                  table_ ? Place{page_of(own), head_, own % form_.page_size} : Place{sequence_, head_, own};
              const Index start = cache.moved(column.at_most(columns - run));
              const Guard has_key = key.below(out_, form_.keys);
              return TileSource::Spot{start.advanced(offset_of(row, cache.steps), size),
                                      out_.both(has_key, column.below(out_, columns))};
            }};
  }

  /// No more than this many.
  std::uint64_t pages() const {
    const auto apart = static_cast<std::uint64_t>(std::max<std::int64_t>(step_.k.strides.steps[0], 1));
    return std::min<std::uint64_t>(buffers_[step_.k.buffer].elements / apart + 1, INT32_MAX);
  }

  Index page_of(const Index& key) {
    const Index entry = table_->moved(offset_of(Place{sequence_, key / form_.page_size}, table_->steps));
    return {out_, load_words(out_, Space::kGlobal, entry, 4).front(), {0, static_cast<std::int64_t>(pages()) - 1}};
  }

  Registers scores_of(const WarpSums& products, const Index& first_key) {
    if (scales_late_) {
      return products.all();
    }
    std::vector<Place> places;
    Registers scaled;
    for (std::size_t sum = 0; sum < products.all().size(); ++sum) {
      places.push_back(rows_[products.own_row(sum)].place);
      places.back().push_back((first_key + products.column(sum)).at_most(form_.keys - 1));
      scaled.push_back(out_.b32("mul.f32", products.all()[sum], form_.scale));
    }
    const auto last = static_cast<std::uint32_t>(step_.score.code.size() - 1);
    return score_.evaluate(last, places, [&](std::uint32_t) { return scaled; });
  }

  /// Most steps hide nothing from any of the block's queries, and skip this.
  void hide(Registers& scores, const WarpSums& products, const Index& first_key, const Index& earliest,
            const Index& latest) {
    const Guard none_late = (first_key + (tiling_.keys - 1)).below(out_, end_for(earliest));
    const Guard all_seen = out_.both(none_late, start_for(latest).below(out_, first_key + 1));
    if (!all_seen) {
      return;
    }
    std::ranges::for_each(scores, [&](Register& score) { score = out_.variable(score); });
    const std::string end = out_.new_label();
    out_.emit_if(all_seen, "bra.uni", end);
    out_.open_scope();
    for (std::size_t sum = 0; sum < scores.size(); ++sum) {
      const Index& query = rows_[products.own_row(sum)].place.back();
      const Index key = first_key + products.column(sum);
      const Guard in_time = key.below(out_, end_for(query));
      if (const Guard seen = out_.both(in_time, start_for(query).below(out_, key + 1))) {
        out_.emit("selp.f32", scores[sum], scores[sum], -std::numeric_limits<float>::infinity(), *seen);
      }
    }
    out_.close_scope();
    out_.place(end);
  }

  /// Four lanes share a row.
  Register of_whole_row(std::string_view opcode, Register value) {
    for (const int distance : {1, 2}) {
      value = out_.b32(opcode, value, out_.b32("shfl.sync.bfly.b32", value, distance, 31, -1));
    }
    return value;
  }

  /// Turns scores into weights, and brings the sums of earlier steps to their scale.
  Registers weigh(const Registers& scores, const WarpSums& products) {
    const float factor = std::numbers::log2e_v<float> * (scales_late_ ? form_.scale : 1);
    const auto weight_of = [&](const Register& score, const Register& top) {
      return out_.b32("ex2.approx.ftz.f32", out_.b32("mul.f32", out_.b32("sub.f32", score, top), factor));
    };
    Registers tops{rows_[0].top, rows_[1].top};
    for (std::size_t sum = 0; sum < scores.size(); ++sum) {
      Register& top = tops[products.own_row(sum)];
      top = out_.b32("max.f32", top, scores[sum]);
    }
    Registers decays;
    for (std::size_t own = 0; own < rows_.size(); ++own) {
      tops[own] = of_whole_row("max.f32", tops[own]);
      decays.push_back(weight_of(rows_[own].top, tops[own]));
      out_.emit("mov.b32", rows_[own].top, tops[own]);
      out_.emit("mul.f32", rows_[own].total, rows_[own].total, decays[own]);
    }
    Registers weights;
    for (std::size_t sum = 0; sum < scores.size(); ++sum) {
      const Register& total = rows_[products.own_row(sum)].total;
      weights.push_back(weight_of(scores[sum], tops[products.own_row(sum)]));
      out_.emit("add.f32", total, total, weights.back());
    }
    for (std::size_t sum = 0; sum < sums_.all().size(); ++sum) {
      out_.emit("mul.f32", sums_.all()[sum], sums_.all()[sum], decays[sums_.own_row(sum)]);
    }
    return weights;
  }

  void add_values(const Registers& weights, const WarpSums& products, const TileOperand& values) {
    if (tiling_.unit != MathUnit::kLanes) {
      sums_.add_product(pack(out_, tiling_.type, weights), values);
      sums_.wait(0);
      return;
    }
    std::vector<Index> addresses;
    addresses.reserve(weights.size());
    for (std::size_t sum = 0; sum < weights.size(); ++sum) {
      addresses.push_back(
          tiles_.weights.at(out_, warp_row_ + products.row(products.own_row(sum)), products.column(sum)));
    }
    store_elements(out_, Space::kShared, tiling_.type, addresses, weights);
    out_.emit("bar.warp.sync", -1);
    sums_.add_product({tiles_.weights, true, warp_row_}, values, tiling_.keys);
  }

  void store_columns(const BoundView& target, const Registers& values) {
    std::vector<Index> addresses;
    std::vector<Guard> guards;
    for (std::size_t sum = 0; sum < values.size(); ++sum) {
      const Row& row = rows_[sums_.own_row(sum)];
      const Index column = first_column_ + sums_.column(sum);
      addresses.push_back(target.moved(offset_of(row.place, target.steps) + column));
      guards.push_back(out_.both(row.exists, column.below(out_, step_.value_dim)));
    }
    store_elements(out_, Space::kGlobal, target.type, addresses, values, guards);
  }

  const AttentionStep& step_;
  const AttentionForm& form_;
  const AttentionTiling& tiling_;
  std::span<const Stored> buffers_;
  AttentionTiles tiles_;
  KernelWriter out_;
  ExpressionCode score_;
  WarpSums sums_;
  Index warp_row_;
  bool scales_late_;  ///< The scale goes into the exponent's factor.
  Index sequence_;
  Index head_;
  Index first_row_;
  Index first_column_;
  std::optional<BoundView> table_;
  std::array<Row, 2> rows_;
};

unsigned resident_blocks(const SmConfig& sm, const AttentionTiling& tiling) {
  const auto registers = static_cast<unsigned>(std::min<std::uint64_t>((tiling.width + tiling.keys) / 2 + 64, 255));
  return occupancy_of({static_cast<unsigned>(2 * tiling.rows), registers, Bytes{AttentionTiles(tiling).bytes()}}, sm)
      .blocks_per_sm;
}

/// The largest tiles that fit, and that leave no SM idle.
AttentionTiling attention_tiles(const Launches& launches, const AttentionStep& step) {
  AttentionTiling tiling{.type = tile_type(launches.type_of(step.q)), .depth = round_up(step.dim, 16)};
  const bool on_lanes = tiling.type == DataType::kF32;
  tiling.width = std::min<std::uint64_t>(round_up(step.value_dim, 16), on_lanes ? 128 : 256);
  tiling.rows = std::clamp<std::uint64_t>(std::bit_ceil(step.group * step.queries), kWarpRows, on_lanes ? 64 : 128);
  if (tiling.rows > 64 && element_count(attention_grid(step, tiling)) < launches.gpu().sm_count) {
    tiling.rows = 64;
  }
  tiling.keys = std::min<std::uint64_t>(on_lanes || tiling.rows < 64 ? 32 : 64, round_up(step.form.keys, 16));
  for (;;) {
    const bool wgmma = launches.on_hopper() && tiling.rows >= 64;
    tiling.unit = on_lanes ? MathUnit::kLanes : (wgmma ? MathUnit::kWgmma : MathUnit::kMma);
    if (resident_blocks(launches.gpu().sm, tiling) > 0) {
      return tiling;
    }
    if (tiling.keys == 16 && tiling.rows == kWarpRows) {
      throw InputError(
          fmt::format("no block of attention with heads of {} fits these SMs; give them more shared memory", step.dim));
    }
    std::uint64_t& longer = tiling.rows > tiling.keys ? tiling.rows : tiling.keys;
    longer = round_up(longer / 2, 16);
  }
}

}  // namespace

std::string AttentionTiling::text() const {
  return fmt::format("attention on {}, blocks of rows {}, keys {}, columns {}, splits {}", unit_name(unit), rows, keys,
                     width, splits);
}

AttentionTiling tile_attention(const Launches& launches, const AttentionStep& attention) {
  constexpr std::uint64_t kFewestSteps = 2;
  constexpr std::uint64_t kMostSplits = 64;
  const GpuConfig& gpu = launches.gpu();
  const AttentionForm& form = attention.form;
  AttentionTiling tiling = attention_tiles(launches, attention);
  std::uint64_t steps = ceil_div(form.keys, tiling.keys);
  if (form.causal && form.window) {
    steps = std::min(steps, ceil_div(*form.window + tiling.rows, tiling.keys) + 1);
  }
  const std::uint64_t places = std::uint64_t{gpu.sm_count} * resident_blocks(gpu.sm, tiling);
  const std::uint64_t wanted =
      std::min(places / element_count(attention_grid(attention, tiling)), steps / kFewestSteps);
  tiling.steps = ceil_div(steps, std::clamp<std::uint64_t>(steps > 2 * kFewestSteps ? wanted : 1, 1, kMostSplits));
  tiling.splits = ceil_div(steps, tiling.steps);
  const Bytes cache =
      dense_size(tiling.type, {attention.batch, attention.heads, form.keys, attention.dim + attention.value_dim});
  tiling.long_first = form.causal && cache <= gpu.l2.size / 2;
  return tiling;
}

KernelCall attention_kernel(std::span<const Stored> buffers, const AttentionStep& attention,
                            const AttentionTiling& tiling, const std::optional<AttentionParts>& parts) {
  AttentionKernel kernel(buffers, attention, tiling);
  kernel.attend();
  if (parts) {
    kernel.store_parts(*parts);
  } else {
    kernel.store_result();
  }
  return kernel.finish();
}

}  // namespace systole::compiler::cuda
