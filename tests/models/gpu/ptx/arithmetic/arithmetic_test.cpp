#include <gmock/gmock.h>

#include <boost/crc.hpp>
#include <cmath>
#include <systole/common/errors.hpp>
#include <systole/ptx/arithmetic/real.hpp>
#include <systole/ptx/arithmetic/vector_forms.hpp>

#include "form_bench.hpp"

namespace systole::ptx::form_bench {
namespace {

using testing::HasSubstr;

struct Recorded {
  std::string form;
  std::uint64_t value = 0;
  bool refused = false;
};

std::vector<Recorded> recorded_forms(const std::string& file, int base) {
  const std::vector<std::string> forms = all_forms();
  std::vector<Recorded> records;
  for (const std::string& line : lines_of(file)) {
    for (const std::string& word : split(line, ' ')) {
      records.push_back({forms.at(records.size()), word == "-" ? 0 : std::stoul(word, nullptr, base), word == "-"});
    }
  }
  EXPECT_EQ(records.size(), forms.size()) << "forms.txt has changed since record.py wrote " << file;
  return records;
}

std::uint64_t digest_of(const std::string& form, const Values& outputs, Type type) {
  const bool approximate = form[0] == '~';
  boost::crc_32_type crc;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const std::uint64_t value = approximate && arithmetic::is_pair(type) ? outputs[i] & 0xffffU : outputs[i];
    if (!approximate || (i % kRows / 32 < 5 && i % 32 < 5)) {
      crc.process_bytes(&value, sizeof value);
    }
  }
  return crc.checksum() & 0xff'ffffU;
}

std::string refusal_of(const std::string& form, Architecture architecture = 90) {
  try {
    FormBench bench(form, architecture);
  } catch (const InputError& error) {
    return error.what();
  }
  return "";
}

TEST(PtxArithmetic, EveryFormGivesTheBitsOfAnH100) {
  if (lines_of("h100.txt").empty()) {
    GTEST_SKIP() << "no H100 has been recorded; see docs/ptx-arithmetic.md";
  }
  for (const Recorded& record : recorded_forms("h100.txt", 16)) {
    if (!record.refused) {
      FormBench bench(record.form);
      EXPECT_EQ(digest_of(record.form, bench.run(), bench.type_of('d')), record.value) << record.form;
    }
  }
}

TEST(PtxArithmetic, EachArchitectureTakesTheFormsThatPtxasDoes) {
  for (const Recorded& record : recorded_forms("ptxas.txt", 10)) {
    for (const Architecture architecture : {80U, 86U, 89U, 90U}) {
      const std::string refusal = refusal_of(record.form, architecture);
      EXPECT_EQ(refusal.empty(), !record.refused && architecture >= record.value)
          << record.form << " on sm_" << architecture << " " << refusal;
    }
  }
}

/// Gives whether it has a vector form.
bool use_portable_form(Instruction& instruction) {
  using namespace arithmetic;
  for (const auto family : {integer_vector_forms(), float_vector_forms(), conversion_vector_forms()}) {
    for (const VectorForm& form : family) {
      if (instruction.execute == form.with_avx2 || instruction.execute == form.portable) {
        instruction.execute = form.portable;
        return true;
      }
    }
  }
  return false;
}

TEST(PtxArithmetic, VectorFormsGiveTheBitsOfTheGeneralOnesOnEveryHost) {
  std::size_t tried = 0;
  for (const Recorded& record : recorded_forms("ptxas.txt", 10)) {
    if (record.refused) {
      continue;
    }
    FormBench portable(record.form);
    if (use_portable_form(portable.instruction())) {
      arithmetic::allow_vector_forms(false);
      FormBench general(record.form);
      arithmetic::allow_vector_forms(true);
      const Values expected = general.run();
      EXPECT_TRUE(portable.run() == expected) << record.form;
      EXPECT_TRUE(FormBench(record.form).run() == expected) << record.form;
      ++tried;
    }
  }
  EXPECT_GT(tried, 200U);
}

TEST(PtxArithmetic, IdleLanesKeepTheirValuesThoughAnOutputIsAnInput) {
  for (const std::string type : {"u32", "u64", "f32", "f64", "f16x2", "s16"}) {
    const std::string bits = std::to_string(register_bits(type_named(type).value()));
    const std::string form = (std::ostringstream() << "add." << type << " %a_" << type << ", %a_" << type << ", %b_"
                                                   << type << "; not.b" << bits << " %d, %a_" << type)
                                 .str();
    EXPECT_TRUE(FormBench(form).run({0x8000'a5c3, ~0x8000'a5c3U}) == FormBench(form).run()) << form;
  }
  for (const std::string form :
       {"xor.pred %a, %a, %b; not.pred %d, %a", "setp.lt.xor.s32 %p, %a, %b, %p; selp.b32 %d, 1, 2, %p"}) {
    EXPECT_TRUE(FormBench(form).run({0x0f0f'0001, ~0x0f0f'0001U}) == FormBench(form).run()) << form;
  }
}

TEST(PtxArithmetic, CollectivesCountOnlyTheLanesThatTakePart) {
  const auto in_two_groups = [](const char* form) { return FormBench(form).run({0xf0, ~0xf0U}); };
  EXPECT_EQ(in_two_groups("redux.sync.add.u32 %d, %l, -1")[5], 4 + 5 + 6 + 7);
  EXPECT_EQ(in_two_groups("activemask.b32 %d")[5], 0xf0);
  EXPECT_EQ(in_two_groups("elect.sync %d|%q, -1")[5], 4);
  EXPECT_EQ(in_two_groups("setp.gt.u32 %p, %l, 5; vote.sync.ballot.b32 %d, %p, -1")[5], 0xc0);
  EXPECT_EQ(in_two_groups("shr.u32 %l, %l, 3; match.any.sync.b32 %d, %l, -1")[0], 0x0f);
}

/// The error is at most the greater of the two, as the manual gives them.
struct Bound {
  const char* form;
  double (*exact)(double);
  double least;
  double most;
  double relative;
  double absolute;
};

double value_of(std::uint64_t bits, arithmetic::Format format) {
  const arithmetic::Real real = arithmetic::real_of(bits, format);
  const double size = std::ldexp(static_cast<double>(real.significand), real.exponent);
  return real.kind != arithmetic::Real::Kind::kNumber ? NAN : (real.negative ? -size : size);
}

/// Half of the inputs are spread evenly, and half crowd towards the lesser end or zero.
Values inputs_within(const Bound& bound, arithmetic::Format format) {
  Values inputs;
  for (std::size_t row = 0; row < kRows; ++row) {
    const double share = static_cast<double>(mix(row) >> 11U) * 0x1p-53;
    const double even = bound.least + share * (bound.most - bound.least);
    const double x = row % 2 == 0 ? even : std::max(bound.least, std::ldexp(even, -static_cast<int>(row / 2 % 140)));
    inputs.push_back(rounded(arithmetic::real_of(std::bit_cast<std::uint64_t>(x), {11, 52}), format, {}));
  }
  return inputs;
}

TEST(PtxArithmetic, ApproximationsKeepToTheManualsBounds) {
  const auto reciprocal = [](double x) { return 1 / x; };
  const auto reciprocal_root = [](double x) { return 1 / std::sqrt(x); };
  const std::vector<Bound> bounds{
      {"ex2.approx.f32 %d, %a", std::exp2, -160, 127.99, 0x1p-23, 0x1p-149},
      {"ex2.approx.ftz.f32 %d, %a", std::exp2, -126, 127.99, 0x1p-23, 0},
      {"ex2.approx.f16 %d, %a", std::exp2, -30, 15.9, 0x1p-10, 0x1p-25},
      {"ex2.approx.ftz.bf16 %d, %a", std::exp2, -126, 127, 0x1p-7, 0},
      {"lg2.approx.f32 %d, %a", std::log2, 1e-44, 4, 0x1p-22, 0},
      {"lg2.approx.ftz.f32 %d, %a", std::log2, 1e-30, 3e38, 0x1p-22, 0},
      {"sin.approx.f32 %d, %a", std::sin, -314, 314, 0, 0x1p-21},
      {"cos.approx.ftz.f32 %d, %a", std::cos, -314, 314, 0, 0x1p-21},
      {"tanh.approx.f32 %d, %a", std::tanh, -30, 30, 0x1p-11, 0},
      {"tanh.approx.f16 %d, %a", std::tanh, -10, 10, 0, 0x1p-11},
      {"tanh.approx.bf16 %d, %a", std::tanh, -10, 10, 0, 0x1p-8},
      {"rcp.approx.f32 %d, %a", reciprocal, 1e-38, 1e30, 0x1p-24, 0},
      {"rcp.approx.ftz.f64 %d, %a", reciprocal, 1e-30, 1e30, 0x1p-19, 0},
      {"sqrt.approx.f32 %d, %a", std::sqrt, 0, 10, 0x1p-23, 0},
      {"rsqrt.approx.f32 %d, %a", reciprocal_root, 1e-44, 10, 0x1p-23, 0},
      {"rsqrt.approx.f64 %d, %a", reciprocal_root, 1e-44, 10, 0x1p-51, 0},
      {"rsqrt.approx.ftz.f64 %d, %a", reciprocal_root, 1e-44, 10, 0x1p-19, 0},
      {"div.approx.f32 %d, 0f3f800000, %a", reciprocal, 1e-38, 1e37, 0x1p-23, 0},
      {"div.full.ftz.f32 %d, 0f3f800000, %a", reciprocal, 1e-37, 1e37, 0x1p-23, 0},
  };
  for (const Bound& bound : bounds) {
    FormBench bench(bound.form);
    const arithmetic::Format format = arithmetic::float_format(bench.type_of('d'));
    const Values inputs = inputs_within(bound, format);
    bench.give('a', inputs);
    const Values outputs = bench.run();
    for (std::size_t row = 0; row < kRows; ++row) {
      const double x = value_of(inputs[row], format);
      const double exact = bound.exact(x);
      ASSERT_NEAR(value_of(outputs[row], format), exact, std::max(bound.relative * std::abs(exact), bound.absolute))
          << bound.form << " of " << x;
    }
  }
}

TEST(PtxArithmetic, ARefusalSaysWhereAndWhatWouldWork) {
  const std::vector<std::pair<const char*, const char*>> cases{
      {"add.rn.f32x2 %d_b64, %a_b64, %b_b64", "sm_100"},
      {"add.f32.f16 %d, %a, %b_f32", "sm_100"},
      {"max.f32 %d, %a, %b, %c", "sm_100"},
      {"cvt.rn.satfinite.e2m1x2.f32 %d_b16, %a, %b", "sm_100"},
      {"cvt.rs.f16x2.f32 %d, %a, %b, %c", "sm_100"},
      {"redux.sync.max.f32 %d, %a, -1", "sm_100"},
      {"mul.s32 %d, %a, %b", ".lo, .hi, .wide"},
      {"cvt.s32.f32 %d, %a", ".rni"},
      {"shfl.up.b32 %d, %a, 1, 0", ".sync"},
      {"lop3.b32 %d, %a, %b, %c, 256", "0 to 255"},
      {"vadd.u32.u32.u32 %d, %a.b4, %b", ".b0 to .b3"},
      {"vadd2.u32.u32.u32 %d, %a.h40, %b, %c", ".h10"},
  };
  for (const auto& [form, advice] : cases) {
    EXPECT_THAT(refusal_of(form), testing::AllOf(HasSubstr("form.ptx:3"), HasSubstr(advice))) << form;
  }
}

TEST(PtxArithmetic, CostsAndIdiomsAreThoseOfTheMachineCode) {
  struct Case {
    const char* form;
    Pipe pipe;
    unsigned count;
    Idiom idiom;
  };
  const std::vector<Case> cases{
      {"add.s64 %d, %a, %b", Pipe::kInteger, 2, Idiom::kAdd},
      {"add.cc.u32 %d, %a, %b", Pipe::kInteger, 1, Idiom::kNone},
      {"mul.wide.s32 %d_s64, %a, %b", Pipe::kMultiply, 1, Idiom::kMultiply},
      {"mul.f32 %d, %a, %b", Pipe::kFloat, 1, Idiom::kFloatMultiply},
      {"mul.rn.f32 %d, %a, %b", Pipe::kFloat, 1, Idiom::kNone},
      {"setp.lt.s32 %d_pred, %a, %b", Pipe::kInteger, 1, Idiom::kCompare},
      {"cvt.u32.u64 %d, %a", Pipe::kNone, 1, Idiom::kNone},
      {"cvt.s64.s32 %d, %a", Pipe::kInteger, 1, Idiom::kExtend},
      {"cvt.rn.bf16x2.f32 %d, %a, %b", Pipe::kInteger, 1, Idiom::kNone},
      {"ex2.approx.f16x2 %d, %a", Pipe::kSpecial, 2, Idiom::kNone},
      {"shfl.sync.bfly.b32 %d, %a, 1, 31, -1", Pipe::kLoadStore, 1, Idiom::kNone},
  };
  for (const Case& expected : cases) {
    const Instruction instruction = FormBench(expected.form).instruction();
    EXPECT_EQ(instruction.cost.pipe, expected.pipe) << expected.form;
    EXPECT_EQ(instruction.cost.count, expected.count) << expected.form;
    EXPECT_EQ(instruction.idiom, expected.idiom) << expected.form;
  }
}

}  // namespace
}  // namespace systole::ptx::form_bench
