#include <algorithm>
#include <cmath>
#include <numbers>
#include <systole/ptx/arithmetic/families.hpp>
#include <systole/ptx/arithmetic/lane_functions.hpp>
#include <systole/ptx/arithmetic/real.hpp>

// The GPU's tables are unpublished, so these keep to the manual's error bounds and not to its bits. They use only what
// IEEE 754 rounds exactly, which every host does alike.
namespace systole::ptx::arithmetic {
namespace {

/// Of an angle in whole turns.
float sine_of_turns(double turns) {
  turns -= std::round(turns);
  if (std::abs(turns) > 0.25) {
    turns = std::copysign(0.5, turns) - turns;
  }
  const double x = turns * (2 * std::numbers::pi);
  double series = 1;
  for (const double factor : {1.0 / 156, 1.0 / 110, 1.0 / 72, 1.0 / 42, 1.0 / 20, 1.0 / 6}) {
    series = 1 - x * x * factor * series;
  }
  return static_cast<float>(x * series);
}

double turns_of(float angle) { return angle * (std::numbers::inv_pi / 2); }

float sine(float x) { return std::abs(x) < 0x1p-14F ? x : sine_of_turns(turns_of(x)); }

float cosine(float x) { return sine_of_turns(turns_of(x) + 0.25); }

float logarithm(float x) {
  if (!(x > 0) || std::isinf(x)) {
    return x == 0 ? -std::numeric_limits<float>::infinity() : std::sqrt(x);
  }
  int exponent = 0;
  std::frexp(x * std::numbers::sqrt2, &exponent);
  const double near_one = std::ldexp(double{x}, 1 - exponent);
  const double s = (near_one - 1) / (near_one + 1);
  double series = 0;
  for (const double factor : {1.0 / 11, 1.0 / 9, 1.0 / 7, 1.0 / 5, 1.0 / 3, 1.0}) {
    series = factor + s * s * series;
  }
  return static_cast<float>((exponent - 1) + 2 * std::numbers::log2e * s * series);
}

/// The variant is 1 for div.full.
float approximate(Mode mode, float a, float b) {
  switch (mode.operation) {
    case Operation::kDivide:
      return mode.variant == 0 ? fast_quotient(a, b) : a / b;
    case Operation::kReciprocal:
      return 1 / a;
    case Operation::kRoot:
      return std::sqrt(a);
    case Operation::kReciprocalRoot:
      return reciprocal_root(a);
    case Operation::kSine:
      return sine(a);
    case Operation::kCosine:
      return cosine(a);
    case Operation::kLogarithm:
      return logarithm(a);
    case Operation::kPower:
      return power_of_two(a);
    default:
      return hyperbolic_tangent(a);
  }
}

std::uint64_t approximate_f32_lane(Lane& lane) {
  const auto tidy = [&](float value) { return lane.mode.has(kFlush) ? flushed(value) : value; };
  const float a = tidy(as_float(static_cast<std::uint32_t>(lane.a)));
  const float b = tidy(as_float(static_cast<std::uint32_t>(lane.b)));
  return raw(canonical(tidy(approximate(lane.mode, a, b))));
}

std::uint64_t approximate_half_lane(Lane& lane) {
  const Format half = float_format(lane.mode.type);
  const Format single = float_format(kF32);
  lane.a = rounded(real_of(lane.a, half), single, {});
  return rounded(real_of(approximate_f32_lane(lane), single), half, lane.mode);
}

/// With .ftz only the upper words count, as numbers of 20 fraction bits.
std::uint64_t approximate_f64_lane(Lane& lane) {
  const Format whole = float_format(kF64);
  const Format upper{11, 20};
  const bool gross = lane.mode.has(kFlush);
  Real a = gross ? real_of(lane.a >> 32U, upper, true) : real_of(lane.a, whole);
  if (lane.mode.operation == Operation::kReciprocalRoot) {
    a = root(a);
  }
  const Real result = quotient(real_of(1), a);
  if (!gross) {
    return whole.is_nan(lane.a) ? lane.a | kQuietBit : rounded(result, whole, lane.mode);
  }
  return (result.is_nan() ? kFloatNan : rounded(result, upper, lane.mode)) << 32U;
}

Type take_approximated_type(Decoder& decoder, Operation operation) {
  if (operation == Operation::kPower || operation == Operation::kTanh) {
    return decoder.take_type({kF16, kF16x2, kBf16, kBf16x2, kF32});
  }
  const bool has_f64 = operation == Operation::kReciprocal || operation == Operation::kReciprocalRoot;
  return has_f64 ? decoder.take_type({kF32, kF64}) : decoder.take_type({kF32});
}

/// The unit flushes subnormals, so without .ftz ptxas scales the input before it and the result after.
Cost approximation_cost(Mode mode) {
  if (mode.type == kF64) {
    return mode.has(kFlush) ? Cost{Pipe::kSpecial, 1, 1, 1} : Cost{Pipe::kDouble, 5, 6, 7};
  }
  if (mode.type != kF32) {
    return is_pair(mode.type) ? Cost{Pipe::kSpecial, 2, 1, 2} : Cost{Pipe::kSpecial};
  }
  const bool flushes = mode.has(kFlush);
  switch (mode.operation) {
    case Operation::kTanh:
      return {Pipe::kSpecial};
    case Operation::kSine:
    case Operation::kCosine:
      return {Pipe::kSpecial, 1, 1, 2};
    case Operation::kDivide:
      if (mode.variant != 0) {
        return flushes ? Cost{Pipe::kSpecial, 1, 4, 4} : Cost{Pipe::kSpecial, 1, 7, 5};
      }
      return flushes ? Cost{Pipe::kSpecial, 1, 1, 2} : Cost{Pipe::kSpecial, 1, 4, 4};
    case Operation::kReciprocal:
      return flushes ? Cost{Pipe::kSpecial} : Cost{Pipe::kSpecial, 1, 6, 6};
    default:
      return flushes ? Cost{Pipe::kSpecial} : Cost{Pipe::kSpecial, 1, 3, 4};
  }
}

}  // namespace

Instruction decode_approximation(Decoder& decoder, Operation operation) {
  const bool divides = operation == Operation::kDivide;
  const Type type = take_approximated_type(decoder, operation);
  Mode mode{.type = type,
            .operation = operation,
            .variant = divides ? require_one_of(decoder, {"approx", "full"}) : require_one_of(decoder, {"approx"})};
  if ((operation == Operation::kPower && element_of(type) == kBf16) ||
      (operation == Operation::kReciprocal && type == kF64)) {
    require_one_of(decoder, {"ftz"});
    mode.set(kFlush);
  } else if (operation != Operation::kTanh && element_of(type) != kF16) {
    mode.take(decoder, "ftz", kFlush);
  }
  Execute execute = type == kF64 ? each_lane<approximate_f64_lane> : each_lane<approximate_f32_lane>;
  if (bits_of(element_of(type)) == 16) {
    decoder.needs(element_of(type) == kBf16 ? 90 : 75);
    execute = each_lane<each_element<approximate_half_lane>>;
  } else if (operation == Operation::kTanh) {
    decoder.needs(75);
  }
  return divides ? build(decoder, execute, mode, approximation_cost(mode), type, {type, type})
                 : build(decoder, execute, mode, approximation_cost(mode), type, {type});
}

}  // namespace systole::ptx::arithmetic
