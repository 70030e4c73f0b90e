#include "diagnoses.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <systole/common/memory.hpp>
#include <systole/config/text_file.hpp>
#include <systole/hal/memory_map.hpp>
#include <systole/report/slice_text.hpp>
#include <systole/scalar/scalar_core.hpp>
#include <systole/sm/sm.hpp>
#include <systole/sync/semaphore_block.hpp>

namespace systole::cli {

template <class Kind>
const Kind* Diagnoses::beside(std::string_view unit, std::string_view name) const {
  const std::string path = fmt::format("{}.{}", unit.substr(0, unit.rfind('.')), name);
  return dynamic_cast<const Kind*>(sc_core::sc_find_object(path.c_str()));
}

std::string Diagnoses::place_of(hal::Site site) const {
  if (const CompiledSteps::Step* step = compiled_ ? compiled_->step_at(site) : nullptr) {
    return fmt::format(" (in step {})", in_quotes(step->name));
  }
  if (!firmware_ || site.line == 0) {
    return "";
  }
  return fmt::format(" (issued at {}:{})", firmware_->string_at(site.file).value_or("?"), site.line);
}

std::string Diagnoses::origin_of_unknown(std::string_view unit, StridedRange range) const {
  constexpr int kMostCopies = 4;
  for (int copies = 0; copies < kMostCopies; ++copies) {
    if (const AddressBook::Region* buffer = addresses_.buffer_at(range.base)) {
      return fmt::format("it {} {}", copies == 0 ? "is in" : "was copied from", buffer->name);
    }
    const bool in_vmem = range.base >= hal::map::kVmem;
    const KnownBytes* known =
        in_vmem ? beside<Memory>(unit, "vmem")->known_bytes() : beside<ScalarCore>(unit, "scalar")->known_bytes();
    range.base -= in_vmem ? hal::map::kVmem : hal::map::kDataMemory;
    const auto loss = known != nullptr ? known->last_loss(range) : std::nullopt;
    if (!loss) {
      break;
    }
    if (!loss->source) {
      return "it is a result of an MXU or the VPU";
    }
    range = StridedRange::contiguous(*loss->source, 1_B);
  }
  return "nothing has written it, or a tensor was copied there long ago";
}

std::string Diagnoses::worded(std::string_view unit, const Diagnosis& diagnosis) const {
  std::string text = fmt::format("{}: {}{}", unit, diagnosis.text, place_of(diagnosis.site));
  if (!firmware_) {
    return text;
  }
  if (diagnosis.unknown_value && compiled_) {
    const std::uint64_t step = beside<ScalarCore>(unit, "scalar")->argument(hal::graph::kCellArgument);
    return fmt::format(
        "step {} takes an address or a branch from a value that depends on floats, which a timing-only run does not "
        "compute; run without --timing-only",
        in_quotes(compiled_->steps.at(step).name));
  }
  if (diagnosis.unknown_value) {
    text += fmt::format("; {}, and --timing-only keeps no values but those of integer inputs; run without it",
                        origin_of_unknown(unit, *diagnosis.range));
  } else if (diagnosis.range) {
    text += "; " + addresses_.locate(*diagnosis.range);
  }
  return text;
}

std::string Diagnoses::worded(const Race::Side& side) const {
  const MemoryAccess& access = side.access;
  const std::string act =
      fmt::format("{} {}", access.direction == Direction::kRead ? "reads" : "writes", to_string(access.range));
  if (access.pc != 0) {
    return fmt::format("{}: {} at {} (pc {:#x})", side.unit, act, firmware_->source_line(access.pc), access.pc);
  }
  return fmt::format("{}: command {} {}{}", side.unit, access.step, act, place_of(access.site));
}

std::vector<std::string> Diagnoses::unfinished() const {
  constexpr std::size_t kMostSms = 4;
  constexpr std::size_t kMostChips = 4;
  std::vector<std::string> lines;
  std::size_t sms = 0;
  std::set<unsigned> chips;
  for (const Unit* unit : units_) {
    std::optional<Diagnosis> diagnosis = unit->unfinished();
    if (diagnosis && !unit->fault()) {
      chips.insert(chip_in(unit->name()).value_or(0));
    }
    if (chips.size() > kMostChips) {
      continue;
    }
    const auto* core = dynamic_cast<const ScalarCore*>(unit);
    if (core != nullptr && core->waits_for_semaphore()) {
      const auto* block = beside<SemaphoreBlock>(unit->name(), "semaphores");
      if (const auto goal = block->watched()) {
        diagnosis = {fmt::format("waits for semaphore {} to reach {}; it stands at {}; {}", goal->semaphore(),
                                 goal->count(), block->value(goal->semaphore()), core->place())};
      }
    }
    if (diagnosis && !unit->fault() && (dynamic_cast<const Sm*>(unit) == nullptr || ++sms <= kMostSms)) {
      lines.push_back(worded(unit->name(), *diagnosis));
    }
  }
  if (sms > kMostSms) {
    lines.push_back(fmt::format("SMs with unfinished blocks: these {} and {} more", kMostSms, sms - kMostSms));
  }
  if (chips.size() > kMostChips) {
    lines.push_back(
        fmt::format("chips with unfinished work: these {} and {} more", kMostChips, chips.size() - kMostChips));
  }
  return lines;
}

}  // namespace systole::cli
