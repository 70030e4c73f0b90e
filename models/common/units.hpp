#pragma once

#include <compare>
#include <cstdint>
#include <limits>

namespace systole {

using Address = std::uint64_t;
__extension__ using Uint128 = unsigned __int128;

/// A whole, non-negative number of one unit. Different units do not mix.
template <class Tag>
class Quantity {
 public:
  constexpr Quantity() = default;
  constexpr explicit Quantity(std::uint64_t count) : count_(count) {}
  static constexpr Quantity max() { return Quantity{std::numeric_limits<std::uint64_t>::max()}; }

  constexpr std::uint64_t count() const { return count_; }
  constexpr double real() const { return static_cast<double>(count_); }

  constexpr auto operator<=>(const Quantity&) const = default;
  constexpr Quantity& operator+=(Quantity other) { return *this = *this + other; }
  constexpr Quantity& operator-=(Quantity other) { return *this = *this - other; }
  friend constexpr Quantity operator+(Quantity a, Quantity b) { return Quantity{a.count_ + b.count_}; }
  friend constexpr Quantity operator-(Quantity a, Quantity b) { return Quantity{a.count_ - b.count_}; }
  friend constexpr Quantity operator*(Quantity a, std::uint64_t times) { return Quantity{a.count_ * times}; }
  friend constexpr Quantity operator/(Quantity a, std::uint64_t parts) { return Quantity{a.count_ / parts}; }

 private:
  std::uint64_t count_ = 0;
};

using Cycles = Quantity<struct CyclesTag>;
using Bytes = Quantity<struct BytesTag>;
using Picoseconds = Quantity<struct PicosecondsTag>;
using Frequency = Quantity<struct FrequencyTag>;  ///< Hertz.
using Bandwidth = Quantity<struct BandwidthTag>;  ///< Bytes a second.

enum class Direction : std::uint8_t { kRead, kWrite };

inline constexpr std::uint64_t kPicosecondsPerSecond = 1'000'000'000'000;

constexpr std::uint64_t ceil_div(std::uint64_t a, std::uint64_t b) { return a / b + (a % b != 0 ? 1 : 0); }
constexpr std::uint64_t round_up(std::uint64_t a, std::uint64_t multiple) { return ceil_div(a, multiple) * multiple; }

/// value * times / over, rounded down, without overflow in between.
constexpr std::uint64_t scale_down(std::uint64_t value, std::uint64_t times, std::uint64_t over) {
  return static_cast<std::uint64_t>(Uint128{value} * times / over);
}

/// The same, rounded up.
constexpr std::uint64_t scale_up(std::uint64_t value, std::uint64_t times, std::uint64_t over) {
  return static_cast<std::uint64_t>((Uint128{value} * times + over - 1) / over);
}

/// When a cycle starts. Totals are converted, never periods, so rounding does not drift.
constexpr Picoseconds time_of(Cycles cycle, Frequency clock) {
  return Picoseconds{scale_down(cycle.count(), kPicosecondsPerSecond, clock.count())};
}

/// The first cycle that starts at or after a time: the inverse of time_of.
constexpr Cycles cycle_at(Picoseconds time, Frequency clock) {
  return Cycles{scale_up(time.count(), clock.count(), kPicosecondsPerSecond)};
}

inline namespace literals {
constexpr Cycles operator""_cycles(unsigned long long n) { return Cycles{n}; }
constexpr Bytes operator""_B(unsigned long long n) { return Bytes{n}; }
constexpr Bytes operator""_KiB(unsigned long long n) { return Bytes{n << 10U}; }
constexpr Bytes operator""_MiB(unsigned long long n) { return Bytes{n << 20U}; }
constexpr Bytes operator""_GiB(unsigned long long n) { return Bytes{n << 30U}; }
constexpr Picoseconds operator""_ps(unsigned long long n) { return Picoseconds{n}; }
constexpr Picoseconds operator""_ns(unsigned long long n) { return Picoseconds{n * 1'000}; }
constexpr Picoseconds operator""_us(unsigned long long n) { return Picoseconds{n * 1'000'000}; }
constexpr Frequency operator""_MHz(unsigned long long n) { return Frequency{n * 1'000'000}; }
constexpr Frequency operator""_GHz(unsigned long long n) { return Frequency{n * 1'000'000'000}; }
constexpr Bandwidth operator""_GBps(unsigned long long n) { return Bandwidth{n * 1'000'000'000}; }
}  // namespace literals

}  // namespace systole
