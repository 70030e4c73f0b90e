#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fmt/format.h>

#include <filesystem>
#include <optional>
#include <systole/scalar/source_lines.hpp>
#include <vector>

namespace systole {
namespace {

/// clang writes no .debug_aranges, which dwarf_addrdie needs, so ask each unit.
std::optional<Dwarf_Die> unit_at(Dwarf* dwarf, Address pc) {
  Dwarf_CU* unit = nullptr;
  Dwarf_Die die;
  while (dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &die, nullptr) == 0) {
    if (dwarf_haspc(&die, pc) == 1) {
      return die;
    }
  }
  return std::nullopt;
}

/// Collects the inlined calls that hold pc, outermost first. Unlike dwarf_getscopes, it looks inside namespaces.
void find_inlined_calls(Dwarf_Die scope, Address pc, std::vector<Dwarf_Die>& calls) {
  Dwarf_Die child;
  for (int status = dwarf_child(&scope, &child); status == 0; status = dwarf_siblingof(&child, &child)) {
    const int tag = dwarf_tag(&child);
    if (dwarf_haspc(&child, pc) == 1) {
      if (tag == DW_TAG_inlined_subroutine) {
        calls.push_back(child);
      }
      find_inlined_calls(child, pc, calls);
      return;
    }
    if (tag == DW_TAG_namespace) {
      find_inlined_calls(child, pc, calls);
    }
  }
}

Dwarf_Word number_of(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  return dwarf_formudata(dwarf_attr(&die, name, &attribute), &value) == 0 ? value : 0;
}

/// Files beside the unit's own source go by name, and others with their folder: short, and the same on every host.
std::string place(Dwarf_Die& unit, const char* file, Dwarf_Word line) {
  namespace fs = std::filesystem;
  const auto text = [](const char* maybe) { return maybe != nullptr ? maybe : ""; };
  Dwarf_Attribute attribute;
  const fs::path directory = text(dwarf_formstring(dwarf_attr(&unit, DW_AT_comp_dir, &attribute)));
  const fs::path home = (directory / text(dwarf_diename(&unit))).lexically_normal().parent_path();
  const fs::path path = (directory / (file != nullptr ? file : "?")).lexically_normal();
  const fs::path shown = path.parent_path() == home ? path.filename() : path.parent_path().filename() / path.filename();
  // Line 0 marks code that the compiler merged from several lines.
  return line == 0 ? shown.string() : fmt::format("{}:{}", shown.string(), line);
}

}  // namespace

SourceLines::SourceLines(Elf* elf) : elf_(elf), dwarf_(nullptr, dwarf_end) {}

std::string SourceLines::at(Address pc) const {
  const std::scoped_lock lock(mutex_);
  if (!opened_) {
    dwarf_.reset(dwarf_begin_elf(elf_, DWARF_C_READ, nullptr));
    opened_ = true;
  }
  auto unit = dwarf_ ? unit_at(dwarf_.get(), pc) : std::nullopt;
  Dwarf_Line* row = unit ? dwarf_getsrc_die(&*unit, pc) : nullptr;
  int line = 0;
  if (row == nullptr || dwarf_lineno(row, &line) != 0) {
    return {};
  }
  std::string chain = place(*unit, dwarf_linesrc(row, nullptr, nullptr), static_cast<Dwarf_Word>(line));

  Dwarf_Files* files = nullptr;
  std::vector<Dwarf_Die> calls;
  if (dwarf_getsrcfiles(&*unit, &files, nullptr) == 0) {
    find_inlined_calls(*unit, pc, calls);
  }
  for (; !calls.empty(); calls.pop_back()) {
    const char* file = dwarf_filesrc(files, number_of(calls.back(), DW_AT_call_file), nullptr, nullptr);
    chain += ", inlined at " + place(*unit, file, number_of(calls.back(), DW_AT_call_line));
  }
  return chain;
}

}  // namespace systole
