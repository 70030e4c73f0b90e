#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <systole/compiler/graph/scalar_op.hpp>
#include <systole/compiler/graph/strides.hpp>
#include <vector>

// What every importer makes: the program of one chip, which all chips of a slice run. It has few operations; a
// convolution, for one, is a kDot of a kView. Make it with a Builder.
namespace systole::compiler {

using Axes = std::vector<std::size_t>;

/// A node's index. Operands come before their users.
enum class Value : std::uint32_t {};

enum class NodeKind : std::uint8_t {
  kInput,      ///< Number `index`.
  kTensor,     ///< Constant number `index`.
  kScalar,     ///< The constant `bits`.
  kUndefined,  ///< Room for kUpdates to fill.
  kIota,       ///< 0, 1, 2 and so on.
  kRank,       ///< The chip's.
  kMap,        ///< `op` of each element.
  kView,       ///< (x, shift?): the elements of flattened x at `strides` + shift · `unit`.
  kUpdate,     ///< (x, patch, shift?): x, with the patch in those places.
  kGather,     ///< (x, shifts [n]) -> [n, ...]: a kView for each shift.
  kScatter,    ///< (x, patches [n, ...], shifts [n]): a kUpdate for each shift in turn, unless it is negative.
  kReduce,     ///< `op` over the last `reduced` axes.
  kDot,        ///< (a [batch..., m..., k...], b [batch..., k..., n...]) -> [batch..., m..., n...], f32 or i32.
  kAttention,  ///< See AttentionForm.
  kCollective,
  kRead,    ///< Variable `index` as it is now. Not to be used after the variable's next kAssign.
  kAssign,  ///< Sets variables `index`, `index` + 1 and so on, all at once.
  kLoop,    ///< Repeats what comes before the matching kEnd, until a kBreakUnless (condition) leaves it.
  kBreakUnless,
  kIf,  ///< (condition): skips to the matching kEnd unless it holds.
  kEnd,
};

/// o = softmax(scores) · v, with q and o [batch, heads, group, queries, dim] and k and v [batch, heads, keys, dim]. The
/// last axis of v and o may differ from that of q and k. A score is made in the order of these members.
struct AttentionForm {
  float scale = 1;
  float soft_cap = 0;     ///< Unless 0, s becomes soft_cap · tanh(s / soft_cap).
  bool has_bias = false;  ///< An operand of the scores' shape is added.
  bool has_mask = false;  ///< Where a bool operand of the scores' shape is false, s becomes `masked_score`.
  float masked_score = 0;
  std::optional<std::uint64_t> causal{};  ///< Query i sees no key after i + causal.
  std::optional<std::uint64_t> window{};  ///< With `causal`: and only this many keys, up to that one.

  /// Unless 0, k and v are [pages, heads, page_size, dim], and an i32 operand [batch, pages of each] says which are
  /// whose.
  std::uint64_t page_size = 0;
  std::uint64_t keys = 0;
};

/// Each group of ranks runs its own instance. Parts are equal, flat, and in the group's order.
struct CollectiveForm {
  enum class Kind : std::uint8_t { kAllReduce, kAllGather, kReduceScatter, kAllToAll, kPermute };

  Kind kind = Kind::kAllReduce;
  ScalarOp op = ScalarOp::kAdd;  ///< Or kMul, kMax, kMin, kAnd or kOr.

  /// Every rank is in one. For kPermute, they are pairs of source and target, and a rank that is no target gets zeros.
  std::vector<std::vector<std::uint32_t>> groups{};
};

struct Node {
  NodeKind kind = NodeKind::kUndefined;
  DataType type = DataType::kF32;
  Shape shape{};
  std::vector<Value> operands{};
  ScalarOp op = ScalarOp::kConvert;
  bool combines = false;    ///< A kScatter applies `op` to the old element and the new.
  bool is_product = false;  ///< A kReduce stands for a kDot, and counts in the flops.
  std::uint32_t bits = 0;
  std::uint32_t index = 0;  ///< For kAttention and kCollective, into the graph's forms.
  Strides strides{};
  std::int64_t unit = 1;
  std::uint32_t batch = 0;    ///< Axes of a kDot.
  std::uint32_t reduced = 0;  ///< Axes that a kReduce or a kDot sums over.
  std::uint32_t label = 0;
  double counted = 1;  ///< The share of a product's terms that are flops, and not the zeros of a dilation or the like.

  std::uint64_t flops_of(std::uint64_t terms) const {
    return 2 * (counted == 1 ? terms : static_cast<std::uint64_t>(std::llround(counted * static_cast<double>(terms))));
  }
};

/// Where a node came from, in the user's words.
struct Label {
  std::string name{};      ///< Like "block3/mlp"; may be empty.
  std::uint32_t line = 0;  ///< Of the user's file; 0 if there is none.
};

/// A tensor of which each rank holds one block.
struct Blocks {
  Shape whole;
  std::vector<Shape> starts;  ///< By rank.
};

struct Port {
  std::string name;
  Value value{};
  std::optional<Blocks> blocks{};  ///< Without it, every chip has the whole.
  bool donated = false;            ///< An input that the program may overwrite.
  std::optional<Tensor> usual{};   ///< An input's contents when no file is given, if random ones will not do.
  bool on_host =
      false;  ///< It lies in the host's memory, and crosses PCIe whole: in when first needed, out at the end.
};

struct Graph {
  std::vector<Node> nodes{};
  std::vector<Port> inputs{};
  std::vector<Port> outputs{};
  std::vector<Tensor> tensors{};
  std::vector<AttentionForm> attentions{};
  std::vector<CollectiveForm> collectives{};
  std::vector<Label> labels{Label{}};

  const Node& operator[](Value value) const { return nodes[static_cast<std::size_t>(value)]; }
};

}  // namespace systole::compiler
