#pragma once

#include <span>
#include <systole/compiler/tpu/program_store.hpp>
#include <systole/compiler/tpu/schedule.hpp>
#include <systole/compiler/tpu/tile_ring.hpp>
#include <systole/hal/dma_registers.hpp>
#include <systole/host/estimates.hpp>
#include <utility>

namespace systole::compiler::tpu {

/// The first bytes of VMEM: the chip's rank, and a word that commands with nothing to do may write.
inline constexpr Address kRankCell = hal::map::kVmem;
inline constexpr Address kSpareCell = kRankCell + 8;
inline constexpr std::uint64_t kCellBytes = 64;

Touch reading(const Place& place, const Shape& shape);
Touch writing(const Place& place, const Shape& shape);

/// Gives a core's units commands, whose results are as if they ran in the order of the calls.
class Emitter {
 public:
  /// The part of each core's VMEM that is for tiles.
  struct Tiles {
    Address base = 0;
    std::uint64_t size = 0;
    std::uint64_t room = 0;  ///< What a step should size its tiles for.
  };

  Emitter(const TpuConfig& tpu, unsigned cores, Schedule& schedule, ProgramStore& programs, const Tiles& tiles);

  const TensorCoreConfig& core() const { return tpu_.core; }
  const Estimates& estimates() const { return estimates_; }
  ProgramStore& programs() { return programs_; }
  std::uint64_t room() const { return room_; }

  /// For the commands that follow. See hal::vpu::kSteers.
  void begin(std::uint32_t step, unsigned core, bool steers);
  bool exchange_steering(bool steers) { return std::exchange(steers_, steers); }

  /// See Home::writer.
  std::uint32_t new_writer() { return ++writers_; }

  /// Dense. Throws NoRoom.
  Place tile(DataType type, const Shape& shape);

  /// By DMA.
  void copy(const Place& from, const Place& to, const Shape& shape);

  /// The same, but each index of the first axis takes the next cell as its shift. With `skips`, a negative one leaves
  /// the index out.
  void copy_each(const Place& from, const Place& to, const Shape& shape, bool skips);

  /// c = a · b + addend. An addend must have been written by the same MXU.
  void multiply(unsigned mxu, const Block& a, const Block& b, bool transposed, const Block& c, const Block* addend);

  /// The first of so many MXUs in a row, which take turns with the others.
  unsigned next_mxus(std::uint64_t count);

  /// A transposed operand is given as it is stored.
  void vector(const VectorProgram& program, std::uint64_t rows, std::span<const Block> operands,
              std::span<const std::uint32_t> parameters = {});

 private:
  struct Transfer;

  void transfer(Transfer work, Shape shape, std::span<const Touch> touches);
  void submit(const Transfer& work, const hal::DmaCommand& command, std::span<const Touch> touches);
  std::uint32_t lane_for(const Place& from, const Place& to) const;
  double copy_cycles(const hal::DmaCommand& command) const;

  const TpuConfig& tpu_;
  Estimates estimates_;
  Schedule& schedule_;
  ProgramStore& programs_;
  std::vector<TileRing> rings_;
  std::uint64_t room_;
  hal::Site site_{};
  unsigned core_ = 0;
  bool steers_ = false;
  std::uint32_t writers_ = 0;
  std::uint64_t mxu_turns_ = 0;
};

}  // namespace systole::compiler::tpu
