#pragma once

#include <string_view>
#include <systole/sm/perform.hpp>

// From a warp's addresses to the memories that hold them.
namespace systole::sm {

/// A run of addresses in one memory, whose bytes lie together on the host.
struct Target {
  enum class Kind : std::uint8_t { kShared, kLocal, kConstant, kGlobal, kOutside };

  Kind kind;
  Address from;  ///< As the instruction writes them.
  Address to;
  Address zero;  ///< The address that `bytes` stands for.
  std::byte* bytes = nullptr;
  Block* block = nullptr;  ///< Whose shared memory it is.
  Scratchpad* scratchpad = nullptr;
  DeviceMemory::Buffer* buffer = nullptr;
  std::size_t lane_stride = 0;
  DeviceMemory* memory = nullptr;  ///< That holds the buffer.
  Address window = 0;              ///< What the instruction adds to that memory's own addresses.
  std::optional<unsigned> peer{};  ///< Its rank, if it is another GPU's.

  std::size_t offset(Address address, unsigned lane) const { return address - zero + lane * lane_stride; }
  std::byte* at(Address address, unsigned lane) const { return bytes + offset(address, lane); }

  /// These two are for timing-only runs. A buffer that takes one unknown value has no values from then on.
  Origin unknown(Address address, unsigned lane, std::size_t size) const {
    if (scratchpad != nullptr) {
      return scratchpad->unknown(offset(address, lane), size);
    }
    return kind == Kind::kOutside ? kSomeBuffer : (buffer != nullptr ? buffer->unknown : 0);
  }
  void mark(Address address, unsigned lane, std::size_t size, Origin origin) const {
    if (scratchpad != nullptr) {
      scratchpad->mark(offset(address, lane), size, origin);
    } else if (buffer != nullptr && buffer->unknown == 0) {
      buffer->unknown = origin;
    }
  }
};

/// The target that holds `size` bytes of a lane's, or else a Fault. In a run of more than 16 bytes, those of global
/// memory may pass the target's end, but not their buffer's.
Target locate(const Issue& issue, ptx::Space space, Address address, std::uint64_t size, Direction direction,
              unsigned lane);

/// The same, for an instruction that works only on shared memory.
Target locate_shared(const Issue& issue, ptx::Space space, Address address, std::uint64_t size, unsigned lane);

void require_aligned(Address address, unsigned alignment, unsigned lane, std::string_view what = "address");

/// The addresses of some lanes, which must be known and aligned.
Access addresses_of(const Issue& issue, const ptx::Operand& base, std::int64_t offset, unsigned size, LaneMask lanes);

/// Calls visit(target, access) for each target on the chip, with the access cut down to its lanes. Returns the other
/// lanes, which must go through the socket.
template <class Visit>
LaneMask for_each_target(const Issue& issue, ptx::Space space, Access& access, Direction direction, Visit&& visit) {
  const LaneMask all = access.lanes;
  LaneMask outside = 0;
  for (LaneMask rest = all; rest != 0; rest &= ~access.lanes) {
    const unsigned first = first_lane(rest);
    const Target target = locate(issue, space, access.address[first], access.size, direction, first);
    const Address span = target.to - target.from - access.size;
    LaneMask inside = 0;
    for (unsigned lane = 0; lane < ptx::kLanes; ++lane) {
      inside |= LaneMask{access.address[lane] - target.from <= span} << lane;
    }
    access.lanes = rest & inside;
    if (target.kind == Target::Kind::kOutside) {
      outside |= access.lanes;
    } else {
      visit(target, static_cast<const Access&>(access));
    }
  }
  access.lanes = all;
  return outside;
}

/// When an access to shared memory has its answer.
Tick time_shared(const Issue& issue, const Target& target, const Access& access, BankUse use);

/// The lines of global or local memory that an access touches, which it counts.
Coalesced coalesce(const Issue& issue, const Target& target, const Access& access, Direction direction);

/// Reads one thread's memory at a generic address, taking no time. `what` is refused if it depends on an unknown byte.
void read_now(const Issue& issue, unsigned lane, Address address, std::span<std::byte> into, std::string_view what);

/// An access through the socket, starting after this instruction has passed the load-store unit.
OutsideAccess outside_access(const Issue& issue, OutsideAccess::Kind kind);

/// Keeps the instruction's outputs unready until the function returned is called.
std::function<void(Tick)> promise_outputs(Issue& issue);

/// The low bytes of a value, and the reverse.
inline std::uint64_t load_bits(const std::byte* bytes, std::size_t size) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, bytes, size);
  return bits;
}
inline void store_bits(std::byte* bytes, std::size_t size, std::uint64_t bits) { std::memcpy(bytes, &bits, size); }

}  // namespace systole::sm
