#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <systole/compiler/gpu/code/float_functions.hpp>

namespace systole::compiler::cuda {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNotANumber = std::numeric_limits<float>::quiet_NaN();
constexpr float kLn2 = std::numbers::ln2_v<float>;
constexpr float kPi = std::numbers::pi_v<float>;

double inverse_factorial(int n) {
  double product = 1;
  for (int i = 2; i <= n; ++i) {
    product *= i;
  }
  return 1 / product;
}

double twice_atanh_term(int i) { return 2.0 / (2 * i + 1); }

class FloatFunctions {
 public:
  explicit FloatFunctions(PtxWriter& out) : out_(out) {}

  Register exp(const Register& x) {
    constexpr float kHigh = std::numbers::log2e_v<float>;
    constexpr auto kLow = static_cast<float>(std::numbers::log2e - kHigh);
    const Register bounded = out_.b32("min.NaN.f32", out_.b32("max.NaN.f32", x, -200.0F), 200.0F);
    const Register power = out_.b32("mul.rn.f32", bounded, kHigh);
    const Register lost = fma(bounded, kLow, fma(bounded, kHigh, negated(power)));
    const Register rough = out_.b32("ex2.approx.f32", power);
    return mul(rough, fma(lost, kLn2, 1.0F));
  }

  Register expm1(const Register& x) {
    const Register near_zero = mul(x, series(x, 8, [](int i) { return inverse_factorial(i + 1); }));
    const Register elsewhere = add(exp(x), -1.0F);
    return choose(less(abs(x), 0.5F), near_zero, elsewhere);
  }

  Register log(const Register& x) {
    const auto [twos, near_one] = split(x);
    const Register above = add(near_one, -1.0F);
    const Register s = out_.b32("div.approx.f32", above, add(near_one, 1.0F));
    const Register result = fma(twos, kLn2, mul(s, series(mul(s, s), 5, twice_atanh_term)));
    const Register special = out_.b32("lg2.approx.f32", x);
    return choose(is_positive_and_finite(x), result, special);
  }

  /// The second term makes up for what rounding 1 + x lost.
  Register log1p(const Register& x) {
    const Register sum = add(x, 1.0F);
    const Register rough = log(sum);
    const Register lost = out_.b32("sub.rn.f32", x, add(sum, -1.0F));
    const Register mended = add(rough, out_.b32("div.full.f32", lost, sum));
    return with_sign(choose(is_positive_and_finite(sum), mended, rough), x);
  }

  Register tanh(const Register& x) {
    const Register less_one = expm1(mul(abs(x), -2.0F));
    return with_sign(out_.b32("div.approx.f32", less_one, add(less_one, 2.0F)), x);
  }

  Register logistic(const Register& x) {
    const Register small = exp(negated(abs(x)));
    const Register upper = out_.b32("rcp.approx.ftz.f32", add(small, 1.0F));
    const Register lower = mul(small, upper);
    return choose(less(x, 0.0F), lower, upper);
  }

  /// Above 1 it is formula 7.1.26 of Abramowitz and Stegun, which is within 1.5e-7.
  Register erf(const Register& x) {
    static constexpr std::array kTail{0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429};
    const Register square = negated(mul(x, x));
    const Register near_zero = mul(
        x, series(square, 11, [](int i) { return 2 * std::numbers::inv_sqrtpi * inverse_factorial(i) / (2 * i + 1); }));
    const Register t = out_.b32("rcp.approx.ftz.f32", fma(abs(x), 0.3275911F, 1.0F));
    const Register tail = negated(mul(t, series(t, 5, [](int i) { return kTail[static_cast<std::size_t>(i)]; })));
    const Register elsewhere = with_sign(fma(tail, exp(square), 1.0F), x);
    return choose(less(abs(x), 1.0F), near_zero, elsewhere);
  }

  /// A guess, and a step of Newton's method.
  Register cbrt(const Register& x) {
    const Register size = abs(x);
    const Register guess = out_.b32("ex2.approx.f32", mul(out_.b32("lg2.approx.f32", size), 1.0F / 3));
    const Register error = out_.b32("sub.f32", out_.b32("div.rn.f32", size, mul(guess, guess)), guess);
    const Register root = with_sign(fma(error, 1.0F / 3, guess), x);
    return choose(is_positive_and_finite(size), root, x);
  }

  Register sin(const Register& x) {
    const Register value = sine_of_size(x, 0);
    return out_.b32("xor.b32", value, out_.b32("and.b32", x, 0x8000'0000U));
  }

  Register cos(const Register& x) { return sine_of_size(x, 1); }

  Register tan(const Register& x) {
    const Register above = sin(x);
    return out_.b32("div.rn.f32", above, cos(x));
  }

  Register atan2(const Register& y, const Register& x) {
    const Register across = abs(x);
    const Register up = abs(y);
    const Register lesser = out_.b32("min.NaN.f32", across, up);
    const Register greater = out_.b32("max.NaN.f32", across, up);
    Register ratio = out_.b32("div.rn.f32", lesser, greater);
    ratio = choose(equal(greater, 0.0F), 0.0F, ratio);
    ratio = choose(equal(lesser, kInfinity), 1.0F, ratio);
    const Register near_zero = less(ratio, std::numbers::sqrt2_v<float> - 1);
    const Register below_one = add(ratio, -1.0F);
    const Register t = choose(near_zero, ratio, out_.b32("div.rn.f32", below_one, add(ratio, 1.0F)));
    const Register start = choose(near_zero, 0.0F, kPi / 4);
    Register angle = fma(t, series(negated(mul(t, t)), 10, [](int i) { return 1.0 / (2 * i + 1); }), start);
    const Register steep = less(across, up);
    angle = choose(steep, add(negated(angle), kPi / 2), angle);
    const Register behind = out_.predicate("setp.lt.s32", x, 0);
    return with_sign(choose(behind, add(negated(angle), kPi), angle), y);
  }

  Register pow(const Register& x, const Register& y) {
    const Register size = abs(x);
    const Register regular = is_positive_and_finite(size);
    const Register finite = out_.predicate("and.pred", regular, less(abs(y), kInfinity));
    const Register precise = finite_power(size, y);
    Register result = choose(finite, precise, out_.b32("ex2.approx.f32", mul(out_.b32("lg2.approx.f32", size), y)));
    const Register infinite = equal(abs(y), kInfinity);
    result = choose(out_.predicate("and.pred", infinite, equal(size, 1.0F)), 1.0F, result);
    const Register whole = is_whole(y);
    const Register odd = out_.predicate("and.pred", whole, out_.predicate("not.pred", is_whole(mul(y, 0.5F))));
    result = choose(odd, with_sign(result, x), result);
    const Register negative = out_.predicate("and.pred", regular, less(x, 0.0F));
    result = choose(negative, choose(whole, result, kNotANumber), result);
    result = choose(equal(x, 1.0F), 1.0F, result);
    return choose(equal(y, 0.0F), 1.0F, result);
  }

  /// Each round takes up to 53 bits of the quotient away, exactly. An f32's quotient has at most 277.
  Register remainder(const Register& x, const Register& y) {
    const Register divisor = widened(abs(y));
    Register rest = widened(abs(x));
    for (int round = 0; round < 6; ++round) {
      const Register times = out_.b64("cvt.rzi.f64.f64", out_.b64("div.rz.f64", rest, divisor));
      rest = out_.b64("fma.rn.f64", out_.b64("neg.f64", times), divisor, rest);
    }
    const Register result = with_sign(out_.b32("cvt.rn.f32.f64", rest), x);
    const Register size = abs(x);
    return choose(less(size, abs(y)), x, result);
  }

 private:
  using Term = double (*)(int);

  template <class B>
  Register add(const Register& a, const B& b) {
    return out_.b32("add.f32", a, b);
  }
  template <class B>
  Register mul(const Register& a, const B& b) {
    return out_.b32("mul.f32", a, b);
  }
  template <class B, class C>
  Register fma(const Register& a, const B& b, const C& c) {
    return out_.b32("fma.rn.f32", a, b, c);
  }
  template <class B>
  Register less(const Register& a, const B& b) {
    return out_.predicate("setp.lt.f32", a, b);
  }
  template <class A, class B>
  Register choose(const Register& test, const A& if_so, const B& if_not) {
    return out_.b32("selp.f32", if_so, if_not, test);
  }
  Register equal(const Register& a, float b) { return out_.predicate("setp.eq.f32", a, b); }
  Register abs(const Register& x) { return out_.b32("abs.f32", x); }
  Register negated(const Register& x) { return out_.b32("neg.f32", x); }
  Register with_sign(const Register& size, const Register& sign) { return out_.b32("copysign.f32", sign, size); }
  Register widened(const Register& x) { return out_.b64("cvt.f64.f32", x); }
  Register is_whole(const Register& x) { return out_.predicate("setp.eq.f32", out_.b32("cvt.rzi.f32.f32", x), x); }

  Register is_positive_and_finite(const Register& x) {
    return out_.predicate("setp.lt.u32", out_.b32("sub.s32", x, 1), 0x7F7F'FFFFU);
  }

  /// The sum of term(i) * x^i for i below `terms`.
  Register series(const Register& x, int terms, Term term) {
    Register sum = out_.b32("mov.f32", static_cast<float>(term(terms - 1)));
    for (int i = terms - 2; i >= 0; --i) {
      sum = fma(sum, x, static_cast<float>(term(i)));
    }
    return sum;
  }

  Register wide_series(const Register& x, int terms, Term term) {
    Register sum = out_.b64("mov.f64", term(terms - 1));
    for (int i = terms - 2; i >= 0; --i) {
      sum = out_.b64("fma.rn.f64", sum, x, term(i));
    }
    return sum;
  }

  /// x as 2 to the first, times the second, which lies between the roots of a half and of 2.
  std::pair<Register, Register> split(const Register& x) {
    constexpr std::uint32_t kRootOfAHalf = 0x3F35'04F3;
    const Register tiny = less(x, std::numeric_limits<float>::min());
    const Register normal = choose(tiny, mul(x, 0x1p24F), x);
    const Register exponent = out_.b32("shr.s32", out_.b32("sub.s32", normal, kRootOfAHalf), 23);
    const Register lift = choose(tiny, -24.0F, 0.0F);
    return {add(out_.b32("cvt.rn.f32.s32", exponent), lift), out_.b32("mad.lo.s32", exponent, -(1 << 23), normal)};
  }

  /// In f64, since an error in the exponent grows with it.
  Register finite_power(const Register& x, const Register& y) {
    const auto [twos, near_one] = split(x);
    const Register m = widened(near_one);
    const Register above = out_.b64("add.f64", m, -1.0);
    const Register s = out_.b64("div.rn.f64", above, out_.b64("add.f64", m, 1.0));
    const Register ln = out_.b64("mul.f64", s, wide_series(out_.b64("mul.f64", s, s), 8, twice_atanh_term));
    const Register log2 = out_.b64("fma.rn.f64", ln, std::numbers::log2e, widened(twos));
    const Register unbounded = out_.b64("mul.f64", log2, widened(y));
    const Register power = out_.b64("min.f64", out_.b64("max.f64", unbounded, -300.0), 300.0);
    const Register whole = out_.b64("cvt.rni.f64.f64", power);
    const Register rest = out_.b64("mul.f64", out_.b64("sub.f64", power, whole), std::numbers::ln2);
    const Register scale = out_.b64("shl.b64", out_.b64("add.s64", out_.b64("cvt.rzi.s64.f64", whole), 1023), 52);
    return out_.b32("cvt.rn.f32.f64", out_.b64("mul.f64", wide_series(rest, 10, inverse_factorial), scale));
  }

  /// |x| in quarter turns, modulo 4, with 62 bits of fraction. After Payne and Hanek: only 96 bits of 2/π matter.
  Register quarter_turns(const Register& size) {
    static constexpr std::array<std::uint32_t, 8> kTwoOverPi{0,          0xA2F9836E, 0x4E441529, 0xFC2757D1,
                                                             0xF534DDC0, 0xDB629599, 0x3C439041, 0xFE5163AB};
    const Register first_bit = out_.b32("sub.s32", out_.b32("shr.u32", size, 23), 120);
    std::array<Register, 4> words;
    for (std::size_t i = 0; i < words.size(); ++i) {
      words[i] = out_.constant(kTwoOverPi[i]);
      for (std::size_t skipped = 1; skipped <= 4; ++skipped) {
        const Register reached = out_.predicate("setp.ge.s32", first_bit, 32 * skipped);
        words[i] = out_.b32("selp.b32", kTwoOverPi[i + skipped], words[i], reached);
      }
    }
    const auto window = [&](std::size_t i) { return out_.b32("shf.l.wrap.b32", words[i + 1], words[i], first_bit); };
    const Register digits = out_.b32("or.b32", out_.b32("and.b32", size, 0x7F'FFFFU), 0x80'0000U);
    const Registers ends{out_.b32("mul.hi.u32", digits, window(2)), out_.b32("mul.lo.u32", digits, window(0))};
    const Register outer = out_.b64("mov.b64", ends);
    return out_.b64("mad.wide.u32", digits, window(1), outer);
  }

  /// sin(|x| + quarters · π/2)
  Register sine_of_size(const Register& x, int quarters) {
    const Register size = abs(x);
    const Register turns = quarter_turns(size);
    const Register small = less(size, 0.78F);
    const Register fraction = mul(out_.b32("cvt.rn.f32.s64", out_.b64("shl.b64", turns, 2)), kPi * 0x1p-65F);
    const Register r = choose(small, size, fma(size, 0.0F, fraction));
    const Register nearest = out_.b64("shr.u64", out_.b64("add.s64", turns, std::int64_t{1} << 61), 62);
    const Register quarter =
        out_.b32("add.s32", out_.b32("selp.b32", 0, out_.b32("cvt.u32.u64", nearest), small), quarters);
    const Register square = negated(mul(r, r));
    const Register even = series(square, 6, [](int i) { return inverse_factorial(2 * i); });
    const Register odd = mul(r, series(square, 5, [](int i) { return inverse_factorial(2 * i + 1); }));
    const Register value = choose(out_.predicate("setp.ne.b32", out_.b32("and.b32", quarter, 1), 0), even, odd);
    return out_.b32("xor.b32", value, out_.b32("shl.b32", out_.b32("and.b32", quarter, 2), 30));
  }

  PtxWriter& out_;
};

}  // namespace

Register float_function(PtxWriter& out, ScalarOp op, const Register& x, const Register& y) {
  FloatFunctions functions(out);
  switch (op) {
      // clang-format off
    case ScalarOp::kCbrt: return functions.cbrt(x);
    case ScalarOp::kExp: return functions.exp(x);
    case ScalarOp::kExpm1: return functions.expm1(x);
    case ScalarOp::kLog: return functions.log(x);
    case ScalarOp::kLog1p: return functions.log1p(x);
    case ScalarOp::kPow: return functions.pow(x, y);
    case ScalarOp::kTanh: return functions.tanh(x);
    case ScalarOp::kLogistic: return functions.logistic(x);
    case ScalarOp::kErf: return functions.erf(x);
    case ScalarOp::kSin: return functions.sin(x);
    case ScalarOp::kCos: return functions.cos(x);
    case ScalarOp::kTan: return functions.tan(x);
    case ScalarOp::kAtan2: return functions.atan2(x, y);
    default: return functions.remainder(x, y);
      // clang-format on
  }
}

}  // namespace systole::compiler::cuda
