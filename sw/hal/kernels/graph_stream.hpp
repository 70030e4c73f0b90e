#pragma once

#include <systole/hal/queue_registers.hpp>

/// A compiled graph, as the firmware `graph` reads it: for each core, a stream of records in device memory, in pages.
///
/// Each unit counts its finished commands on a semaphore of its own. Goals count from the start of a straight run of
/// records, so that a loop's records serve every pass.
namespace systole::hal::graph {

enum class Kind : uint8_t {
  kCommand,   ///< Writes the pokes and the goals to a unit, and submits.
  kRepeated,  ///< The same, with a Repeats and its terms after the goals.
  kWait,      ///< The scalar core waits for the goals.
  kRebase,    ///< Likewise; later goals of those semaphores then count from there.
  kJump,      ///< After the pokes comes a Jump.
  kNextPage,
  kStartCollective,   ///< After the pokes, starts the one whose CollectiveArguments are at `address`.
  kFinishCollective,  ///< Before the pokes.
  kEnd,
};

/// `pokes` Pokes follow it, then `goals` SemaphoreCounts.
struct Record {
  Kind kind = Kind::kEnd;
  uint8_t pokes = 0;
  uint16_t goals = 0;
  uint32_t address = 0;  ///< Of a command's unit.
};

/// A write to a register. Registers keep their values, so a command has pokes only for what differs from the last.
struct Poke {
  uint32_t address;
  uint32_t low;
  uint32_t high;
};

/// The command is submitted `count` times. Only the first waits, and only the last signals.
struct Repeats {
  uint32_t count = 1;
  uint32_t terms = 0;
  uint64_t site = 0;
  uint64_t signal = 0;
};

/// Part of an address, for repeat i: base + i · step + the i32 at (cell + i · cell_step) · scale.
struct Term {
  uint64_t base = 0;
  int64_t step = 0;
  Address cell = 0;  ///< 0 for none.
  int64_t scale = 0;
  uint32_t target = 0;  ///< The register that gets the sum. With 0, the next term adds to it.
  uint16_t cell_step = 0;
  uint16_t skips = 0;  ///< A negative i32 leaves the repeat out.
};

struct Jump {
  Address unless = 0;   ///< A bool in VMEM, or 0.
  uint64_t target = 0;  ///< Bytes into the stream.
};

/// Pages that the data memory holds at once.
inline constexpr uint64_t kHeldPages = 4;

/// Two of the scalar core's `arguments`, which records write so that a host can tell where the firmware is.
inline constexpr uint64_t kCellArgument = 62;        ///< The step for which it last read a value.
inline constexpr uint64_t kCollectiveArgument = 63;  ///< The step of the collective under way, plus 1; or 0.

/// A command's site names its step. One command of each pass through a step `opens` it.
inline constexpr uint32_t kStepFile = 0xffff'fffe;
constexpr Site site_of(uint32_t step, bool opens) { return {kStepFile + (opens ? 1U : 0U), step + 1}; }
constexpr bool is_step(Site site) { return site.file >= kStepFile; }
constexpr bool opens_step(Site site) { return site.file > kStepFile; }

inline constexpr unsigned kMostSemaphores = 96;

struct Arguments {
  Address stream = 0;
  uint64_t pages = 0;  ///< With none, the core has nothing to do.
  uint64_t page_bytes = 0;
  Address held_pages = 0;  ///< In the data memory.
  Address rank_cell = 0;   ///< In VMEM. The firmware puts the chip's rank there.
  uint32_t page_engine = 0;
  uint32_t page_semaphore = 0;  ///< Those of the units come before it, and those of collectives after.
  uint32_t collective_slot = 0;
  uint32_t has_collectives = 0;
};

}  // namespace systole::hal::graph
