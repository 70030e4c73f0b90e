#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <iterator>
#include <ostream>
#include <systole/common/state.hpp>
#include <systole/vcd/vcd_writer.hpp>

namespace systole {
namespace {

constexpr std::size_t kStateLetters = std::ranges::max(kStateNames, {}, &std::string_view::size).size();

/// Identifiers are letters and digits: the other printable characters are allowed, but trip simple readers.
std::string code_of(std::size_t index) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZacdefghijklmnopqstuvwy";
  std::string code;
  do {
    code += kDigits[index % kDigits.size()];
    index /= kDigits.size();
  } while (index > 0);
  return code;
}

constexpr std::string_view kClockCode = "!";

std::vector<std::string_view> parts_of(std::string_view scope) {
  std::vector<std::string_view> parts;
  for (std::size_t start = 0; start < scope.size();) {
    const std::size_t end = std::min(scope.find('.', start), scope.size());
    parts.push_back(scope.substr(start, end - start));
    start = end + 1;
  }
  return parts;
}

}  // namespace

unsigned VcdWriter::width_of(const Probe::Declaration& declaration) {
  return declaration.kind == ProbeKind::kState ? unsigned{8 * kStateLetters} : declaration.bits;
}

VcdWriter::VcdWriter(std::ostream& out, const Config& config, std::span<const TracedProbe> probes,
                     std::function<Cycles()> now)
    : out_(out), config_(config), now_(std::move(now)) {
  for (const TracedProbe& traced : probes) {
    const Probe::Declaration& declaration = traced.probe->declaration();
    traced.probe->listen(*this, static_cast<std::uint32_t>(signals_.size()));
    traced.owner->look_at(config.window);
    signals_.push_back({code_of(signals_.size()), declaration.kind, width_of(declaration)});
  }
  write_header(probes);
}

void VcdWriter::write_header(std::span<const TracedProbe> probes) {
  text_ = "$version Systole $end\n$timescale 1 ps $end\n";
  std::vector<std::string_view> open;
  const auto move_to = [&](const std::vector<std::string_view>& parts, bool first) {
    const auto shared = static_cast<std::size_t>(std::ranges::mismatch(open, parts).in1 - open.begin());
    for (; open.size() > shared; open.pop_back()) {
      text_ += "$upscope $end\n";
    }
    while (open.size() < parts.size()) {
      text_ += fmt::format("$scope module {} $end\n", open.emplace_back(parts[open.size()]));
      if (first && open.size() == 1 && config_.show_clock) {
        text_ += fmt::format("$var wire 1 {} clock $end\n", kClockCode);
      }
    }
  };
  for (std::size_t i = 0; i < probes.size(); ++i) {
    move_to(parts_of(probes[i].scope), i == 0);
    const Signal& signal = signals_[i];
    const bool real = signal.kind == ProbeKind::kReal;
    text_ += fmt::format("$var {} {} {} {}{} $end\n", real ? "real" : "wire", signal.bits, signal.code,
                         probes[i].probe->declaration().name,
                         real || signal.bits == 1 ? "" : fmt::format(" [{}:0]", signal.bits - 1));
  }
  move_to({}, false);
  text_ += "$enddefinitions $end\n";
}

void VcdWriter::on_value(std::uint32_t tag, Cycles at, std::uint64_t value) {
  if (at >= config_.window.to) {
    return;
  }
  advance_to(now_());
  if (at <= cycle_) {
    apply(tag, value);
  } else {
    ahead_.push({at, changes_++, tag, value});
  }
}

void VcdWriter::on_span(std::uint32_t tag, Cycles from, Cycles to) {
  if (from < to && to > config_.window.from) {
    on_value(tag, from, 1);
    on_value(tag, to, ~0ULL);  // -1, as spans are counted modulo 2^64.
  }
}

void VcdWriter::apply(std::uint32_t index, std::uint64_t value) {
  Signal& signal = signals_[index];
  signal.value = signal.kind == ProbeKind::kSpans ? signal.value + value : value;
  if (!signal.touched) {
    signal.touched = true;
    touched_.push_back(index);
  }
}

void VcdWriter::advance_to(Cycles cycle) {
  cycle = std::min(cycle, config_.window.to);
  while (cycle_ < cycle) {
    close_cycle(true);
    Cycles next = ahead_.empty() ? cycle : std::min(cycle, ahead_.top().at);
    if (cycle_ < config_.window.from) {
      next = std::min(next, config_.window.from);
    } else if (config_.show_clock) {
      next = cycle_ + 1_cycles;
    }
    cycle_ = next;
    for (; !ahead_.empty() && ahead_.top().at <= cycle_; ahead_.pop()) {
      apply(ahead_.top().signal, ahead_.top().value);
    }
  }
}

void VcdWriter::close_cycle(bool whole) {
  if (!config_.window.holds(cycle_)) {
    return;
  }
  const Picoseconds start = time_of(cycle_, config_.clock);
  const bool first = cycle_ == config_.window.from;
  if (first || config_.show_clock) {
    write_time(start);
    text_ += first ? "$dumpvars\n" : "";
  }
  if (config_.show_clock) {
    // The edge that would begin the cycle after the run is left out, so that rising edges count cycles.
    text_ += whole || first ? fmt::format("{}{}\n", whole ? 1 : 0, kClockCode) : "";
  }
  if (first) {
    std::ranges::for_each(signals_, [this](Signal& signal) { write_value(signal); });
    text_ += "$end\n";
  }
  for (const std::uint32_t index : touched_) {
    Signal& signal = signals_[index];
    signal.touched = false;
    if (signal.shown() != signal.written) {
      write_time(start);
      write_value(signal);
    }
  }
  touched_.clear();
  if (config_.show_clock && whole) {
    write_time((start + time_of(cycle_ + 1_cycles, config_.clock)) / 2);
    text_ += fmt::format("0{}\n", kClockCode);
  }
  if (text_.size() >= 1U << 16U) {
    flush();
  }
}

void VcdWriter::write_time(Picoseconds time) {
  if (time != last_time_) {
    last_time_ = time;
    fmt::format_to(std::back_inserter(text_), "#{}\n", time.count());
  }
}

void VcdWriter::write_value(Signal& signal) {
  const std::uint64_t value = signal.written = signal.shown();
  const auto out = std::back_inserter(text_);
  if (signal.kind == ProbeKind::kReal) {
    fmt::format_to(out, "r{:.10g} {}\n", std::bit_cast<double>(value), signal.code);
  } else if (signal.kind == ProbeKind::kState) {
    text_ += 'b';
    for (const char letter : fmt::format("{:<{}}", name_of(static_cast<State>(value)), kStateLetters)) {
      fmt::format_to(out, "{:08b}", static_cast<unsigned>(letter));
    }
    fmt::format_to(out, " {}\n", signal.code);
  } else if (signal.bits == 1) {
    fmt::format_to(out, "{}{}\n", value, signal.code);
  } else {
    fmt::format_to(out, "b{:b} {}\n", signal.bits < 64 ? value & ((1ULL << signal.bits) - 1) : value, signal.code);
  }
}

void VcdWriter::finish(Cycles end) {
  advance_to(end);
  close_cycle(false);
  if (cycle_ >= config_.window.from) {
    write_time(time_of(cycle_, config_.clock));
  }
  flush();
}

void VcdWriter::flush() {
  out_ << text_;
  text_.clear();
}

}  // namespace systole
