#pragma once

#include <iosfwd>
#include <map>
#include <string>
#include <systole/timeline/activity.hpp>
#include <vector>

namespace systole {

/// Streams a timeline in the Trace Event format, which Perfetto and chrome://tracing open. A chip is a process. A unit
/// is a thread whose slices cover exactly its busy cycles, and another for its stalls.
class PerfettoWriter : public ActivityListener {
 public:
  PerfettoWriter(std::ostream& out, Frequency clock);

  bool wants_details() const override { return true; }
  void on_track(const std::string& name) override;
  void on_slice(const Slice& slice) override;
  void on_arrow(const Arrow& arrow) override;
  void on_traffic(const Traffic& traffic) override;

  /// The notes go in the file's metadata.
  void finish(const std::vector<std::string>& notes);

 private:
  struct Track {
    std::string name;
    std::size_t process;
    bool has_stalls = false;
    Cycles traffic_end{};
  };

  void name_thread(std::size_t process, std::size_t thread, const std::string& name);
  void write_rate(const Track& track, Cycles at, double gigabytes_a_second);
  void write_time(std::string_view key, Picoseconds time);
  void end_event();

  std::ostream& out_;
  Frequency clock_;
  std::vector<Track> tracks_;
  std::map<std::string, std::size_t, std::less<>> processes_;
  std::uint64_t arrows_ = 0;
  std::string text_;
};

}  // namespace systole
