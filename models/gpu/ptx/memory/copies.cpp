#include <algorithm>
#include <array>
#include <limits>
#include <systole/ptx/memory/combine.hpp>
#include <systole/ptx/memory/each_lane.hpp>
#include <systole/ptx/memory/families.hpp>
#include <systole/ptx/memory/qualifiers.hpp>

namespace systole::ptx::memory {
namespace {

void size_unless_ignored(const Instruction& instruction, const Lanes& lanes) {
  const LaneMask ignored = *lanes.at<LaneMask>(instruction.inputs[0]);
  const auto* size = lanes.at<std::uint32_t>(instruction.inputs[1]);
  set_each_lane<std::uint32_t>(instruction, lanes,
                               [&](unsigned lane) { return ((ignored >> lane) & 1U) != 0 ? 0 : size[lane]; });
}

/// The bytes that cp.async reads, from its fourth operand.
Operand bytes_to_read(Decoder& decoder, const Operand& size) {
  if (!decoder.is_predicate(3)) {
    return decoder.input(3, Type::kU32);
  }
  // Machine code has the predicate in the copy itself.
  const Operand bytes = decoder.temporary(Width::kNarrow);
  decoder.emit({.execute = size_unless_ignored,
                .outputs = {bytes},
                .inputs = {decoder.input(3, Type::kPred), size},
                .cost = kNoCost});
  return bytes;
}

void decode_cp_async(Decoder& decoder) {
  decoder.needs(80);
  const auto cache_operator = decoder.take_one_of({"ca", "cg"});
  if (!cache_operator || !take_own_shared(decoder) || !decoder.take("global")) {
    decoder.refuse("it needs .ca or .cg, and then .shared.global");
  }
  const bool skips_l1 = *cache_operator == 1;
  take_prefetch_size(decoder);
  const std::size_t operands = decoder.operands() - (take_cache_policy(decoder) ? 1 : 0);
  const auto to = decoder.address(0, Space::kShared);
  const auto from = decoder.address(1, Space::kGlobal);
  const std::int64_t size = decoder.immediate(2);
  if (size != 16 && (skips_l1 || (size != 4 && size != 8))) {
    decoder.refuse("it copies 16 bytes, or with .ca also 4 or 8");
  }
  const Operand whole = decoder.constant(Width::kNarrow, static_cast<std::uint64_t>(size));
  const Operand bytes = operands > 3 ? bytes_to_read(decoder, whole) : whole;
  decoder.emit({.action = AsyncCopy{to.offset, from.offset, static_cast<std::uint8_t>(size), skips_l1},
                .inputs = {to.base, from.base, bytes},
                .cost = kAccessCost});
}

template <Queue kQueue>
void decode_commit_group(Decoder& decoder) {
  decoder.needs(kQueue == Queue::kCopies ? 80 : 90);
  decoder.emit({.action = Commit{kQueue}, .cost = kControlCost});
}

template <Queue kQueue>
void decode_wait_group(Decoder& decoder) {
  decoder.needs(kQueue == Queue::kCopies ? 80 : 90);
  const std::int64_t pending = decoder.immediate(0);
  if (pending < 0) {
    decoder.refuse("the number of groups cannot be negative");
  }
  constexpr std::int64_t kMost = std::numeric_limits<std::int32_t>::max();
  const WaitGroups wait{.queue = kQueue,
                        .pending = static_cast<std::uint32_t>(std::min(pending, kMost)),
                        .reads_only = kQueue == Queue::kBulkCopies && decoder.take("read")};
  decoder.emit({.action = wait, .cost = kControlCost});
}

void decode_wait_all(Decoder& decoder) {
  decode_commit_group<Queue::kCopies>(decoder);
  decoder.emit({.action = WaitGroups{.queue = Queue::kCopies}, .cost = kControlCost});
}

/// Takes the two spaces, the way of completing that goes with them, and any multicast or cache policy.
BulkCopy take_bulk_route(Decoder& decoder) {
  enum End : std::uint8_t { kGlobal, kCluster, kBlock, kMissing };
  const auto take_end = [&] {
    const auto index = decoder.take_one_of({"global", "shared::cluster", "shared::cta", "shared"});
    return index ? static_cast<End>(std::min<std::size_t>(*index, kBlock)) : kMissing;
  };
  decoder.needs(90);
  if (decoder.take("cp_mask")) {
    refuse_as_later(decoder, ".cp_mask");
  }
  const End to = take_end();
  const End from = take_end();
  BulkCopy copy{.route = Route::kGlobalToShared};
  if (to == kGlobal && from == kBlock) {
    copy.route = Route::kSharedToGlobal;
  } else if (to == kCluster && from == kBlock) {
    copy.route = Route::kSharedToShared;
  } else if (to != kGlobal && from == kGlobal) {
    copy.multicast = to == kCluster && decoder.take("multicast::cluster");
  } else {
    decoder.refuse("it copies from .global to shared memory, or from .shared::cta to .global or .shared::cluster");
  }
  require(decoder, to == kGlobal ? "bulk_group" : "mbarrier::complete_tx::bytes");
  if (copy.route != Route::kSharedToShared) {
    take_cache_policy(decoder);
  }
  return copy;
}

void emit_bulk_copy(Decoder& decoder, const BulkCopy& copy) {
  const bool to_global = copy.route == Route::kSharedToGlobal;
  const Operand none = decoder.constant(Width::kNarrow, 0);
  decoder.emit(
      {.action = copy,
       .inputs = {decoder.whole_address(0, to_global ? Space::kGlobal : Space::kShared),
                  decoder.whole_address(1, copy.route == Route::kGlobalToShared ? Space::kGlobal : Space::kShared),
                  decoder.input(2, Type::kU32), to_global ? none : decoder.whole_address(3, Space::kShared),
                  copy.multicast ? decoder.input(4, Type::kB16) : none},
       .cost = kAccessCost});
}

void decode_bulk_copy(Decoder& decoder) { emit_bulk_copy(decoder, take_bulk_route(decoder)); }

void decode_bulk_reduction(Decoder& decoder) {
  BulkCopy copy = take_bulk_route(decoder);
  if (copy.route == Route::kGlobalToShared) {
    decoder.refuse("a reduction reads from .shared::cta");
  }
  const Reduction reduction = take_reduction(decoder);
  const Type type = take_reduced_type(decoder, reduction);
  if (copy.route == Route::kSharedToShared) {
    check_remote_reduction(decoder, reduction, type);
  }
  if (type == Type::kF16x2 || type == Type::kBf16x2) {
    decoder.refuse("it takes .f16 or .bf16, not pairs of them");
  }
  copy.combine = combine_for(reduction, type);
  copy.element_size = element_size_of(type);
  emit_bulk_copy(decoder, copy);
}

void decode_bulk_prefetch(Decoder& decoder) {
  decoder.needs(90);
  require(decoder, "L2");
  require(decoder, "global");
  take_cache_policy(decoder);
  const Operand none = decoder.constant(Width::kNarrow, 0);
  decoder.emit({.action = BulkCopy{.route = Route::kGlobalToL2},
                .inputs = {none, decoder.whole_address(0, Space::kGlobal), decoder.input(1, Type::kU32), none, none},
                .cost = kAccessCost});
}

}  // namespace

std::span<const Opcode> copy_opcodes() {
  static constexpr auto kOpcodes = std::to_array<Opcode>({
      {"cp.async", decode_cp_async},
      {"cp.async.commit_group", decode_commit_group<Queue::kCopies>},
      {"cp.async.wait_group", decode_wait_group<Queue::kCopies>},
      {"cp.async.wait_all", decode_wait_all},
      {"cp.async.bulk", decode_bulk_copy},
      {"cp.async.bulk.prefetch", decode_bulk_prefetch},
      {"cp.async.bulk.commit_group", decode_commit_group<Queue::kBulkCopies>},
      {"cp.async.bulk.wait_group", decode_wait_group<Queue::kBulkCopies>},
      {"cp.reduce.async.bulk", decode_bulk_reduction},
  });
  return kOpcodes;
}

}  // namespace systole::ptx::memory
