#include <fmt/format.h>

#include <iterator>
#include <ostream>
#include <systole/report/json_string.hpp>
#include <systole/timeline/perfetto_writer.hpp>
#include <systole/timeline/watching.hpp>

namespace systole {
namespace {

/// Perfetto takes a thread with its process's number for the main one, so theirs start beyond all processes'.
constexpr std::size_t thread_of(std::size_t track, bool stalls) { return 100'000 + 2 * track + (stalls ? 1 : 0); }

}  // namespace

PerfettoWriter::PerfettoWriter(std::ostream& out, Frequency clock)
    : out_(out), clock_(clock), text_(R"({"displayTimeUnit":"ns","traceEvents":[)") {}

void PerfettoWriter::end_event() {
  text_ += "},";
  if (text_.size() >= 1U << 16U) {
    text_.pop_back();  // The last comma may yet have to go.
    out_ << text_;
    text_ = ",";
  }
}

void PerfettoWriter::write_time(std::string_view key, Picoseconds time) {
  fmt::format_to(std::back_inserter(text_), R"(,"{}":{}.{:06})", key, time.count() / 1'000'000,
                 time.count() % 1'000'000);
  // Perfetto multiplies a double by 1000 and cuts off the fraction, and drops a slice if the one before then overlaps
  // it.
  if (static_cast<std::uint64_t>(time.real() / 1e6 * 1e3) < time.count() / 1000) {
    text_ += '1';
  }
}

void PerfettoWriter::name_thread(std::size_t process, std::size_t thread, const std::string& name) {
  text_ += fmt::format("\n{{\"ph\":\"M\",\"name\":\"thread_name\",\"pid\":{},\"tid\":{},\"args\":{{\"name\":{}}}",
                       process, thread, json_string(name));
  end_event();
}

void PerfettoWriter::on_track(const std::string& name) {
  const std::string_view chip = name.find('.') == std::string::npos ? "program" : chip_of(name);
  const auto [process, added] = processes_.try_emplace(std::string(chip), processes_.size() + 1);
  if (added) {
    text_ += fmt::format("\n{{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":{},\"args\":{{\"name\":{}}}",
                         process->second, json_string(chip));
    end_event();
  }
  name_thread(process->second, thread_of(tracks_.size(), false), name);
  tracks_.push_back({name, process->second});
}

void PerfettoWriter::on_slice(const Slice& slice) {
  Track& track = tracks_[slice.track];
  const bool stall = slice.state != State::kBusy;
  if (stall && !track.has_stalls) {
    track.has_stalls = true;
    name_thread(track.process, thread_of(slice.track, true), track.name + " stalls");
  }
  const auto out = std::back_inserter(text_);
  fmt::format_to(out, "\n{{\"ph\":\"X\",\"cat\":\"{}\",\"name\":{},\"pid\":{},\"tid\":{}", stall ? "stall" : "busy",
                 json_string(stall || slice.command.empty() ? name_of(slice.state) : slice.command), track.process,
                 thread_of(slice.track, stall));
  write_time("ts", time_of(slice.from, clock_));
  write_time("dur", time_of(slice.to, clock_) - time_of(slice.from, clock_));
  fmt::format_to(out, R"(,"args":{{"cycle":{},"cycles":{})", slice.from.count(), (slice.to - slice.from).count());
  if (stall && !slice.command.empty()) {
    fmt::format_to(out, R"(,"of":{})", json_string(slice.command));
  }
  if (!slice.detail.empty()) {
    fmt::format_to(out, R"(,"detail":{})", json_string(slice.detail));
  }
  text_ += '}';
  end_event();
}

void PerfettoWriter::on_arrow(const Arrow& arrow) {
  const auto write_end = [&](std::string_view phase, std::uint32_t track, Picoseconds time) {
    fmt::format_to(std::back_inserter(text_),
                   "\n{{\"ph\":{},\"cat\":\"semaphore\",\"name\":\"semaphore {}\",\"id\":{},\"pid\":{},\"tid\":{}",
                   phase, arrow.semaphore, arrows_, tracks_[track].process, thread_of(track, false));
    write_time("ts", time);
    end_event();
  };
  ++arrows_;
  // Viewers keep whole nanoseconds, and the middle of a slice stays within it.
  write_end(R"("s")", arrow.from_track, (time_of(arrow.from_start, clock_) + time_of(arrow.from_end, clock_)) / 2);
  write_end(R"("f","bp":"e")", arrow.to_track, time_of(arrow.to_start, clock_));
}

void PerfettoWriter::write_rate(const Track& track, Cycles at, double gigabytes_a_second) {
  fmt::format_to(std::back_inserter(text_), "\n{{\"ph\":\"C\",\"name\":{},\"pid\":{},\"args\":{{\"GB/s\":{:.7g}}}",
                 json_string(track.name + " bandwidth"), track.process, gigabytes_a_second);
  write_time("ts", time_of(at, clock_));
  end_event();
}

void PerfettoWriter::on_traffic(const Traffic& traffic) {
  Track& track = tracks_[traffic.track];
  if (track.traffic_end > Cycles{} && track.traffic_end < traffic.from) {
    write_rate(track, track.traffic_end, 0);
  }
  write_rate(track, traffic.from, traffic.bytes / (traffic.to - traffic.from).real() * clock_.real() / 1e9);
  track.traffic_end = traffic.to;
}

void PerfettoWriter::finish(const std::vector<std::string>& notes) {
  for (const Track& track : tracks_) {
    if (track.traffic_end > Cycles{}) {
      write_rate(track, track.traffic_end, 0);
    }
  }
  if (text_.ends_with(',')) {
    text_.pop_back();
  }
  out_ << text_
       << fmt::format("\n],\"otherData\":{{\"clock_hz\":{},\"notes\":{}}}}}\n", clock_.count(),
                      json_string(fmt::format("{}", fmt::join(notes, "\n"))));
  text_.clear();
}

}  // namespace systole
