#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ostream>
#include <systole/vcd/gtkwave_layout.hpp>
#include <utility>

namespace systole {
namespace {

// Bits of GTKWave's trace flags.
constexpr unsigned kHex = 0x2;
constexpr unsigned kDecimal = 0x4;
constexpr unsigned kBinary = 0x8;
constexpr unsigned kRightJustified = 0x20;
constexpr unsigned kBlank = 0x200;
constexpr unsigned kAscii = 0x800;
constexpr unsigned kGroupBegins = 0x80'0000;
constexpr unsigned kGroupEnds = 0x100'0000;

/// A large array has more PEs, and a GPU more warps, than anyone scrolls through. The rest are in the dump all the
/// same.
constexpr std::size_t kMostPeSignals = 256;

unsigned format_of(const Probe::Declaration& declaration) {
  switch (declaration.kind) {
    case ProbeKind::kState:
      return kAscii;
    case ProbeKind::kAddress:
      return kHex;
    default:
      return declaration.bits == 1 ? kBinary : kDecimal;
  }
}

/// The units that do the work come first, above the long lists of semaphores and channels. One SM stands for them all
/// there, and the others come last.
std::vector<TracedProbe> in_reading_order(std::span<const TracedProbe> all) {
  std::array<std::vector<TracedProbe>, 3> ranks;
  std::size_t rank = 0;
  bool has_sm = false;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (i == 0 || all[i - 1].owner != all[i].owner) {
      ProbeSet& unit = *all[i].owner;
      const bool works =
          std::ranges::any_of(unit, [](const Probe& probe) { return probe.declaration().kind == ProbeKind::kState; });
      const bool is_sm =
          std::ranges::any_of(unit, [](const Probe& probe) { return probe.declaration().scope == "warps"; });
      rank = works ? 0 : 1;
      if (is_sm && std::exchange(has_sm, true)) {
        rank = 2;
      }
    }
    ranks[rank].push_back(all[i]);
  }
  for (const std::size_t later : {1U, 2U}) {
    ranks[0].insert(ranks[0].end(), ranks[later].begin(), ranks[later].end());
  }
  return ranks[0];
}

}  // namespace

void write_gtkwave_layout(std::ostream& out, std::string_view vcd_name, const VcdWriter::Config& config,
                          std::span<const TracedProbe> all, Cycles end) {
  // The format has no escapes, so a name that could end the line or the quotes is left out.
  if (std::ranges::none_of(vcd_name, [](unsigned char letter) { return letter < ' ' || letter == '"'; })) {
    out << fmt::format("[dumpfile] \"{}\"\n", vcd_name);
  }
  const Picoseconds from = time_of(config.window.from, config.clock);
  const double span = time_of(std::clamp(end, config.window.from, config.window.to), config.clock).real() - from.real();
  // At zoom -z, GTKWave shows 2^z time units in 200 pixels.
  out << fmt::format("[timestart] {}\n[size] 1500 900\n[signals_width] 260\n*{:.6f} -1\n", from.count(),
                     -std::log2(std::max(span / 4.5, 1.0)));
  if (config.show_clock && !all.empty()) {
    const std::string& scope = all.front().scope;
    out << fmt::format("@{:x}\n{}.clock\n", kBinary | kRightJustified, scope.substr(0, scope.find('.')));
  }
  std::size_t pe_signals = 0;
  const std::vector<TracedProbe> probes = in_reading_order(all);
  for (std::size_t i = 0; i < probes.size(); ++i) {
    const TracedProbe& traced = probes[i];
    if (i == 0 || probes[i - 1].owner != traced.owner) {
      out << fmt::format("@{:x}\n-{}\n", kGroupBegins | kBlank, traced.owner->scope());
    }
    const Probe::Declaration& declaration = traced.probe->declaration();
    const unsigned width = VcdWriter::width_of(declaration);
    const bool vector = width > 1 && declaration.kind != ProbeKind::kReal;
    const std::string label = declaration.scope.empty() ? declaration.name : declaration.scope + " " + declaration.name;
    if (declaration.scope.empty() || pe_signals++ < kMostPeSignals) {
      out << fmt::format("@{:x}\n+{{{}}} {}.{}{}\n", format_of(declaration) | kRightJustified, label, traced.scope,
                         declaration.name, vector ? fmt::format("[{}:0]", width - 1) : "");
    }
    if (i + 1 == probes.size() || probes[i + 1].owner != traced.owner) {
      out << fmt::format("@{:x}\n-{}\n", kGroupEnds | kBlank, traced.owner->scope());
    }
  }
}

}  // namespace systole
