#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <systole/common/text.hpp>
#include <systole/report/verdict_text.hpp>
#include <systole/report/wording.hpp>

namespace systole {
namespace {

constexpr std::size_t kSharesNamed = 4;
constexpr std::size_t kOriginsNamed = 3;

using Wording = std::pair<std::string_view, std::string_view>;

/// By unit and cause, or else by cause alone, where {} stands for the unit.
constexpr auto kShareWordings = std::to_array<Wording>({
    {"mxu busy", "MXU multiplying"},
    {"vpu busy", "VPU computing"},
    {"scalar busy", "scalar core issuing commands"},
    {"sm busy", "SMs issuing instructions"},
    {"sm throttle", "SMs slowed by their power limit"},
    {"dma bandwidth", "DMA at its own bandwidth"},
    {"padding", "{} padding"},
    {"fill", "{} loading, filling and draining"},
    {"throttle", "{} resting to its sustained rate"},
    {"hazard", "{} waiting for its own results"},
    {"startup", "{} start-up"},
    {"launch", "launch"},
    {"bandwidth", "waiting for {}"},
    {"latency", "{} latency"},
    {"rows", "{} opening rows, turning round and answering"},
    {"pace", "waiting for the trace's next request"},
    {"peers", "waiting for other chips"},
    {"tensor", "SM tensor cores"},
    {"load_store", "SM load-store pipe"},
    {"issue", "SM issue slots"},
    {"memory", "SMs waiting for memory"},
    {"memory_or_peers", "SMs waiting for memory or other GPUs"},
    {"barrier", "SMs waiting at barriers"},
    {"pipe_busy", "SMs waiting for a pipe"},
    {"dependency", "SMs waiting for results"},
    {"no_warp", "SMs starting and ending blocks"},
    {"idle", "SMs out of blocks"},
    {"float", "SM float pipe"},
    {"integer", "SM integer pipe"},
    {"half", "SM half pipe"},
    {"double", "SM double pipe"},
    {"special", "SM special-function pipe"},
});

std::string spoken(const std::string& role) {
  constexpr auto kNames = std::to_array<Wording>({{"pcie", "PCIe"},
                                                  {"nvlink", "NVLink"},
                                                  {"host_dma", "the host's DMA"},
                                                  {"send", "remote DMA"},
                                                  {"copy", "a copy engine"},
                                                  {"infiniband", "InfiniBand"}});
  if (const auto* name = std::ranges::find(kNames, role, &Wording::first); name != kNames.end()) {
    return std::string(name->second);
  }
  std::string name = role;
  if (name.size() <= 4) {
    std::ranges::transform(role, name.begin(),
                           [](unsigned char letter) { return static_cast<char>(std::toupper(letter)); });
  }
  return name;
}

/// The first few, down to a hundredth of the run.
template <class Part, class Text>
std::string largest_of(const std::vector<Part>& parts, std::size_t most, Cycles total, Text text) {
  std::string all;
  for (std::size_t i = 0; i < std::min(most, parts.size()) && (i == 0 || parts[i].cycles * 100 >= total); ++i) {
    all += fmt::format("{}{} {}", i == 0 ? "" : "; ", report::percent(parts[i].cycles.real() / total.real()),
                       text(parts[i]));
  }
  return all;
}

}  // namespace

Bytes memory_bytes_of(const RunRecord& run) {
  Bytes bytes;
  for (const UnitRecord& unit : run.units) {
    bytes += Bytes{unit.kind == "dram" ? unit.counter("read_bytes") + unit.counter("write_bytes") : 0};
  }
  return bytes;
}

std::optional<Roofline> roofline_of(const RunRecord& run) {
  const Bytes bytes = memory_bytes_of(run);
  if (run.flops() == 0 || bytes == Bytes{} || run.peak_bandwidth == 0) {
    return std::nullopt;
  }
  const double intensity = static_cast<double>(run.flops()) / bytes.real();
  const double roof = std::min(run.peak_flops, intensity * run.peak_bandwidth);
  return Roofline{intensity, run.peak_flops / run.peak_bandwidth, roof, run.utilization() * run.peak_flops / roof};
}

std::string roofline_text(const RunRecord& run) {
  if (const auto at = roofline_of(run)) {
    return fmt::format("{} of the {} roof, {}, at {:.1f} FLOP/B; the ridge is at {:.1f}", report::percent(at->share),
                       at->intensity < at->ridge ? "memory" : "compute", report::rate(at->roof, "FLOP"), at->intensity,
                       at->ridge);
  }
  if (run.steps.empty() || run.cycles == Cycles{}) {
    return "";
  }
  if (run.flops() > 0) {
    return fmt::format("{} of the compute roof, with no traffic to a DRAM", report::percent(run.utilization()));
  }
  const double rate = memory_bytes_of(run).real() * run.clock.real() / run.cycles.real();
  return rate == 0 ? ""
                   : fmt::format("{} of the memory roof, {}, with no products",
                                 report::percent(rate / run.peak_bandwidth), report::rate(run.peak_bandwidth, "B"));
}

std::string text_of(const Verdict::Share& share) {
  for (const std::string& key : {share.unit + " " + share.cause, share.cause}) {
    if (const auto* found = std::ranges::find(kShareWordings, key, &Wording::first); found != kShareWordings.end()) {
      return fmt::format(fmt::runtime(found->second), spoken(share.unit));
    }
  }
  return spoken(share.unit) + " " + share.cause;
}

std::string verdict_headline(const RunRecord& run) {
  return largest_of(run.verdict.shares, kSharesNamed, run.cycles,
                    [](const Verdict::Share& share) { return text_of(share); });
}

void write_verdict_text(std::ostream& out, const RunRecord& run) {
  const auto line = [&](std::string_view label, const std::string& text) {
    if (!text.empty()) {
      report::write_line(out, label, text);
    }
  };
  line("verdict", verdict_headline(run));
  line("chain",
       largest_of(run.verdict.chain, kOriginsNamed, run.cycles, [](const Verdict::Origin& one) { return one.name; }));
  line("idle", list_of(run.verdict.idle, ", "));
  line("roofline", roofline_text(run));
}

}  // namespace systole
