#include <algorithm>
#include <cmath>
#include <limits>
#include <systole/host/attention/attention_check.hpp>
#include <systole/host/comparison.hpp>
#include <systole/host/reference_product.hpp>
#include <systole/numerics/convert.hpp>
#include <systole/numerics/float_format.hpp>
#include <systole/numerics/passes.hpp>

namespace systole {
namespace {

constexpr std::uint64_t kRowsAtOnce = 64;
constexpr double kLargestExponent = 300;  ///< So that sums of weights stay finite.
constexpr double kHidden = -std::numeric_limits<double>::infinity();

double real(std::uint64_t value) { return static_cast<double>(value); }

std::vector<double> rows_of(const Tensor& tensor, std::uint64_t first, std::uint64_t count) {
  const std::uint64_t dim = tensor.shape.back();
  std::vector<double> values(count * dim);
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = load_element(tensor.type, &tensor.bytes[(first * dim + i) * hal::size_of(tensor.type)]);
  }
  return values;
}

/// Relative errors, but for `least_weight`.
struct Errors {
  double score;         ///< Of the sum of the magnitudes of q . k's terms.
  double sum;           ///< Of the f32 sums of weights and of weighted values, together.
  double weight;        ///< From rounding a weight to the operands' type.
  double least_weight;  ///< The same below the type's normal range, where the greatest weight is 1.

  Errors(DataType type, const AttentionRoundings& roundings)
      : score(of_sum(type, roundings.score)),
        sum(2 * of_sum(type, roundings.sum)),
        weight(std::ldexp(1.0, -1 - format_of(type).fraction_bits)),
        least_weight(std::max(format_of(type).smallest() / 2 / hal::weight_boost(type), roundings.least_weight)) {}

  static double of_sum(DataType type, std::uint64_t roundings) {
    return product_error(type) + 1.02 * std::expm1(real(roundings) * 0x1p-24);
  }
};

/// Checks the queries that share one head of K and V.
class HeadCheck {
 public:
  HeadCheck(const AttentionProblem& problem, const Errors& errors, const Tensors& tensors, std::uint64_t head)
      : problem_(problem),
        errors_(errors),
        sequence_(head / problem.shape.kv_heads),
        length_(problem.length(sequence_)),
        q_(tensors.at("q")),
        k_(rows_of(tensors.at("k"), head * problem.shape.kv_len, length_)),
        v_(rows_of(tensors.at("v"), head * problem.shape.kv_len, length_)),
        k_columns_(length_ == 0 ? k_ : transposed(k_, length_)),
        magnitudes_(v_.size()) {
    std::ranges::transform(v_, magnitudes_.begin(), [](double value) { return std::abs(value); });
  }

  /// The rows are of one head of q.
  void check(std::uint64_t first, std::uint64_t rows, Mismatches& wrong) const {
    const std::uint64_t query = first % problem_.shape.q_len;
    const std::uint64_t keys = problem_.shape.reach(length_, query + rows);
    const std::vector<double> q = rows_of(q_, first, rows);
    std::vector<double> logits;
    std::vector<double> exact(rows * dim_);
    std::vector<double> mass(rows * dim_);
    if (keys > 0) {
      logits = reference_product(q, k_columns_, dim_);
      std::vector<double> shares(rows * keys);
      for (std::uint64_t row = 0; row < rows; ++row) {
        softmax(query + row, std::span(logits).subspan(row * length_, keys),
                std::span(shares).subspan(row * keys, keys));
      }
      exact = reference_product(shares, std::span(v_).first(keys * dim_), keys);
      mass = reference_product(shares, std::span(magnitudes_).first(keys * dim_), keys);
    }
    for (std::uint64_t row = 0; row < rows; ++row) {
      std::vector<double> slack;
      for (std::uint64_t i = row * dim_; i < (row + 1) * dim_; ++i) {
        // One term of the bound is at hand, and most elements meet it.
        if (wrong.rounds_from(first * dim_ + i, exact[i], (errors_.weight + errors_.sum) * mass[i])) {
          continue;
        }
        if (slack.empty()) {
          slack = slack_of(std::span(q).subspan(row * dim_, dim_),
                           std::span(logits).subspan(keys > 0 ? row * length_ : 0, keys),
                           std::span(exact).subspan(row * dim_, dim_));
        }
        if (!wrong.rounds_from(first * dim_ + i, exact[i], slack[i % dim_])) {
          wrong.add(first * dim_ + i, exact[i]);
        }
      }
    }
  }

 private:
  /// Turns the scores into logits as well. A row that sees no key has shares of 0.
  void softmax(std::uint64_t query, std::span<double> scores, std::span<double> shares) const {
    for (std::size_t key = 0; key < scores.size(); ++key) {
      scores[key] = problem_.sees(sequence_, query, key) ? scores[key] * scale_ : kHidden;
    }
    const double top = std::max(std::ranges::max(scores), std::numeric_limits<double>::lowest());
    double total = 0;
    for (std::size_t key = 0; key < scores.size(); ++key) {
      shares[key] = std::exp(scores[key] - top);
      total += shares[key];
    }
    for (double& share : shares) {
      share = total == 0 ? 0 : share / total;
    }
  }

  /// How far the kernel's logit may be off, for one key.
  double logit_error(std::span<const double> q, std::size_t key) const {
    double magnitude = 0;
    for (std::size_t i = 0; i < dim_; ++i) {
      magnitude += std::abs(q[i] * k_[key * dim_ + i]);
    }
    return errors_.score * magnitude * scale_;
  }

  /// Weights are taken relative to the greatest, whose own error then cancels. An error in another weight moves the
  /// result only by that key's distance from it. So large logits loosen the bound only where keys nearly tie.
  std::vector<double> slack_of(std::span<const double> q, std::span<const double> logits,
                               std::span<const double> exact) const {
    std::vector<double> slack(dim_);
    const auto top = std::ranges::max_element(logits);
    if (top == logits.end() || *top == kHidden) {
      return slack;
    }
    const auto top_key = static_cast<std::size_t>(top - logits.begin());
    const double top_error = logit_error(q, top_key);
    // The kernel's greatest weight may be another key's.
    const double underflow = errors_.least_weight * std::exp(std::min(2 * top_error, kLargestExponent));
    double least_total = 0;
    std::vector<double> moved(dim_);
    std::vector<double> farthest(dim_);
    std::vector<double> rounded(dim_);
    std::vector<double> rounded_at_most(dim_);
    for (std::size_t key = 0; key < logits.size(); ++key) {
      if (logits[key] == kHidden) {
        continue;
      }
      const double gap = logits[key] - *top;
      // Subtracting, the scale and multiplying by it round once each.
      const double error = key == top_key ? 0 : (top_error + logit_error(q, key)) * (1 + 0x1p-20) - gap * 0x1p-22;
      const double most = std::exp(std::min(gap + error, kLargestExponent));
      const double excess = most - std::exp(gap);
      const double rounding = std::max(errors_.weight * most, std::min(most, underflow)) + errors_.sum * most;
      const double rounding_at_most = std::min(rounding, errors_.weight + errors_.sum);
      least_total += std::exp(gap - error);
      for (std::size_t i = 0; i < dim_; ++i) {
        const double value = v_[key * dim_ + i];
        moved[i] += excess * std::abs(value - exact[i]);
        farthest[i] = std::max(farthest[i], most > 0 ? std::abs(value - exact[i]) : 0);
        rounded[i] += rounding * std::abs(value);
        rounded_at_most[i] += rounding_at_most * std::abs(value);
      }
    }
    for (std::size_t i = 0; i < dim_; ++i) {
      slack[i] = std::min(moved[i] / least_total, farthest[i]) +
                 std::min(rounded[i] / least_total, rounded_at_most[i]) + real(logits.size()) * 0x1p-132;
    }
    return slack;
  }

  const AttentionProblem& problem_;
  const Errors& errors_;
  const std::uint64_t dim_ = problem_.shape.dim;
  const double scale_ = 1 / std::sqrt(real(dim_));
  std::uint64_t sequence_;
  std::uint64_t length_;
  const Tensor& q_;
  std::vector<double> k_;
  std::vector<double> v_;
  std::vector<double> k_columns_;
  std::vector<double> magnitudes_;  ///< Of v.
};

}  // namespace

std::optional<std::string> check_attention(const AttentionProblem& problem, const AttentionRoundings& roundings,
                                           const Tensors& tensors) {
  const hal::AttentionShape& shape = problem.shape;
  const Errors errors(shape.type, roundings);
  Mismatches wrong("o", tensors.at("o"));
  for (std::uint64_t kv_head = 0; kv_head < shape.batch * shape.kv_heads; ++kv_head) {
    const HeadCheck head_check(problem, errors, tensors, kv_head);
    for (std::uint64_t head = kv_head * shape.group; head < (kv_head + 1) * shape.group; ++head) {
      for (std::uint64_t query = 0; query < shape.q_len; query += kRowsAtOnce) {
        head_check.check(head * shape.q_len + query, std::min(kRowsAtOnce, shape.q_len - query), wrong);
      }
    }
  }
  return wrong.text();
}

}  // namespace systole
