#include <optional>
#include <systole/config/quantity.hpp>

#include "../../sw/cli/sweep_values.hpp"
#include "targets.hpp"

namespace systole::fuzz {

namespace {

template <class Q>
void expect_round_trip(std::string_view input) {
  std::optional<Q> value;
  allow_refusal([&] { value = parse_quantity<Q>(input); });
  bool same = !value;
  allow_refusal([&] { same = same || parse_quantity<Q>(to_text(*value)) == *value; });
  expect(same);
}

}  // namespace

void fuzz_quantity(std::string_view input) {
  expect_round_trip<Bytes>(input);
  expect_round_trip<Frequency>(input);
  expect_round_trip<Bandwidth>(input);
  expect_round_trip<Picoseconds>(input);
  expect_round_trip<Cycles>(input);
  allow_refusal([&] { parse_count(input); });
  allow_refusal([&] { expect(parse_ratio(input) >= 0); });
  expect(!cli::sweep_values(input, true).empty());
}

}  // namespace systole::fuzz
