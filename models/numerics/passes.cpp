#include <array>
#include <systole/numerics/passes.hpp>

namespace systole {

TermPair terms_of(DataType type, unsigned pass) {
  using enum Term;
  // Smallest first: beside being more accurate, high + middle alone can overflow where the whole does not. f16 has no
  // low term and takes the last four.
  static constexpr std::array<TermPair, 6> kPairs{{{kLow, kFiniteHigh},
                                                   {kFiniteHigh, kLow},
                                                   {kMiddle, kMiddle},
                                                   {kMiddle, kFiniteHigh},
                                                   {kFiniteHigh, kMiddle},
                                                   {kHigh, kHigh}}};
  const unsigned passes = passes_of(type);
  return passes == 1 ? TermPair{kWhole, kWhole} : kPairs.at(kPairs.size() - passes + pass);
}

}  // namespace systole
