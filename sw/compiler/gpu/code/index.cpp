#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <systole/compiler/gpu/code/index.hpp>
#include <utility>

namespace systole::compiler::cuda {
namespace {

/// No memory is larger, and sums of a few such values do not overflow.
constexpr std::int64_t kFarthest = std::int64_t{1} << 56;

bool fits_32_bits(std::int64_t value) { return value >= INT32_MIN && value <= INT32_MAX; }
bool fits_32_bits(Index::Range range) { return fits_32_bits(range.least) && fits_32_bits(range.most); }

std::int64_t bounded_product(std::int64_t one, std::int64_t other) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(one, other, &product)) {
    return (one < 0) == (other < 0) ? kFarthest : -kFarthest;
  }
  return std::clamp(product, -kFarthest, kFarthest);
}

std::uint64_t magnitude(std::int64_t value) { return static_cast<std::uint64_t>(value < 0 ? -value : value); }

}  // namespace

Index::Index(PtxWriter& out, Register variable, Range range, std::uint64_t multiple)
    : out_(&out), variable_(std::move(variable)), range_(range), multiple_(multiple) {
  if (range.least == range.most) {
    *this = Index(range.least);
  }
}

Index Index::pointer(PtxWriter& out, Register variable, std::uint64_t alignment) {
  Index address(out, std::move(variable), {0, kFarthest}, alignment);
  address.wide_ = true;
  return address;
}

std::uint64_t Index::multiple() const { return std::gcd(multiple_, magnitude(constant_)); }

bool Index::needs_64_bits() const { return wide_ || !fits_32_bits(range()) || !fits_32_bits(constant_); }

Index Index::without_constant() const {
  Index rest = *this;
  rest.constant_ = 0;
  return rest;
}

Index Index::flat() const {
  if (is_constant() || constant_ == 0) {
    return *this;
  }
  return without_constant().computed("add.s", needs_64_bits(), Index(constant_), range(), multiple());
}

std::string Index::text(bool wide) const {
  if (is_constant()) {
    return std::to_string(constant_);
  }
  const Index whole = flat();
  return wide && !whole.wide_ ? out_->b64("cvt.s64.s32", whole.variable_).name : whole.variable_.name;
}

Index Index::computed(std::string_view opcode, bool wide, const Index& other, Range range,
                      std::uint64_t multiple) const {
  PtxWriter& out = out_ != nullptr ? *out_ : *other.out_;
  const std::string left = text(wide);
  const std::string right = other.text(wide && !opcode.starts_with("shr"));
  Register made = out.value(wide ? Width::k64 : Width::k32, fmt::format("{}{}", opcode, wide ? 64 : 32), left, right);
  const bool narrows = wide && fits_32_bits(range);
  Index result(out, narrows ? out.b32("cvt.u32.u64", made) : made, range, multiple);
  result.wide_ = wide && !narrows && !result.is_constant();
  return result;
}

Register Index::low_word(PtxWriter& out) const {
  if (is_constant()) {
    return out.constant(static_cast<std::uint32_t>(constant_));
  }
  const Index whole = flat();
  return whole.wide_ ? out.b32("cvt.u32.u64", whole.variable_) : whole.variable_;
}

std::string Index::as_address() const {
  constexpr std::uint64_t kLargestImmediate = 1U << 23U;
  if (constant_ == 0 || magnitude(constant_) >= kLargestImmediate) {
    return fmt::format("[{}]", flat().variable_.name);
  }
  return fmt::format("[{}+{}]", variable_.name, constant_);
}

Index Index::operator+(const Index& other) const {
  Index sum = is_constant() ? other : *this;
  if (!is_constant() && !other.is_constant()) {
    const Range range{range_.least + other.range_.least, range_.most + other.range_.most};
    sum = without_constant().computed("add.s", wide_ || other.wide_ || !fits_32_bits(range), other.without_constant(),
                                      range, std::gcd(multiple_, other.multiple_));
  }
  sum.constant_ = constant_ + other.constant_;
  return sum;
}

Index Index::times(std::int64_t factor) const {
  if (is_constant() || factor == 0) {
    return Index(constant_ * factor);
  }
  if (factor == 1) {
    return *this;
  }
  const std::int64_t one = bounded_product(range_.least, factor);
  const std::int64_t other = bounded_product(range_.most, factor);
  const Range range{std::min(one, other), std::max(one, other)};
  return without_constant().computed("mul.lo.s", wide_ || !fits_32_bits(range) || !fits_32_bits(factor), Index(factor),
                                     range, multiple_ * magnitude(factor)) +
         Index(constant_ * factor);
}

Index Index::dividend(std::uint64_t divisor) const {
  const auto rest = static_cast<std::uint64_t>(constant_) % divisor;
  return without_constant() + (rest - rest % std::gcd(multiple_, divisor));
}

Index Index::quotient(std::uint64_t divisor) const {
  const auto by = static_cast<std::int64_t>(divisor);
  const Range range{std::max<std::int64_t>(this->range().least, 0) / by, this->range().most / by};
  const std::uint64_t step = multiple() % divisor == 0 ? multiple() / divisor : 1;
  const auto bits = static_cast<std::int64_t>(std::bit_width(divisor - 1));
  if (range.least == range.most) {
    return Index(range.least);
  }
  if (std::has_single_bit(divisor)) {
    return computed("shr.u", needs_64_bits(), Index(bits), range, step);
  }
  if (needs_64_bits()) {
    return computed("div.u", true, Index(by), range, step);
  }
  // Granlund and Montgomery, "Division by invariant integers using multiplication", for dividends of 31 bits.
  const Register high = out_->b32("mul.hi.u32", text(false), (std::uint64_t{1} << (31 + bits)) / divisor + 1);
  return {*out_, out_->b32("shr.u32", high, bits - 1), range, step};
}

Index Index::operator/(std::uint64_t divisor) const {
  if (divisor == 1) {
    return *this;
  }
  if (constant_ < 0 || range_.least < 0) {
    return quotient(divisor);
  }
  return dividend(divisor).quotient(divisor) + static_cast<std::uint64_t>(constant_) / divisor;
}

Index Index::operator%(std::uint64_t divisor) const {
  const bool splits = constant_ >= 0 && range_.least >= 0;
  const Index high = splits ? dividend(divisor) : *this;
  const std::uint64_t low = splits ? static_cast<std::uint64_t>(constant_) % std::gcd(multiple_, divisor) : 0;
  const std::uint64_t step = std::gcd(high.multiple(), divisor);
  const auto by = static_cast<std::int64_t>(divisor);
  const Range range{0, static_cast<std::int64_t>(divisor - step)};
  if (step == divisor) {
    return Index() + low;
  }
  if (const std::int64_t whole = high.range().most / by; whole == std::max<std::int64_t>(high.range().least, 0) / by) {
    return high + Index(-whole * by) + low;
  }
  if (std::has_single_bit(divisor)) {
    return high.computed("and.b", high.needs_64_bits(), Index(by - 1), range, step) + low;
  }
  const Index whole = high.quotient(divisor) * divisor;
  return high.computed("sub.s", high.needs_64_bits(), whole, range, step) + low;
}

Index Index::advanced(const Index& elements, std::uint64_t size) const {
  if (!wide_ || elements.is_constant() || elements.wide_ || !fits_32_bits(static_cast<std::int64_t>(size))) {
    return *this + elements * size;
  }
  const Register sum = out_->b64("mad.wide.s32", elements.variable_, size, variable_);
  return pointer(*out_, sum, std::gcd(multiple_, elements.multiple_ * size)) + Index(constant_) +
         Index(elements.constant_) * size;
}

Index Index::at_most(const Index& limit) const {
  const Range own = range();
  const Range its = limit.range();
  if (own.most <= its.least || its.most <= own.least) {
    return own.most <= its.least ? *this : limit;
  }
  return computed("min.s", needs_64_bits() || limit.needs_64_bits(), limit,
                  {std::min(own.least, its.least), std::min(own.most, its.most)},
                  std::gcd(multiple(), limit.multiple()));
}

Index Index::at_least(const Index& limit) const {
  const Range own = range();
  const Range its = limit.range();
  if (own.least >= its.most || its.least >= own.most) {
    return own.least >= its.most ? *this : limit;
  }
  return computed("max.s", needs_64_bits() || limit.needs_64_bits(), limit,
                  {std::max(own.least, its.least), std::max(own.most, its.most)},
                  std::gcd(multiple(), limit.multiple()));
}

Guard Index::below(PtxWriter& out, const Index& limit) const {
  if (range().most < limit.range().least) {
    return std::nullopt;
  }
  if (range().least >= limit.range().most) {
    return out.predicate("setp.ne.b32", out.constant(0), 0);
  }
  // The constants go to one side, so that tests of neighbours share the other.
  const Index difference = without_constant() - limit.without_constant();
  const bool wide = difference.needs_64_bits();
  return out.predicate(wide ? "setp.lt.s64" : "setp.lt.s32", difference.text(wide), limit.constant_ - constant_);
}

Place coordinates_of(const Index& index, std::span<const std::uint64_t> shape) {
  Place place(shape.size());
  Index rest = index;
  for (std::size_t axis = shape.size(); axis-- > 1;) {
    place[axis] = rest % shape[axis];
    rest = rest / shape[axis];
  }
  if (!place.empty()) {
    place.front() = rest;
  }
  return place;
}

Index offset_of(std::span<const Index> place, std::span<const std::int64_t> steps) {
  Index offset;
  for (std::size_t axis = 0; axis < place.size(); ++axis) {
    offset = offset + place[axis].times(steps[axis]);
  }
  return offset;
}

void repeat(PtxWriter& out, const Index& count, LoopMarks marks, const std::function<void(const Index&)>& body) {
  const std::int64_t most = count.range().most;
  if (most <= 0) {
    return;
  }
  const bool marked = marks == LoopMarks::kForSampling && most > 1;
  Register bound = count.low_word(out);
  const Register counter = out.variable(out.constant(0));
  if (marked) {
    const Register whole = std::exchange(bound, out.fresh());
    out.line(
        fmt::format("{{ .reg .b64 systole_bound_0; mov.b64 systole_bound_0, {{{}, {}}}; "
                    "mov.b64 {{{}, _}}, systole_bound_0; }}",
                    whole.name, out.constant(1).name, bound.name));
  }
  const std::string start = out.new_label();
  const std::string end = out.new_label();
  if (count.range().least <= 0) {
    out.emit_if(out.predicate("setp.le.s32", bound, 0), "bra.uni", end);
  }
  out.place(start);
  out.open_scope();
  if (marked) {
    out.line("{ .reg .b32 systole_lap_0; mov.b32 systole_lap_0, 0; }");
  }
  body(Index(out, counter, {0, most - 1}));
  out.close_scope();
  if (most > 1) {
    out.emit("add.s32", counter, counter, 1);
    out.emit_if(out.predicate("setp.lt.s32", counter, bound), "bra.uni", start);
  }
  out.place(end);
}

}  // namespace systole::compiler::cuda
