// Operations that combine many elements.
#include <fmt/core.h>

#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/compiler/graph/access.hpp>
#include <systole/compiler/graph/builder.hpp>

namespace systole::compiler {

Value Builder::reduce(Value x, ScalarOp op, const Axes& axes) {
  const DataType own = type(x);
  const Axes others = axes_besides(shape(x).size(), axes);
  Axes summed = axes;
  std::ranges::sort(summed);
  const Value ordered = transpose(x, end_to_end(others, summed));
  const Shape size = picked(shape(x), others);
  const std::uint64_t length = element_count(picked(shape(x), summed));
  if (own == DataType::kBool && op < ScalarOp::kAnd) {
    op = op == ScalarOp::kAdd || op == ScalarOp::kMax ? ScalarOp::kOr : ScalarOp::kAnd;
  }
  require(!hal::is_float(own) || op < ScalarOp::kAnd, name_of(op), "it takes no floats");
  if (length <= 1) {
    return length == 0 ? splat_bits(own, identity_of(op, own), size) : reshape(ordered, size);
  }
  const DataType wide = own == DataType::kBool || own == DataType::kU32 ? own : hal::sum_type(own);
  const Value widened = wide == own ? ordered : transpose(convert(x, wide), end_to_end(others, summed));
  return convert(share({.kind = NodeKind::kReduce,
                        .type = wide,
                        .shape = size,
                        .operands = {widened},
                        .op = op,
                        .reduced = static_cast<std::uint32_t>(axes.size())}),
                 own);
}

Value Builder::sum_of_products(Value products, std::uint32_t axes, double counted) {
  Shape size = shape(products);
  size.resize(size.size() - axes);
  return share({.kind = NodeKind::kReduce,
                .type = type(products),
                .shape = size,
                .operands = {products},
                .op = ScalarOp::kAdd,
                .is_product = true,
                .reduced = axes,
                .counted = counted});
}

Value Builder::dot(Value a, Value b, const DotAxes& axes, double counted) {
  require(type(a) == type(b) && type(a) != DataType::kBool, "dot", "its operands must have one type, other than bool");
  const auto narrow = [this](Value x) {
    const Node& node = graph_[x];
    const bool widened = node.kind == NodeKind::kMap && node.op == ScalarOp::kConvert && hal::size_of(node.type) == 4;
    return widened ? node.operands[0] : x;
  };
  const DataType sum = hal::sum_type(type(a));
  if (const DataType source = type(narrow(a));
      source == type(narrow(b)) && hal::sum_type(source) == sum && source != DataType::kBool) {
    a = narrow(a);
    b = narrow(b);
  }
  const Axes a_free = axes_besides(shape(a).size(), axes.a_batch, axes.a_summed);
  const Axes b_free = axes_besides(shape(b).size(), axes.b_batch, axes.b_summed);
  const Value left = transpose(a, end_to_end(axes.a_batch, a_free, axes.a_summed));
  const Value right = transpose(b, end_to_end(axes.b_batch, axes.b_summed, b_free));
  const Shape batch = picked(shape(a), axes.a_batch);
  const Shape summed = picked(shape(a), axes.a_summed);
  require(batch == picked(shape(b), axes.b_batch) && summed == picked(shape(b), axes.b_summed), "dot",
          fmt::format("the paired axes of {} and {} differ in size", to_text(shape(a)), to_text(shape(b))));
  const Shape size = end_to_end(batch, picked(shape(a), a_free), picked(shape(b), b_free));
  if (element_count(summed) == 0) {
    return splat(sum, 0, size);
  }
  return share({.kind = NodeKind::kDot,
                .type = sum,
                .shape = size,
                .operands = {left, right},
                .batch = static_cast<std::uint32_t>(batch.size()),
                .reduced = static_cast<std::uint32_t>(summed.size()),
                .counted = counted});
}

Value Builder::attention(AttentionForm form, const Values& operands) {
  const bool paged = form.page_size > 0;
  require(operands.size() == 3U + form.has_bias + form.has_mask + paged, "attention", "an operand is missing");
  const Shape q = shape(operands[0]);
  const Shape k = shape(operands[1]);
  const Shape v = shape(operands[2]);
  require(q.size() == 5 && k.size() == 4 && v.size() == 4 && std::equal(k.begin(), k.end() - 1, v.begin()) &&
              k[1] == q[1] && k[3] == q[4] && (paged ? k[2] == form.page_size : k[0] == q[0]),
          "attention", fmt::format("q {}, k {} and v {} do not match", to_text(q), to_text(k), to_text(v)));
  const DataType own = type(operands[0]);
  require(hal::is_float(own) && type(operands[1]) == own && type(operands[2]) == own, "attention",
          "q, k and v must have one float type");
  form.keys = paged ? form.keys : k[2];
  require(form.keys > 0 && q[4] > 0, "attention", "it needs keys");
  for (std::size_t i = 3; i + paged < operands.size(); ++i) {
    require(shape(operands[i]) == Shape{q[0], q[1], q[2], q[3], form.keys}, "attention",
            "a bias or a mask must have the scores' shape");
  }
  if (const Shape table = shape(operands.back()); paged) {
    require(type(operands.back()) == DataType::kI32 && table.size() == 2 && table[0] == q[0] &&
                table[1] * form.page_size >= form.keys,
            "attention", "its page table must be i32 [batch, pages], and cover the keys");
  }
  graph_.attentions.push_back(form);
  return share({.kind = NodeKind::kAttention,
                .shape = {q[0], q[1], q[2], q[3], v[3]},
                .operands = operands,
                .index = static_cast<std::uint32_t>(graph_.attentions.size() - 1)});
}

Value Builder::collective(CollectiveForm form, Value x) {
  using Kind = CollectiveForm::Kind;
  Shape size = shape(x);
  if (form.kind != Kind::kPermute) {
    require(!form.groups.empty() && !form.groups[0].empty(), "a collective", "it needs a group of ranks");
    const std::size_t ranks = form.groups[0].size();
    for (const auto& group : form.groups) {
      require(group.size() == ranks, "a collective", "its groups must be equally large");
    }
    if (ranks == 1) {
      return x;
    }
    require(form.kind == Kind::kAllReduce || (!size.empty() && (form.kind == Kind::kAllGather || size[0] % ranks == 0)),
            "a collective", fmt::format("{} has no first axis that {} ranks can share", to_text(size), ranks));
    if (form.kind == Kind::kAllGather) {
      size[0] *= ranks;
    } else if (form.kind == Kind::kReduceScatter) {
      size[0] /= ranks;
    }
  }
  graph_.collectives.push_back(std::move(form));
  return share({.kind = NodeKind::kCollective,
                .type = type(x),
                .shape = size,
                .operands = {x},
                .index = static_cast<std::uint32_t>(graph_.collectives.size() - 1)});
}

}  // namespace systole::compiler
