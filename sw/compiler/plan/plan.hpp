#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <systole/compiler/graph/graph.hpp>
#include <variant>
#include <vector>

// A graph once fused: steps over strided views of buffers, for any family of chip. Results must be as if the steps ran
// in order. No step has an empty shape, and none writes what it reads elsewhere, but for a ScatterStep's target.
namespace systole::compiler {

using BufferId = std::uint32_t;

/// A flat run of elements.
struct PlanBuffer {
  DataType type = DataType::kF32;
  std::uint64_t elements = 0;
  std::optional<std::uint32_t> tensor{};  ///< The constant that it holds.
  bool is_port = false;                   ///< An input, an output or both. Ports and constants are in device memory.
  bool is_control = false;  ///< Addresses or branches depend on it, and it on no float: it is real in timing-only runs.
  std::uint32_t first_step = 0;  ///< It holds something of use from this step to that, loops considered.
  std::uint32_t last_step = 0;
  bool on_host = false;  ///< A port that only plain copies of the whole of it touch.

  Bytes size() const { return Bytes{elements * hal::size_of(type)}; }
  bool is_temporary() const { return !is_port && !tensor; }
};

/// One element of a buffer.
struct Cell {
  BufferId buffer = 0;
  std::uint64_t element = 0;

  bool operator==(const Cell&) const = default;
};

/// Elements of a buffer, over the axes of a step. They all lie inside it.
struct View {
  BufferId buffer = 0;
  Strides strides{};
  std::optional<Cell> shift{};  ///< An i32, read when the step runs. It adds shift · unit to the offset.
  std::int64_t unit = 1;

  bool operator==(const View&) const = default;
};

/// Names values by the index of the earlier instruction that makes them.
struct Instruction {
  enum class Kind : std::uint8_t {
    kLoad,      ///< Of loads[index], whose buffer has `type`.
    kConstant,  ///< `bits`, as scalar_op.hpp holds them.
    kIndex,     ///< The i32 that indices[index] gives for this place.
    kRank,      ///< The chip's, an i32.
    kProduct,   ///< In an epilogue, the sum. In attention, the score.
    kApply,     ///< `op` of the operands.
    kReduce,    ///< `op` of operands[0] over the step's reduced axes. Its type is f32, i32, u32 or bool.
  };

  Kind kind = Kind::kConstant;
  DataType type = DataType::kF32;
  ScalarOp op = ScalarOp::kConvert;
  std::array<std::uint32_t, 3> operands{};
  std::uint32_t bits = 0;
  std::uint32_t index = 0;
};

/// The instructions whose values it takes.
inline std::span<const std::uint32_t> operands_of(const Instruction& instruction) {
  if (instruction.kind == Instruction::Kind::kApply) {
    return std::span(instruction.operands).first(arity_of(instruction.op));
  }
  return std::span(instruction.operands).first(instruction.kind == Instruction::Kind::kReduce ? 1 : 0);
}

/// What is computed at each index of a step. The last instruction gives the result.
struct Expression {
  std::vector<Instruction> code{};
  std::vector<View> loads{};
  std::vector<Strides> indices{};

  /// Whether it only loads, or only takes the product.
  bool is_plain() const { return code.size() == 1; }
};

/// Stores an expression's result, which has the type of `out`, at each index of `shape`.
///
/// The last `reduced` axes are those of every kReduce in it. Either `out` has step 0 along them, and the result does
/// not vary along them; or, as in a softmax, reductions feed values that do. One reduction may feed another. Those last
/// two happen only with one reduced axis, of at most PlanOptions::longest_row. At least one axis is not reduced.
struct MapStep {
  Shape shape{};
  std::size_t reduced = 0;
  Expression expression{};
  View out{};
};

/// out[batch, m, n] = epilogue(Σ a[batch, m, k] · b[batch, k, n]). Each of the four is one or more axes: a
/// convolution's m is its images, rows and columns. Views list their axes in the order shown, and the epilogue's are
/// those of `out`.
///
/// `a` has step 1 along its last k or its last m, and `b` along its last k or its last n, or that axis has size 1.
/// Steps are not negative. `out` has step 1 along the last n. The epilogue has no kReduce.
struct ProductStep {
  Shape batch{};
  Shape m{};
  Shape n{};
  Shape k{};
  DataType type = DataType::kBf16;  ///< A float or i8. With a float, `a` or `b` may be a buffer of i8, to be widened.
  View a{};
  View b{};
  Expression epilogue{};  ///< Its kProduct is an f32 or an i32.
  View out{};
};

/// Streaming attention. Views have the axes that AttentionForm lists, with step 1 along the last and none negative. q,
/// k and v have one float type, and `out` has that or f32.
struct AttentionStep {
  std::uint64_t batch = 1;
  std::uint64_t heads = 1;
  std::uint64_t group = 1;
  std::uint64_t queries = 1;
  std::uint64_t dim = 1;
  std::uint64_t value_dim = 1;
  AttentionForm
      form{};  ///< Its soft cap, bias and mask are in `score`. Blocks that `causal` or `window` hide may be skipped.

  /// Over [batch, heads, group, queries, keys], from the scaled product to the score, both f32. Often plain.
  Expression score{};
  View q{};
  View k{};
  View v{};
  View out{};
  std::optional<View> page_table{};  ///< Dense.
};

/// For each of `count` shifts, copies the elements of `shape` from `source`, moved by shift · unit, to dense `out`.
struct GatherStep {
  std::uint64_t count = 0;
  Shape shape{};
  Cell shifts{};  ///< The first of `count` i32s in a row.
  std::int64_t unit = 1;
  View source{};
  BufferId out = 0;
};

/// For each shift that is not negative, copies or combines the next of the dense `patches` into `target`, moved by
/// shift · unit. Patches may overlap: all are then combined, in any order; without `op`, any one wins.
struct ScatterStep {
  std::uint64_t count = 0;
  Shape shape{};
  Cell shifts{};
  std::int64_t unit = 1;
  Cell patches{};
  View target{};
  std::optional<ScalarOp> op{};
};

/// From the whole of one buffer to the whole of another. It may overlap later steps, until one touches either.
struct CollectiveStep {
  CollectiveForm form{};
  BufferId in = 0;
  BufferId out = 0;
};

/// Goes on at step `target`, which may be one past the last, unless there is a `condition`, a bool, and it holds.
struct JumpStep {
  std::optional<Cell> condition{};
  std::uint32_t target = 0;
};

struct Step {
  std::variant<MapStep, ProductStep, AttentionStep, GatherStep, ScatterStep, CollectiveStep, JumpStep> work;
  std::string name{};  ///< The user's, if there is one; else like "dot@12".
  std::uint32_t line = 0;
  std::uint64_t flops = 0;  ///< Of matrix products, on one chip, each time that it runs.

  /// Shifts, conditions and a scatter's target count as read.
  std::vector<BufferId> reads() const;
  std::optional<BufferId> written() const;
};

struct PlanPort {
  Port port;  ///< Its `value` means nothing here.
  Shape shape;
  BufferId buffer = 0;  ///< An output may have that of a donated input.
};

struct Plan {
  std::vector<PlanBuffer> buffers{};
  std::vector<Step> steps{};
  std::vector<PlanPort> inputs{};
  std::vector<PlanPort> outputs{};
  std::vector<Tensor> tensors{};
};

/// What a back end can take, and what the user asked for.
struct PlanOptions {
  bool fusion = true;
  bool epilogues = true;    ///< Off: an epilogue is plain, or one kConvert between floats.
  bool vector_unit = true;  ///< Off: no product becomes a MapStep.
  std::size_t most_loads = 7;
  std::size_t most_instructions = 64;
  std::uint64_t longest_row = 16384;
  std::uint64_t widest_head = UINT64_MAX;  ///< Of q and k, in products that are taken for attention.
};

Plan make_plan(Graph graph, const PlanOptions& options);

/// One step's work on a line or a few, for --dump-plan.
std::string describe(const Plan& plan, const Step& step);

}  // namespace systole::compiler
