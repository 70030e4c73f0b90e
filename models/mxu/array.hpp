#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <systole/common/units.hpp>
#include <systole/numerics/data_type.hpp>

namespace systole {

/// What stays in the PEs: the weights (b), the outputs (c) or the inputs (a).
enum class Dataflow : std::uint8_t { kWeightStationary, kOutputStationary, kInputStationary };

/// `kPe` clocks every PE's registers; `kTile` works a fold at a time. Bits and cycles are the same.
enum class Fidelity : std::uint8_t { kTile, kPe };

struct ArrayConfig {
  unsigned rows = 128;
  unsigned cols = 128;
  Dataflow dataflow = Dataflow::kWeightStationary;
  unsigned buffers = 2;    ///< With 2, a shadow register in each PE hides the load or the drain.
  unsigned load_rate = 1;  ///< Rows loaded, or drained, in a cycle.
  Fidelity fidelity = Fidelity::kTile;
};

/// One filling of the array: sums[m, n] += a[m, k] * b[k, n].
///
/// | dataflow | down the rows | along the columns | streamed |
/// | ws       | k             | n                 | m        |
/// | is       | k             | m                 | n        |
/// | os       | m             | n                 | k        |
///
/// The two held sizes are at most the array's; the rest of the array is padding.
struct Fold {
  std::size_t m = 0;
  std::size_t n = 0;
  std::size_t k = 0;
  DataType type = DataType::kBf16;  ///< Of a and b.
  unsigned pass = 0;                ///< Which pair of bf16 terms this fold multiplies, for types that take several.
  unsigned rate = 1;                ///< Steps streamed in a cycle.
  bool b_transposed = false;        ///< b is stored as [n, k].

  // Dense and row-major; all empty in a timing-only run. They stay valid until the fold retires.
  std::span<const std::byte> a{};
  std::span<const std::byte> b{};
  std::span<std::byte> sums{};  ///< f32, or i32 for integer operands.

  bool awaited = true;  ///< If not, next_change may pass over its end while a later fold is inside.
};

/// What a PE held at the end of a clock, in lane 0. A register that holds nothing reads 0.
struct PeRegisters {
  double weight = 0;      ///< The held operand; in os, the element of b on its way down.
  double activation = 0;  ///< The operand on its way to the right.
  double partial_sum = 0;
  double shadow = 0;  ///< With two buffers: the next weight; in os, the finished sum that waits to be drained.

  bool operator==(const PeRegisters&) const = default;
};

/// A window on the PEs, for waveforms.
class PeView {
 public:
  virtual ~PeView() = default;

  /// After the latest clock, which is the cycle before the one last given to run_to.
  virtual PeRegisters pe(unsigned row, unsigned col) const = 0;
};

/// The grid of PEs, without its sequencer. Folds enter and retire in order, and several may be inside at once.
/// Time moves only through run_to, and everything else speaks of the cycle last given to it (at first, 0).
class Array {
 public:
  virtual ~Array() = default;

  /// Works through every cycle before `now`.
  virtual void run_to(Cycles now) = 0;

  /// Whether the fold could enter in this cycle. Only its sizes, type and rate are looked at.
  virtual bool accepts(const Fold& fold) const = 0;

  /// The fold enters in this cycle. Throws InputError if it is malformed, or one that `accepts` refuses.
  virtual void start(const Fold& fold) = 0;

  /// Takes out the oldest fold if it has finished, with all its sums added.
  virtual bool retire() = 0;

  /// No earlier than the cycle returned can a fold finish or `waiting` (if not null) become acceptable. It is later
  /// than this one, and Cycles::max() if nothing is under way.
  virtual Cycles next_change(const Fold* waiting) const = 0;

  /// Null unless the fidelity is `kPe`. It lives as long as the array.
  virtual const PeView* pe_view() const { return nullptr; }
};

inline constexpr unsigned kMaxArraySide = 4096;
inline constexpr unsigned kMaxFoldRate = 64;

/// Both throw InputError for a config that no array can have.
void check_array(const ArrayConfig& config);
std::unique_ptr<Array> make_array(const ArrayConfig& config);

}  // namespace systole
