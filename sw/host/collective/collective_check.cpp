#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <systole/host/collective/collective_check.hpp>
#include <systole/host/comparison.hpp>
#include <systole/host/estimates.hpp>
#include <systole/numerics/convert.hpp>

namespace systole {
namespace {

struct FloatLimits {
  double roundoff;
  double least;
};

FloatLimits float_limits(DataType type) {
  constexpr std::array<FloatLimits, 5> kByType{
      {{0x1p-24, 0x1p-149}, {0x1p-8, 0x1p-133}, {0x1p-11, 0x1p-24}, {0x1p-4, 0x1p-9}, {0x1p-3, 0x1p-16}}};
  return kByType.at(static_cast<std::size_t>(type));
}

std::uint64_t fold_integers(Reduction reduction, DataType type, std::uint64_t a, std::uint64_t b) {
  const bool is_signed = type == DataType::kI8 || type == DataType::kI32 || type == DataType::kI64;
  const std::uint64_t sign = is_signed ? std::uint64_t{1} << (8 * hal::size_of(type) - 1) : 0;
  switch (reduction) {
    case Reduction::kSum:
      return type == DataType::kBool ? a | b : a + b;
    case Reduction::kProduct:
      return a * b;
    case Reduction::kAnd:
      return a & b;
    case Reduction::kOr:
      return a | b;
    default:
      return ((a ^ sign) < (b ^ sign)) == (reduction == Reduction::kMin) ? a : b;
  }
}

class CollectiveChecker {
 public:
  CollectiveChecker(const Collective& collective, unsigned roundings, const Tensor& x, const Tensor& y)
      : collective_(collective), roundings_(roundings), x_(x), y_(y) {}

  std::optional<std::string> run() {
    if (collective_.kind == CollectiveKind::kPermute) {
      check_permute();
      return wrong_.text();
    }
    for (const Collective::Group& group : collective_.groups_among(ranks_)) {
      hal::reduces(collective_.kind) ? check_reduction(group) : check_pieces(group);
    }
    return wrong_.text();
  }

 private:
  struct Expected {
    double exact;
    double slack;
  };

  const std::byte* input(std::uint32_t rank, std::uint64_t index) const {
    static constexpr std::array<std::byte, 8> kZero{};
    return index < x_row_ ? &x_.bytes[(rank * x_row_ + index) * size_] : kZero.data();
  }

  void expect_bits(std::uint32_t rank, std::uint64_t index, const std::byte* bits) {
    if (std::memcmp(&y_.bytes[(rank * y_row_ + index) * size_], bits, size_) != 0) {
      wrong_.add(rank * y_row_ + index, load_element(y_.type, bits));
    }
  }

  void expect_copy(std::uint32_t to, std::uint64_t at, std::uint32_t from, hal::Extent piece) {
    for (std::uint64_t i = 0; i < piece.size; ++i) {
      expect_bits(to, at + i, input(from, piece.start + i));
    }
  }

  void expect_zeros(std::uint32_t rank, std::uint64_t from) { expect_copy(rank, from, 0, {x_row_, y_row_ - from}); }

  void check_permute() {
    std::vector<bool> is_target(ranks_);
    for (const auto& [source, target] : collective_.pairs) {
      expect_copy(target, 0, source, {0, y_row_});
      is_target[target] = true;
    }
    for (std::uint32_t rank = 0; rank < ranks_; ++rank) {
      expect_zeros(rank, is_target[rank] ? y_row_ : 0);
    }
  }

  void check_pieces(const Collective::Group& group) {
    for (std::size_t to = 0; to < group.size(); ++to) {
      const hal::Extent piece = collective_.piece(ranks_, collective_.kind == CollectiveKind::kAllToAll ? to : 0);
      for (std::size_t from = 0; from < group.size(); ++from) {
        expect_copy(group[to], from * piece.size, group[from], piece);
      }
      expect_zeros(group[to], group.size() * piece.size);
    }
  }

  Expected reduce_floats(const Collective::Group& group, std::uint64_t index) const {
    const FloatLimits limits = float_limits(x_.type);
    const Reduction reduction = collective_.reduction;
    double result = load_element(x_.type, input(group[0], index));
    double magnitudes = std::abs(result);
    double growth = std::max(magnitudes, 1.0);
    for (const std::uint32_t rank : std::span(group).subspan(1)) {
      const double term = load_element(x_.type, input(rank, index));
      magnitudes += std::abs(term);
      growth *= std::max(std::abs(term), 1.0);
      if (reduction == Reduction::kSum) {
        result += term;
      } else if (reduction == Reduction::kProduct) {
        result *= term;
      } else if (std::isnan(term) || (reduction == Reduction::kMax ? term > result : term < result)) {
        result = term;
      }
    }
    if (reduction == Reduction::kProduct) {
      const double steps = real(group.size() - 1);
      return {result, std::expm1(steps * limits.roundoff) * std::abs(result) + steps * limits.least * growth};
    }
    // The last rounding is the check's own.
    const double earlier = reduction == Reduction::kSum ? std::max(roundings_, 1U) - 1 : 0;
    return {result, earlier > 0 ? std::expm1(earlier * limits.roundoff) * magnitudes : 0};
  }

  std::uint64_t reduce_integers(const Collective::Group& group, std::uint64_t index) const {
    std::uint64_t result = 0;
    for (std::size_t member = 0; member < group.size(); ++member) {
      std::uint64_t term = 0;
      std::memcpy(&term, input(group[member], index), size_);
      result = member == 0 ? term : fold_integers(collective_.reduction, x_.type, result, term);
    }
    return result;
  }

  void check_reduction(const Collective::Group& group) {
    const bool to_all = collective_.kind == CollectiveKind::kAllReduce;
    for (std::uint64_t index = 0; index < collective_.elements; ++index) {
      const auto ranks = to_all ? std::span(group) : std::span(group).subspan(index / y_row_, 1);
      const bool is_float = hal::is_float(x_.type);
      const Expected expected = is_float ? reduce_floats(group, index) : Expected{};
      const std::uint64_t bits = is_float ? 0 : reduce_integers(group, index);
      for (const std::uint32_t rank : ranks) {
        const std::uint64_t at = rank * y_row_ + index % y_row_;
        if (!is_float) {
          expect_bits(rank, index % y_row_, std::as_bytes(std::span(&bits, 1)).data());
        } else if (wrong_.got(at) != expected.exact && !wrong_.rounds_from(at, expected.exact, expected.slack)) {
          wrong_.add(at, expected.exact);
        }
      }
    }
  }

  const Collective& collective_;
  unsigned roundings_;
  const Tensor& x_;
  const Tensor& y_;
  unsigned ranks_ = static_cast<unsigned>(x_.shape[0]);
  std::uint64_t size_ = hal::size_of(x_.type);
  std::uint64_t x_row_ = element_count(x_.shape) / ranks_;
  std::uint64_t y_row_ = element_count(y_.shape) / ranks_;
  Mismatches wrong_{"y", y_};
};

}  // namespace

std::optional<std::string> check_collective(const Collective& collective, unsigned roundings, const Tensor& x,
                                            const Tensor& y) {
  return CollectiveChecker(collective, roundings, x, y).run();
}

}  // namespace systole
