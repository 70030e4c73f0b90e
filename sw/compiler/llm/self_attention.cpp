// A layer's attention, with its cache.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <systole/compiler/llm/network.hpp>

namespace systole::compiler::llm {
namespace {

/// One segment's. Queries are [sequences, heads, group, tokens, dim], and keys and values lack the group.
class SegmentAttention {
 public:
  SegmentAttention(Network& network, std::string name, Segment segment, std::size_t layer)
      : network_(network),
        builder_(network.builder),
        name_(std::move(name)),
        segment_(std::move(segment)),
        window_(network.model.layers[layer].window),
        on_host_(layer < network.scenario.offloaded_layers),
        heads_(network.share_of(network.model.kv_heads)),
        group_(network.share_of(network.model.heads) / heads_),
        dim_(network.model.head_dim) {
    // A window needs no more of the past than itself, so a decode's cache is a ring of that length.
    if (window_ > 0 && segment_.start >= window_ && segment_.start + segment_.tokens == segment_.capacity &&
        segment_.cache != "prompt") {
      segment_.start = window_ - 1;
      segment_.capacity = segment_.start + segment_.tokens;
    }
  }

  /// From [rows, q, k and v] to [rows, heads · dim].
  Flow flow(Value qkv) {
    const std::uint64_t queries = heads_ * group_;
    const Value by_head = builder_.reshape(qkv, {segment_.sequences, segment_.tokens, queries + 2 * heads_, dim_});
    const auto part = [&](std::uint64_t first, std::uint64_t count) {
      return builder_.slice(by_head, {0, 0, first, 0}, {segment_.sequences, segment_.tokens, count, dim_});
    };
    const Flow q = positioned("/q-norm", part(0, queries));
    const Flow k = positioned("/k-norm", part(queries, heads_));
    const Values operands{grouped(q.out), swapped(k.out), swapped(part(queries + heads_, heads_))};
    const Value out = network_.trains() ? builder_.attention(form(), operands) : with_cache(operands);
    return {builder_.reshape(ungrouped(out), {segment_.rows(), queries * dim_}), [=, *this](Value gradient) {
              const Values of = gradients(operands, grouped(network_.half(gradient)));
              const Value of_q = network_.half(q.back(ungrouped(of[0])));
              const Value of_k = network_.half(k.back(swapped(of[1])));
              return builder_.reshape(builder_.concatenate({of_q, of_k, network_.half(swapped(of[2]))}, 2),
                                      builder_.shape(qkv));
            }};
  }

 private:
  Value swapped(Value x) const { return builder_.transpose(x, {0, 2, 1, 3}); }

  Value grouped(Value x) const {
    return builder_.transpose(builder_.reshape(x, {segment_.sequences, segment_.tokens, heads_, group_, dim_}),
                              {0, 2, 3, 1, 4});
  }

  Value ungrouped(Value x) const {
    return builder_.reshape(builder_.transpose(x, {0, 3, 1, 2, 4}),
                            {segment_.sequences, segment_.tokens, heads_ * group_, dim_});
  }

  AttentionForm form() const {
    AttentionForm form{.scale = 1 / std::sqrt(static_cast<float>(dim_)), .soft_cap = network_.model.score_cap};
    form.keys = segment_.start + segment_.tokens;
    form.window = window_ > 0 && window_ < form.keys ? std::optional(window_) : std::nullopt;
    form.causal = segment_.tokens > 1 || form.window ? std::optional(segment_.start) : std::nullopt;
    return form;
  }

  /// Turns each pair of a head's halves by its position's angle, or back.
  Value rotated(Value x, bool back) const {
    const Shape table{segment_.tokens, dim_ / 2};
    const Value position = network_.apply(ScalarOp::kAdd, builder_.iota(table, 0), static_cast<double>(segment_.start));
    const Value rate = network_.apply(
        ScalarOp::kExp, network_.apply(ScalarOp::kMul, builder_.iota(table, 1), -18.42 / static_cast<double>(dim_)));
    const Value angle = network_.apply(ScalarOp::kMul, position, rate);
    Shape half = builder_.shape(x);
    half.back() /= 2;
    const Value cosine = builder_.broadcast(network_.apply(ScalarOp::kCos, angle), half, {1, 3});
    const Value sine = builder_.broadcast(network_.apply(ScalarOp::kSin, angle), half, {1, 3});
    const Values parts{builder_.slice(x, {0, 0, 0, 0}, half), builder_.slice(x, {0, 0, 0, dim_ / 2}, half)};
    Values turned;
    for (const std::size_t own : {0U, 1U}) {
      const Value straight = network_.apply(ScalarOp::kMul, parts[own], cosine);
      const Value across = network_.apply(ScalarOp::kMul, parts[1 - own], sine);
      turned.push_back(
          network_.half(network_.apply((own == 0) != back ? ScalarOp::kSub : ScalarOp::kAdd, straight, across)));
    }
    return builder_.concatenate(turned, 3);
  }

  Flow positioned(const char* norm, Value x) const {
    Flow normal = network_.model.qk_norm ? network_.norm(name_ + norm, x) : Flow{x, [](Value same) { return same; }};
    if (!network_.model.rotary) {
      return normal;
    }
    return {rotated(normal.out, false),
            [normal, *this](Value gradient) { return normal.back(rotated(gradient, true)); }};
  }

  /// Every layer has the same table, in which the pages are shuffled.
  std::vector<std::int32_t> page_table() const {
    std::vector<std::int32_t> pages(segment_.sequences * ceil_div(segment_.capacity, network_.scenario.page_size));
    std::iota(pages.begin(), pages.end(), 0);
    std::mt19937_64 random(network_.scenario.seed);
    for (std::size_t i = pages.size(); i > 1; --i) {
      std::swap(pages[i - 1], pages[random() % i]);
    }
    return pages;
  }

  std::string table_name(std::string_view what) const {
    return fmt::format("{}/{}-{}-{}", segment_.cache, what, segment_.capacity, segment_.start);
  }

  Value appended_to_pages(Value cache, Value fresh) const {
    const std::uint64_t page = network_.scenario.page_size;
    const std::uint64_t run = std::gcd(page, std::gcd(segment_.start, segment_.tokens));
    const std::vector<std::int32_t> pages = page_table();
    std::vector<std::int32_t> slots;
    for (std::uint64_t row = 0; row < segment_.rows(); row += run) {
      const std::uint64_t position = segment_.start + row % segment_.tokens;
      const auto own = static_cast<std::uint64_t>(
          pages[row / segment_.tokens * ceil_div(segment_.capacity, page) + position / page]);
      slots.push_back(static_cast<std::int32_t>((own * heads_ * page + position % page) / run));
    }
    const Value runs = builder_.reshape(fresh, {segment_.sequences, heads_, segment_.tokens / run, run * dim_});
    const Value patches = builder_.reshape(swapped(runs), {slots.size(), heads_, run * dim_});
    return builder_.scatter(cache, patches, network_.indices(table_name("slots"), slots, {slots.size()}),
                            static_cast<std::int64_t>(run * dim_), {0, {static_cast<std::int64_t>(page * dim_), 1}},
                            std::nullopt);
  }

  /// Gives the cache as attention reads it.
  Value append(const char* which, Value fresh) const {
    const std::uint64_t page = network_.scenario.page_size;
    const Shape shape = page > 0 ? Shape{segment_.sequences * ceil_div(segment_.capacity, page), heads_, page, dim_}
                                 : Shape{segment_.sequences, heads_, segment_.capacity, dim_};
    const std::string name = fmt::format("{}/{}-{}", name_, segment_.cache, which);
    Value& cache = network_.cache(name, shape, on_host_);
    network_.name_steps(name_);
    if (on_host_) {
      builder_.output({.name = name + "-new", .value = fresh, .on_host = true});
    }
    if (page > 0) {
      return cache = appended_to_pages(cache, fresh);
    }
    const Value zero = builder_.splat(DataType::kI32, 0);
    cache = builder_.dynamic_update(
        cache, fresh, {zero, zero, builder_.splat(DataType::kI32, static_cast<double>(segment_.start)), zero});
    return builder_.slice(cache, {0, 0, 0, 0}, {segment_.sequences, heads_, segment_.start + segment_.tokens, dim_});
  }

  /// A draft token sees the past, itself and its ancestors.
  Value tree_mask() const {
    const std::vector<std::uint64_t> parents = network_.scenario.tree_parents();
    const std::uint64_t keys = segment_.start + segment_.tokens;
    Tensor mask = Tensor::zeros(DataType::kBool, {segment_.tokens, keys});
    for (std::uint64_t token = 0; token < segment_.tokens; ++token) {
      const std::span row = std::span(mask.bytes).subspan(token * keys, keys);
      std::ranges::fill(row.first(segment_.start + 1), std::byte{1});
      for (std::uint64_t seen = token; seen > 0; seen = parents[seen]) {
        row[segment_.start + seen] = std::byte{1};
      }
    }
    return builder_.broadcast(builder_.constant(std::move(mask)),
                              {segment_.sequences, heads_, group_, segment_.tokens, keys}, {3, 4});
  }

  Value with_cache(const Values& fresh) const {
    Values operands{fresh[0], append("keys", fresh[1]), append("values", fresh[2])};
    AttentionForm form = this->form();
    if (!network_.scenario.tree.empty()) {
      form.has_mask = true;
      form.masked_score = -1e30F;
      operands.push_back(tree_mask());
    }
    form.page_size = network_.scenario.page_size;
    if (form.page_size > 0) {
      const std::vector<std::int32_t> pages = page_table();
      operands.push_back(
          network_.indices(table_name("pages"), pages, {segment_.sequences, pages.size() / segment_.sequences}));
    }
    return builder_.attention(form, operands);
  }

  /// Of q, k and v. Each block of queries computes its scores again, over the keys that it can see.
  Values gradients(const Values& operands, Value of_out) const {
    const std::uint64_t tokens = segment_.tokens;
    const std::uint64_t block = std::max<std::uint64_t>(ceil_div(tokens, std::uint64_t{8}), 512);
    const Axes heads{0, 1};
    const Value zero = builder_.splat(DataType::kF32, 0);
    Values of_queries;
    Values of{{}, zero, zero};
    for (std::uint64_t first = 0; first < tokens; first += block) {
      const std::uint64_t end = std::min(first + block, tokens);
      const std::uint64_t first_key = window_ > 0 && first >= window_ ? first + 1 - window_ : 0;
      const auto queries = [&](Value x) {
        return builder_.slice(x, {0, 0, 0, first, 0}, {segment_.sequences, heads_, group_, end - first, dim_});
      };
      const auto keys = [&](Value x) {
        return builder_.slice(x, {0, 0, first_key, 0}, {segment_.sequences, heads_, end - first_key, dim_});
      };
      const auto scores = [&](Value x, Value y) {
        return network_.half(builder_.dot(queries(x), keys(y), {heads, heads, {4}, {3}}));
      };
      const auto add_to = [&](Value& sum, Value weights, Value x) {
        const Value part = builder_.dot(weights, queries(x), {heads, heads, {2, 3}, {2, 3}});
        const std::vector<Builder::Padding> unseen{
            {}, {}, {static_cast<std::int64_t>(first_key), static_cast<std::int64_t>(tokens - end)}, {}};
        sum = network_.apply(ScalarOp::kAdd, sum, builder_.pad(part, zero, unseen));
      };
      const Value raw = network_.apply(ScalarOp::kMul, scores(operands[0], operands[1]), form().scale);
      const Shape shape = builder_.shape(raw);
      const Value last =
          network_.apply(ScalarOp::kAdd, builder_.iota(shape, 3), static_cast<double>(first - first_key));
      const Value seen = network_.apply(ScalarOp::kLe, builder_.iota(shape, 4), last);
      const Value weights = network_.half(
          network_.softmax(builder_.map(ScalarOp::kSelect, {seen, raw, builder_.splat(DataType::kF32, -1e30)})));
      add_to(of[2], weights, of_out);
      const Value of_raw = network_.half(network_.apply(
          ScalarOp::kMul, network_.softmax_gradient(weights, scores(of_out, operands[2])), form().scale));
      add_to(of[1], of_raw, operands[0]);
      of_queries.push_back(network_.half(builder_.dot(of_raw, keys(operands[1]), {heads, heads, {4}, {2}})));
    }
    of[0] = builder_.concatenate(of_queries, 3);
    return of;
  }

  Network& network_;
  Builder& builder_;
  std::string name_;
  Segment segment_;
  std::uint64_t window_;
  bool on_host_;
  std::uint64_t heads_;  ///< Of keys and values, on this chip.
  std::uint64_t group_;
  std::uint64_t dim_;
};

}  // namespace

Flow Network::attention(const std::string& name, Value x, std::span<const Segment> segments, std::size_t layer) {
  const std::uint64_t width = (share_of(model.heads) + 2 * share_of(model.kv_heads)) * model.head_dim;
  name_steps(name + "/qkv");
  const Flow qkv = linear(name + "/qkv", x, width, model.qkv_bias);
  const Value all = half(qkv.out);
  name_steps(name);
  Flow inner;
  Values parts;
  std::uint64_t row = 0;
  for (const Segment& segment : segments) {
    inner = SegmentAttention(*this, name, segment, layer).flow(builder.slice(all, {row, 0}, {segment.rows(), width}));
    parts.push_back(half(inner.out));
    row += segment.rows();
  }
  name_steps(name + "/out");
  const Flow out = linear(name + "/out", builder.concatenate(parts, 0), model.hidden, model.out_bias);
  // Training has one segment.
  return {out.out, [=](Value gradient) { return qkv.back(inner.back(out.back(gradient))); }};
}

}  // namespace systole::compiler::llm
