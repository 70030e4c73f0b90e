#pragma once

#include <systole/ptx/arithmetic/lane_functions.hpp>
#include <systole/ptx/arithmetic/vector_forms.hpp>
#include <type_traits>
#include <utility>

// Loops over a warp's lanes, for the compiler to vectorise: once for any host, and once for x86 with AVX2.

#if defined(__x86_64__)
#define SYSTOLE_AVX2 gnu::target("avx2,fma")
#else
#define SYSTOLE_AVX2
#endif

#if defined(__clang__)
#define SYSTOLE_INDEPENDENT_LANES _Pragma("clang loop vectorize(assume_safety)")
#else
#define SYSTOLE_INDEPENDENT_LANES _Pragma("GCC ivdep")
#endif

namespace systole::ptx::arithmetic {

template <class T>
using Word = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;

/// One input, as a lane function's parameter of type T takes it. A bool is a predicate.
template <class T>
class Column {
 public:
  Column(const Instruction& instruction, const Lanes& lanes, std::size_t input)
      : words_(lanes.at<Word<T>>(instruction.inputs[input])) {}

  [[gnu::always_inline]] T operator[](unsigned lane) const {
    if constexpr (std::is_floating_point_v<T>) {
      return std::bit_cast<T>(words_[lane]);
    } else {
      return static_cast<T>(words_[lane]);
    }
  }

 private:
  const Word<T>* words_;
};

template <>
class Column<bool> {
 public:
  Column(const Instruction& instruction, const Lanes& lanes, std::size_t input)
      : mask_(*lanes.at<LaneMask>(instruction.inputs[input])) {}

  [[gnu::always_inline]] bool operator[](unsigned lane) const { return (mask_ & kLaneBits[lane]) != 0; }

 private:
  LaneMask mask_;
};

/// A last parameter that is no input, but the mode's variant.
struct Variant {
  std::uint32_t value;
};

template <>
class Column<Variant> {
 public:
  Column(const Instruction& instruction, const Lanes& /*lanes*/, std::size_t /*input*/)
      : variant_{mode_of(instruction).variant} {}

  [[gnu::always_inline]] Variant operator[](unsigned /*lane*/) const { return variant_; }

 private:
  Variant variant_;
};

template <class T>
[[gnu::always_inline]] inline Word<T> word_of(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<Word<T>>(value);
  } else {
    return static_cast<Word<T>>(value);
  }
}

template <auto kFunction, class Result, class... Columns>
[[gnu::always_inline]] inline void fill_output(const Instruction& instruction, const Lanes& lanes, Columns... columns) {
  if constexpr (std::is_same_v<Result, bool>) {
    LaneMask mask = 0;
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      mask |= kLaneBits[lane] & all_if(kFunction(columns[lane]...));
    }
    write_predicate(lanes, instruction.outputs[0], mask);
  } else {
    auto* output = lanes.at<Word<Result>>(instruction.outputs[0]);
    alignas(64) std::array<Word<Result>, kLanes> spare;
    const LaneMask active = lanes.active;
    auto* results = active == kAllLanes ? output : spare.data();
    SYSTOLE_INDEPENDENT_LANES
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      results[lane] = word_of(kFunction(columns[lane]...));
    }
    if (active != kAllLanes) {
      copy_active(active, spare.data(), output);
    }
  }
}

template <auto kFunction, class Result, class... Inputs, std::size_t... kIndices>
[[gnu::always_inline]] inline void loop_over(const Instruction& instruction, const Lanes& lanes,
                                             Result (* /*function*/)(Inputs...),
                                             std::index_sequence<kIndices...> /*indices*/) {
  fill_output<kFunction, Result>(instruction, lanes, Column<Inputs>(instruction, lanes, kIndices)...);
}

template <class Result, class... Inputs>
constexpr auto input_indices(Result (* /*function*/)(Inputs...)) {
  return std::index_sequence_for<Inputs...>{};
}

template <auto kFunction>
[[gnu::flatten]] void portable_loop(const Instruction& instruction, const Lanes& lanes) {
  loop_over<kFunction>(instruction, lanes, kFunction, input_indices(kFunction));
}

template <auto kFunction>
[[gnu::flatten, SYSTOLE_AVX2]] void avx2_loop(const Instruction& instruction, const Lanes& lanes) {
  loop_over<kFunction>(instruction, lanes, kFunction, input_indices(kFunction));
}

/// The function takes one lane's inputs and gives its output. It runs on idle lanes too, so no input may upset it.
template <auto kFunction>
constexpr VectorForm form(std::string_view spellings) {
  return {spellings, portable_loop<kFunction>, avx2_loop<kFunction>};
}

/// setp, whose variant is the relation.
template <class T>
bool in_relation(T a, T b, Variant relation) {
  const std::uint32_t outcome = (all_if(a < b) & kLess) | (all_if(a == b) & kEqual) | (all_if(a > b) & kGreater);
  return (pick(outcome == 0, std::uint32_t{kUnordered}, outcome) & relation.value) != 0;
}

}  // namespace systole::ptx::arithmetic
