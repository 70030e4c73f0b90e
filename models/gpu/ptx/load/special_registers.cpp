#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <systole/ptx/load/driver_variables.hpp>
#include <systole/ptx/load/glue.hpp>
#include <systole/ptx/load/special_registers.hpp>

namespace systole::ptx::load {
namespace {

struct SpecialRow {
  std::string_view name;
  Special first;
  Type type = Type::kU32;
  bool has_axes = false;
  Architecture least = 0;
};

constexpr auto kSpecialRegisters = std::to_array<SpecialRow>({
    {"%tid", Special::kThreadX, Type::kU32, true},
    {"%ntid", Special::kBlockSizeX, Type::kU32, true},
    {"%ctaid", Special::kBlockX, Type::kU32, true},
    {"%nctaid", Special::kGridSizeX, Type::kU32, true},
    {"%clusterid", Special::kClusterX, Type::kU32, true, 90},
    {"%nclusterid", Special::kClustersX, Type::kU32, true, 90},
    {"%cluster_ctaid", Special::kInClusterX, Type::kU32, true, 90},
    {"%cluster_nctaid", Special::kClusterSizeX, Type::kU32, true, 90},
    {"%cluster_ctarank", Special::kRank, Type::kU32, false, 90},
    {"%cluster_nctarank", Special::kRanks, Type::kU32, false, 90},
    {"%is_explicit_cluster", Special::kExplicitCluster, Type::kPred, false, 90},
    {"%laneid", Special::kLane},
    {"%lanemask_eq", Special::kLanesEqual},
    {"%lanemask_lt", Special::kLanesBelow},
    {"%lanemask_le", Special::kLanesUpTo},
    {"%lanemask_gt", Special::kLanesAbove},
    {"%lanemask_ge", Special::kLanesFrom},
    {"%warpid", Special::kWarp},
    {"%nwarpid", Special::kWarps},
    {"%smid", Special::kSm},
    {"%nsmid", Special::kSms},
    {"%gridid", Special::kGrid, Type::kU64},
    {"%dynamic_smem_size", Special::kDynamicShared},
    {"%total_smem_size", Special::kTotalShared},
    {"%clock", Special::kClock},
    {"%clock_hi", Special::kClockHigh},
    {"%clock64", Special::kClock, Type::kU64},
    {"%globaltimer", Special::kNanoseconds, Type::kU64},
    {"%globaltimer_lo", Special::kNanoseconds},
    {"%globaltimer_hi", Special::kNanosecondsHigh},
});

bool is_numbered(std::string_view name, std::string_view prefix, unsigned count, std::string_view suffix = "") {
  for (unsigned number = 0; number < count && name.starts_with(prefix); ++number) {
    if (name == fmt::format("{}{}{}", prefix, number, suffix)) {
      return true;
    }
  }
  return false;
}

/// Those that never change on this machine.
std::optional<std::uint64_t> fixed_value(std::string_view name) {
  if (name == "%reserved_smem_offset_end" || name == "%reserved_smem_offset_cap") {
    return kSharedStart;
  }
  if (name == "%reserved_smem_offset_begin" || name == "%current_graph_exec" || is_numbered(name, "%envreg", 32) ||
      is_numbered(name, "%pm", 8) || is_numbered(name, "%pm", 8, "_64") ||
      is_numbered(name, "%reserved_smem_offset_", 2)) {
    return 0;
  }
  return std::nullopt;
}

Pipe pipe_of(Special which) {
  const auto is_within = [which](Special first, Special last) { return which >= first && which <= last; };
  // Machine code reads a launch's sizes from the constant bank, as operands.
  if (is_within(Special::kBlockSizeX, Special::kBlockSizeZ) || is_within(Special::kGridSizeX, Special::kGridSizeZ) ||
      is_within(Special::kClustersX, Special::kClustersZ) || which == Special::kDynamicShared) {
    return Pipe::kNone;
  }
  return which >= Special::kClock ? Pipe::kInteger : Pipe::kSpecial;
}

std::uint64_t half_of_slot(std::uint64_t grid, std::uint64_t slots, Modes shift) {
  return static_cast<std::uint32_t>((slots + grid % kGridBarrierSlots * kGridBarrierBytes) >> shift[0]);
}

/// The halves of the address of this launch's barrier.
std::optional<Operand> grid_barrier(StatementDecoder& decoder, std::string_view name, Width width) {
  const syntax::Variable* barriers = decoder.context().module.find(kGridBarriers).variable;
  if (barriers == nullptr || (name != "%envreg1" && name != "%envreg2")) {
    return std::nullopt;
  }
  Instruction read = read_special(decoder.temporary(Width::kWide), Special::kGrid);
  read.cost = kFree;
  const Operand grid = decoder.builder().value(std::move(read));
  const Operand slots = decoder.constant(Width::kWide, decoder.context().memory.find(*barriers)->address);
  return decoder.builder().value(
      compute<half_of_slot>(decoder.temporary(width), {grid, slots}, kFree, {name == "%envreg1" ? 32U : 0U, 0}));
}

}  // namespace

Instruction read_special(Operand to, Special which) {
  return {.action = ReadSpecial{which}, .outputs = {to}, .cost = {.pipe = pipe_of(which)}};
}

std::optional<Operand> special_register(StatementDecoder& decoder, const syntax::Term& term, Type type) {
  const auto* row = std::ranges::find(kSpecialRegisters, term.name, &SpecialRow::name);
  const std::optional<std::uint64_t> fixed = fixed_value(term.name);
  if (row == kSpecialRegisters.end() && !fixed) {
    return std::nullopt;
  }
  const bool has_axes = !fixed && row->has_axes;
  const std::size_t axis = term.selector.size() == 1 ? std::string_view("xyzw").find(term.selector) : 4;
  if (!term.is_plain_name() || (has_axes ? axis > 3 : !term.selector.empty())) {
    decoder.refuse(fmt::format("write {}{}", term.name, has_axes ? " with .x, .y or .z" : " alone"));
  }
  // Older PTX reads them with fewer bits.
  const Type own = fixed ? Type::kU64 : row->type;
  if ((type == Type::kPred) != (own == Type::kPred) || bits_of(type) > bits_of(own) || is_float(type)) {
    decoder.refuse(fmt::format("{} cannot be read as a .{}", term.name, name_of(type)));
  }
  if (const std::optional<Operand> half = grid_barrier(decoder, term.name, width_of(type))) {
    return half;
  }
  if (fixed || (has_axes && axis == 3)) {
    return decoder.constant(width_of(type), fixed.value_or(0));
  }
  decoder.needs(row->least);
  const auto which = static_cast<Special>(static_cast<std::size_t>(row->first) + (has_axes ? axis : 0));
  return decoder.builder().value(read_special(decoder.temporary(width_of(type)), which));
}

}  // namespace systole::ptx::load
