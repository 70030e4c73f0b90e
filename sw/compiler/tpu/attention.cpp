// Streaming attention. A task is a block of queries, for some heads; a pass takes it over one block of keys.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <deque>
#include <numbers>
#include <systole/common/errors.hpp>
#include <systole/compiler/tpu/map_tile.hpp>
#include <systole/compiler/tpu/maps.hpp>
#include <systole/compiler/tpu/matrices.hpp>
#include <systole/compiler/tpu/staging.hpp>
#include <systole/compiler/tpu/step_context.hpp>
#include <systole/hal/kernels/attention_programs.hpp>
#include <utility>

namespace systole::compiler::tpu {
namespace {

namespace softmax = hal::vpu::attention;

// Axes of queries, scores and results. Keys and values lack the group.
enum AttentionAxis : std::uint8_t { kBatchAxis, kHeadAxis, kGroupAxis, kQueryAxis, kLastAxis };

template <class Program>
std::span<const hal::vpu::Instruction> program_words(const Program& program) {
  return {program.data(), program.size()};
}

template <bool kBoosted>
std::span<const hal::vpu::Instruction> softmax_words(bool causal) {
  return causal ? program_words(softmax::kSoftmaxStep<softmax::Masking::kCausal, kBoosted>)
                : program_words(softmax::kSoftmaxStep<softmax::Masking::kNone, kBoosted>);
}

template <bool kLast>
std::span<const hal::vpu::Instruction> merge_words(bool first) {
  return first ? program_words(softmax::kMerge<true, kLast>) : program_words(softmax::kMerge<false, kLast>);
}

/// Weights of a type with few exponents are scaled up, so that small ones survive.
float boost_for(DataType type) {
  if (type == DataType::kF32 || type == DataType::kBf16) {
    return 1;
  }
  return type == DataType::kF8E4M3 ? 0x1p8F : 0x1p15F;
}

class AttentionRun {
 public:
  AttentionRun(const StepContext& context, const AttentionStep& step)
      : context_(context),
        emitter_(context.emitter),
        step_(step),
        form_(step.form),
        q_(context.place(step.q)),
        k_(context.place(step.k)),
        v_(context.place(step.v)),
        out_(context.place(step.out)),
        score_(context.formula(step.score, kLastAxis + 1)) {}

  std::string run() {
    vpu_of(emitter_);
    const Shape size = choose_blocks();
    const std::vector<Box> tasks = boxes_of({step_.batch, step_.heads, step_.group, step_.queries}, size);
    const hal::Extent own = context_.share.of(tasks.size());
    for (const Box& box : std::span(tasks).subspan(own.start, own.size)) {
      run_task(box);
    }
    while (!passes_.empty()) {
      advance(0);
    }
    return fmt::format("streaming, in blocks of {} heads, {} x {} queries and {} keys",
                       size[kBatchAxis] * size[kHeadAxis], size[kGroupAxis], size[kQueryAxis], key_block_);
  }

 private:
  struct Task {
    Box box;
    Matrices q;
    Place accumulator{};
    Place statistics{};  ///< [3, rows]: each row's greatest score, its sum of weights, and its decay.

    std::uint64_t rows() const { return element_count(box.size); }
    std::uint64_t heads() const { return box.size[kBatchAxis] * box.size[kHeadAxis]; }
    Shape with(std::uint64_t last) const { return end_to_end(box.size, {last}); }
  };

  struct Pass {
    std::shared_ptr<Task> task;
    hal::Extent keys;
    bool first;
    bool last;
    Place scores{};
    Matrices v{};
    std::optional<Place> partial{};  ///< Once it has been weighed.
    Place statistics{};
  };

  /// Gives a task's size, and sets the keys of a pass.
  Shape choose_blocks() {
    constexpr std::uint64_t kMostRows = 1024;
    constexpr std::uint64_t kMostScores = 1U << 19U;
    constexpr std::uint64_t kMostKeyBytes = (1_MiB).count();
    constexpr std::uint64_t kCausalQueries = 512;
    constexpr std::uint64_t kTilesAtOnce = 16;
    const std::uint64_t limit = emitter_.room() / kTilesAtOnce;
    const std::uint64_t width = std::max(step_.dim, step_.value_dim);
    const std::uint64_t key_bytes = width * hal::size_of(k_.type);
    const std::uint64_t scores = std::clamp<std::uint64_t>(limit / sizeof(float), 1, kMostScores);
    const std::uint64_t most_keys = std::max<std::uint64_t>(1, std::min(limit, kMostKeyBytes) / key_bytes);
    const std::uint64_t most_rows = std::clamp<std::uint64_t>(limit / (width * sizeof(float)), 1, kMostRows);
    const std::uint64_t rows =
        std::min(most_rows, std::bit_floor(2 * static_cast<std::uint64_t>(std::sqrt(real(scores)))));

    const std::uint64_t group = box_size({step_.group}, rows)[0];
    const std::uint64_t queries = box_size(
        {step_.queries}, std::min(rows / group, form_.causal ? kCausalQueries : rows), vpu_of(emitter_).sublanes)[0];
    key_block_ = box_size({form_.keys}, std::min(most_keys, std::max<std::uint64_t>(1, scores / (group * queries))),
                          emitter_.core().mxu.array.cols)[0];
    key_block_ = round_up(key_block_, std::max<std::uint64_t>(form_.page_size, 1));
    const std::uint64_t heads =
        std::min({most_keys / key_block_, scores / (group * queries * key_block_), most_rows / (group * queries),
                  ceil_div(step_.batch * step_.heads, context_.share.count)});
    if (form_.page_size > 0) {
      // Each page is a command, so a pass takes as many of its heads as it can.
      const std::uint64_t paged =
          std::clamp<std::uint64_t>(std::min({most_keys / form_.page_size, most_rows / (group * queries),
                                              scores / (group * queries * form_.page_size)}),
                                    1, ceil_div(step_.heads, ceil_div(context_.share.count, step_.batch)));
      const std::uint64_t keys = std::min(most_keys, scores / (group * queries)) / paged;
      key_block_ = std::min(key_block_, std::max<std::uint64_t>(keys / form_.page_size, 1) * form_.page_size);
      return {1, paged, group, queries};
    }
    return end_to_end(box_size({step_.batch, step_.heads}, heads), {group, queries});
  }

  void run_task(const Box& box) {
    const auto task = std::make_shared<Task>(Task{box, {}});
    task->q = matrices_of(emitter_, q_.at(box.start), task->with(step_.dim), {kGroupAxis, kLastAxis}, q_.type, false);
    const std::uint64_t reach = box.start[kQueryAxis] + form_.causal.value_or(form_.keys) + 1;
    const std::uint64_t end = std::min(form_.keys, reach + box.size[kQueryAxis] - 1);
    std::uint64_t start = std::min(reach - std::min(reach, form_.window.value_or(reach)), end - 1);
    start -= start % std::max<std::uint64_t>(form_.page_size, 1);
    for (std::uint64_t key = start; key < end; key += key_block_) {
      Pass& pass = passes_.emplace_back(
          Pass{task, {key, std::min(key_block_, end - key)}, key == start, key + key_block_ >= end});
      multiply_keys(pass);
      advance(1);
    }
  }

  /// Weighs the next pass that is not among the `newest`, and merges the one before it. So each unit has work while it
  /// waits for the other's.
  void advance(std::size_t newest) {
    const std::size_t next = passes_.front().partial ? 1 : 0;
    if (next + newest < passes_.size()) {
      weigh(passes_[next]);
    }
    if (next == 1) {
      merge(passes_.front());
      passes_.pop_front();
    }
  }

  /// The cells of a sequence's pages, in VMEM.
  Place pages_of(std::uint64_t sequence) {
    constexpr std::uint64_t kShareOfRoom = 64;
    const auto each = as_unsigned(step_.page_table->strides.steps[0]);
    const std::uint64_t pages = step_.batch == 1 ? ceil_div(form_.keys, form_.page_size) : each;
    if (!table_ || sequence >= table_rows_.start + table_rows_.size) {
      table_rows_ = {sequence,
                     std::clamp<std::uint64_t>(emitter_.room() / kShareOfRoom / pages, 1, step_.batch - sequence)};
      table_ = fetched(emitter_, context_.place(*step_.page_table).at({sequence}), {table_rows_.size, pages});
    }
    return table_->at({sequence - table_rows_.start});
  }

  /// [batch, heads, keys, width], for a pass.
  Place keys_of(const Place& all, const Pass& pass, std::uint64_t width) {
    const Box& box = pass.task->box;
    if (form_.page_size == 0) {
      return all.at({box.start[kBatchAxis], box.start[kHeadAxis], pass.keys.start});
    }
    const std::uint64_t pages = ceil_div(pass.keys.size, form_.page_size);
    const Place cells = pages_of(box.start[kBatchAxis]).at({0, pass.keys.start / form_.page_size});
    require(!all.shift, "a paged cache", "it cannot be a dynamic slice");
    Place from = all.at({0, box.start[kHeadAxis]});
    from.shift = {cells.address, cells.home, std::exchange(from.steps[0], 0)};
    const Place tile = emitter_.tile(all.type, {1, box.size[kHeadAxis], pages * form_.page_size, width});
    Place to = tile;
    to.steps[0] = as_signed(form_.page_size * width) * tile.element();
    emitter_.copy_each(from, to, {pages, box.size[kHeadAxis], form_.page_size, width}, false);
    return tile;
  }

  static std::vector<Block> by_head(const Place& tile, const Shape& shape) {
    return *blocks_of(tile, shape, kGroupAxis, kLastAxis);
  }

  static Block all_rows(const Place& tile, const Shape& shape) { return *block_of(tile, shape, kLastAxis); }

  static Block statistic(const Place& statistics, std::uint64_t which, std::uint64_t rows) {
    return *block_of(statistics.at({which}).along({1}), {rows}, 1);
  }

  void multiply_keys(Pass& pass) {
    const Task& task = *pass.task;
    const std::uint64_t keys = pass.keys.size;
    const Shape& size = task.box.size;
    const Place k = keys_of(k_, pass, step_.dim).along({0, 1, 3, 2});
    const Matrices columns =
        matrices_of(emitter_, k, {size[kBatchAxis], size[kHeadAxis], step_.dim, keys}, {2, 3}, k.type, true);
    pass.v = matrices_of(emitter_, keys_of(v_, pass, step_.value_dim),
                         {size[kBatchAxis], size[kHeadAxis], keys, step_.value_dim}, {2, 3}, v_.type, true);
    pass.scores = emitter_.tile(DataType::kF32, task.with(keys));
    MxuTeam(emitter_, {task.rows() / task.heads(), keys, step_.dim}, k.type, task.heads())
        .multiply(task.q, columns, by_head(pass.scores, task.with(keys)));
  }

  /// The last column that the task's first query sees.
  std::int64_t diagonal_of(const Pass& pass) const {
    return as_signed(pass.task->box.start[kQueryAxis] + form_.causal.value_or(form_.keys)) - as_signed(pass.keys.start);
  }

  /// Applies all that the softmax's own program cannot. Gives the scale that is left for that. It is the same for
  /// every pass, since they compare their greatest scores.
  float adjust_scores(Pass& pass) {
    const Task& task = *pass.task;
    const std::int64_t hidden = diagonal_of(pass) - as_signed(form_.window.value_or(0));
    const bool slides = form_.window && hidden + as_signed(task.box.size[kQueryAxis]) > 0;
    const bool scales_later = score_.code.size() == 1 && form_.scale > 0;
    if (scales_later && !slides) {
      return form_.scale;
    }
    Formula formula = Formula::of(pass.scores);
    const auto number = [&](float value) {
      return formula.constant(DataType::kF32, std::bit_cast<std::uint32_t>(value));
    };
    const std::uint32_t scaled =
        scales_later ? 0 : formula.apply(ScalarOp::kMul, DataType::kF32, {0, number(form_.scale)});
    std::uint32_t score = formula.append(score_.at(end_to_end(task.box.start, {pass.keys.start})), scaled);
    if (slides) {
      const std::uint32_t seen = formula.apply(
          ScalarOp::kLt, DataType::kBool, {formula.index(hidden, {0, 0, 0, 1, 0}), formula.index(0, {0, 0, 0, 0, 1})});
      score = formula.apply(ScalarOp::kSelect, DataType::kF32, {seen, score, number(-softmax::kInfinity)});
    }
    pass.scores = emitter_.tile(DataType::kF32, task.with(pass.keys.size));
    map_tile(emitter_, formula.rooted(score), task.with(pass.keys.size), kLastAxis, pass.scores);
    return scales_later ? form_.scale : 1;
  }

  void weigh(Pass& pass) {
    Task& task = *pass.task;
    const std::uint64_t rows = task.rows();
    const Shape shape = task.with(pass.keys.size);
    const float scale = adjust_scores(pass) * std::numbers::log2e_v<float>;
    const float boost = boost_for(v_.type);
    const std::int64_t diagonal = diagonal_of(pass);
    const bool causal = diagonal + 1 < as_signed(pass.keys.size);
    const Place weights = emitter_.tile(v_.type, shape);
    pass.statistics = emitter_.tile(DataType::kF32, {3, rows});
    const Place& old = pass.first ? pass.statistics : task.statistics;
    emitter_.vector(
        fitting(emitter_.programs().program(boost > 1 ? softmax_words<true>(causal) : softmax_words<false>(causal))),
        rows,
        std::array{all_rows(pass.scores, shape), all_rows(weights, shape), statistic(old, 0, rows),
                   statistic(old, 1, rows), statistic(pass.statistics, 0, rows), statistic(pass.statistics, 1, rows),
                   statistic(pass.statistics, 2, rows)},
        std::array{std::bit_cast<std::uint32_t>(scale), std::bit_cast<std::uint32_t>(boost), pass.first ? 1U : 0U,
                   static_cast<std::uint32_t>(task.box.size[kQueryAxis]), static_cast<std::uint32_t>(diagonal)});
    task.statistics = pass.statistics;
    pass.scores = {};
    pass.partial = emitter_.tile(DataType::kF32, task.with(step_.value_dim));
    MxuTeam(emitter_, {rows / task.heads(), step_.value_dim, pass.keys.size}, v_.type, task.heads())
        .multiply({by_head(weights, shape)}, std::exchange(pass.v, {}),
                  by_head(*pass.partial, task.with(step_.value_dim)));
  }

  void merge(const Pass& pass) {
    Task& task = *pass.task;
    const std::uint64_t rows = task.rows();
    const Shape shape = task.with(step_.value_dim);
    if (pass.first) {
      task.accumulator = pass.last ? *pass.partial : emitter_.tile(DataType::kF32, shape);
    }
    const Place out = out_.at(task.box.start);
    const bool direct = block_of(out, shape, kLastAxis).has_value();
    const Place result = !pass.last ? task.accumulator : direct ? out : emitter_.tile(out.type, shape);
    emitter_.vector(
        fitting(
            emitter_.programs().program(pass.last ? merge_words<true>(pass.first) : merge_words<false>(pass.first))),
        rows,
        std::array{all_rows(*pass.partial, shape), all_rows(task.accumulator, shape),
                   statistic(pass.statistics, 2, rows), statistic(pass.statistics, 1, rows), all_rows(result, shape)});
    if (pass.last && !direct) {
      store(emitter_, result, out, shape);
    }
  }

  const StepContext& context_;
  Emitter& emitter_;
  const AttentionStep& step_;
  const AttentionForm& form_;
  Place q_;
  Place k_;
  Place v_;
  Place out_;
  Formula score_;
  std::uint64_t key_block_ = 1;
  std::deque<Pass> passes_;  ///< Under way.
  std::optional<Place> table_;
  hal::Extent table_rows_;
};

}  // namespace

std::string emit(const StepContext& context, const AttentionStep& step) { return AttentionRun(context, step).run(); }

}  // namespace systole::compiler::tpu
