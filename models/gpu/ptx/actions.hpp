#pragma once

#include <cstdint>
#include <systole/ptx/types.hpp>
#include <variant>

// What an instruction asks of the SM. Each comment lists the inputs, and after an arrow the outputs. An address is a
// narrow or wide operand, to which the action's offset is added; a narrow sum wraps at 32 bits.
namespace systole::ptx {

/// Registers to registers, through Instruction::execute.
struct Compute {};

/// Takes its issue slot and does nothing: a hint, or a fence that this machine has no need of.
struct Nothing {};

// clang-format off
enum class Special : std::uint8_t {
  kThreadX, kThreadY, kThreadZ, kBlockSizeX, kBlockSizeY, kBlockSizeZ,
  kBlockX, kBlockY, kBlockZ, kGridSizeX, kGridSizeY, kGridSizeZ,
  kClusterX, kClusterY, kClusterZ, kClustersX, kClustersY, kClustersZ,
  kInClusterX, kInClusterY, kInClusterZ, kClusterSizeX, kClusterSizeY, kClusterSizeZ,
  kRank, kRanks, kExplicitCluster,
  kLane, kLanesEqual, kLanesBelow, kLanesUpTo, kLanesAbove, kLanesFrom,
  kWarp, kWarps, kSm, kSms, kGrid, kDynamicShared, kTotalShared,
  kClock, kClockHigh, kNanoseconds, kNanosecondsHigh,
};
// clang-format on

/// -> one output, of any width.
struct ReadSpecial {
  Special which;
};

struct Place {
  Space space = Space::kGeneric;
  std::int64_t offset = 0;
};

enum class Reduction : std::uint8_t { kNone, kAdd, kMin, kMax, kIncrement, kDecrement, kAnd, kOr, kXor };

/// What multimem.ld_reduce makes of the elements that several GPUs hold.
struct SwitchReduction {
  Reduction reduction = Reduction::kNone;
  Type type = Type::kB32;
  bool in_singles = false;  ///< .acc::f32: only the last sum is rounded.
};

/// Address -> one output for each element. A narrow output takes up to 4 bytes, and a wide one 8.
struct Load {
  Place place;
  std::uint8_t element_size = 4;
  bool sign_extends = false;  ///< A 1- or 2-byte element, to 32 bits. Otherwise zeros fill the lane.
  bool skips_l1 = false;      ///< .cg, .cv or L1::no_allocate.
  bool ordered = false;       ///< Volatile, relaxed or acquire: it skips L1, and keeps its place among accesses.
  SwitchReduction multimem{};
};

/// Address, one input for each element.
struct Store {
  Place place;
  std::uint8_t element_size = 4;
  bool ordered = false;  ///< A release is a Fence and then this.
  bool multimem = false;
};

/// The new value of an element in memory. `second` is only for a compare-and-swap, and is what it stores.
using Combine = std::uint64_t (*)(std::uint64_t old, std::uint64_t first, std::uint64_t second);

/// Address, one input for each element, and one more for a compare-and-swap -> the old elements, or none for `red`.
struct Atomic {
  Place place;
  std::uint8_t element_size = 4;
  std::uint8_t elements = 1;
  Combine combine = nullptr;
  Combine combine_in_shared = nullptr;  ///< If set, it serves a generic address that falls in shared memory.
  bool multimem = false;
};

/// Address. It never faults.
struct Prefetch {
  Place place;
};

/// ldmatrix: address -> one output for each 8x8 matrix of 16-bit elements.
struct LoadMatrix {
  Place place;
  bool transposed = false;
};

/// stmatrix: address, one input for each matrix.
struct StoreMatrix {
  Place place;
  bool transposed = false;
};

/// cp.async: shared address, global address, the bytes to read. Zeros make up the rest of `size`.
struct AsyncCopy {
  std::int64_t to_offset = 0;
  std::int64_t from_offset = 0;
  std::uint8_t size = 16;
  bool skips_l1 = false;
};

/// The three kinds of work that a warp commits in groups and waits for.
enum class Queue : std::uint8_t { kCopies, kBulkCopies, kProducts };

struct Commit {
  Queue queue;
};

struct WaitGroups {
  Queue queue;
  std::uint32_t pending = 0;  ///< How many of the newest groups may be unfinished.
  bool reads_only = false;    ///< A bulk copy counts as finished once its source has been read.
};

enum class Route : std::uint8_t { kGlobalToShared, kSharedToGlobal, kSharedToShared, kGlobalToL2 };

/// cp.async.bulk and cp.reduce.async.bulk: to, from, bytes, mbarrier, multicast mask. Those that do not apply are
/// constants. A copy to shared memory signals the mbarrier; one to global memory joins the bulk group.
struct BulkCopy {
  Route route;
  bool multicast = false;
  Combine combine = nullptr;  ///< For a reduction, with its element's size.
  std::uint8_t element_size = 0;
};

/// The same through a tensor map: shared address, the map's generic address, mbarrier, multicast mask, and then the
/// coordinates, innermost first.
struct TensorCopy {
  Route route;
  bool multicast = false;
  Reduction reduction = Reduction::kNone;
};

/// wgmma.mma_async, through Instruction::execute. Its outputs are ready once a wait has seen its group finish.
struct GroupProduct {};

/// The mbarrier's address and one operand, a constant where none applies. Every active lane acts.
struct Mbarrier {
  enum class Step : std::uint8_t {
    kInit,  ///< The count.
    kInvalidate,
    kArrive,           ///< The count -> optionally the state, wide.
    kArriveExpecting,  ///< The bytes -> likewise.
    kExpect,           ///< The bytes.
    kComplete,         ///< The bytes.
    kArriveAfterCopies,
    kTestState,   ///< A state -> a predicate.
    kTestParity,  ///< A parity -> a predicate.
  };

  /// A state holds the phase from this bit up, and below it the count that was pending before the arrival.
  static constexpr unsigned kPhaseShift = 32;

  Place place;
  Step step;
  bool drops = false;         ///< arrive_drop.
  bool suspends = false;      ///< try_wait.
  bool no_increment = false;  ///< cp.async.mbarrier.arrive.noinc.
};

/// bar and barrier: its number, its threads (0 for the whole block), a predicate if it reduces -> the result.
struct Barrier {
  enum class Kind : std::uint8_t { kSync, kArrive, kCount, kAll, kAny };
  Kind kind = Kind::kSync;
};

/// bar.warp.sync: the members.
struct WarpBarrier {};

struct ClusterBarrier {
  bool waits = false;  ///< Otherwise it arrives.
};

/// Waits until the warp's earlier stores can be seen throughout the GPU, or only the block.
struct Fence {
  bool beyond_block = true;
};

/// The lanes whose guard holds go to `target`.
struct Branch {
  std::uint32_t target = 0;  ///< A label until the code is laid out, then the index of an instruction.
  bool polls = false;        ///< It closes a loop that waits for another thread, so other lanes get a turn.
};

/// A number: each lane goes to that entry of Kernel::jump_tables[table]. This serves brx, returns and indirect calls.
struct Jump {
  std::uint32_t table = 0;
};

struct Exit {};
struct Trap {};

/// Nanoseconds.
struct Sleep {};

/// setmaxnreg.
struct SetRegisters {
  std::uint32_t count = 0;
  bool grows = false;
};

/// griddepcontrol.
struct GridDependency {
  bool waits = false;  ///< Otherwise it lets the next kernel start.
};

/// A call of vprintf: the generic addresses of the format and of the arguments -> how many were used.
struct Print {};

/// A call of __assertfail: the generic addresses of the condition's text and of the file's name, and the line.
struct FailAssertion {};

/// A loop's bound, and its step -> the bound, which a sampled run may lower by whole steps. See docs/sampling.md.
struct SampledBound {
  std::uint8_t level = 0;  ///< 0 for an inner loop, 1 for one around it.
};

/// An iteration of such a loop starts.
struct Lap {
  std::uint8_t level = 0;
};

using Action = std::variant<Compute, Nothing, ReadSpecial, Load, Store, Atomic, Prefetch, LoadMatrix, StoreMatrix,
                            AsyncCopy, Commit, WaitGroups, BulkCopy, TensorCopy, GroupProduct, Mbarrier, Barrier,
                            WarpBarrier, ClusterBarrier, Fence, Branch, Jump, Exit, Trap, Sleep, SetRegisters,
                            GridDependency, Print, FailAssertion, SampledBound, Lap>;

}  // namespace systole::ptx
