#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <systole/base/unit_settings.hpp>
#include <systole/common/errors.hpp>
#include <systole/config/quantity.hpp>
#include <systole/config/text_file.hpp>
#include <systole/pod/ici_settings.hpp>
#include <systole/pod/slice_text.hpp>

namespace systole {
namespace {

/// So that a message's credits are back before the buffer is full.
constexpr unsigned kMessagesInBuffer = 4;

constexpr double kSlowestLink = 1e6;

std::string place_of_setting(const Description& description, std::string_view key) {
  return fmt::format("{}: {}", description.entry(key).origin, key);
}

/// Calls `read` for each item of a setting that lists some, or "none".
template <class Read>
void for_each_item(const Description& description, std::string_view key, const Read& read) {
  const std::string text = description.choice(key);
  for (const std::string_view item : items_of(text == "none" ? "" : std::string_view(text))) {
    in_context(place_of_setting(description, key), [&] { read(item); });
  }
}

IciConfig::Fault link_between(std::string_view text, std::string origin) {
  const std::size_t dash = text.find('-');
  require(dash != std::string_view::npos, in_quotes(text), "name a link by its two chips, like 0-1");
  return {parse_chip_number(text.substr(0, dash)), parse_chip_number(text.substr(dash + 1)), 0, std::move(origin)};
}

std::vector<IciConfig::Fault> link_faults(const Description& description) {
  std::vector<IciConfig::Fault> faults;
  for_each_item(description, "ici.slow_links", [&](std::string_view item) {
    const std::size_t colon = item.find(':');
    require(colon != std::string_view::npos, in_quotes(item), "say how many times slower it is, like 0-1:10");
    faults.push_back(link_between(item.substr(0, colon), place_of_setting(description, "ici.slow_links")));
    faults.back().slowdown = parse_ratio(item.substr(colon + 1));
    require(faults.back().slowdown >= 1 && faults.back().slowdown <= kSlowestLink, in_quotes(item),
            "a link can be from 1 to 1000000 times slower");
  });
  for_each_item(description, "ici.cut_links", [&](std::string_view item) {
    faults.push_back(link_between(item, place_of_setting(description, "ici.cut_links")));
  });
  std::set<std::pair<unsigned, unsigned>> named;
  for (const IciConfig::Fault& fault : faults) {
    require(named.insert(std::minmax(fault.one, fault.other)).second, fault.origin,
            fmt::format("the link {}-{} is already slow or cut; name it once", fault.one, fault.other));
  }
  return faults;
}

void read_pod(const Description& description, IciConfig& ici) {
  const std::string text = description.choice("ici.pod");
  if (text == "none") {
    return;
  }
  const std::string place = place_of_setting(description, "ici.pod");
  const std::vector<std::uint64_t> sizes = in_context(place, [&] { return parse_sizes(text); });
  require(sizes.size() == 2 || sizes.size() == 3, place, "give two or three sizes, like 16x16, or none");
  require(product_of(sizes) <= kMostChips, place, fmt::format("a pod has at most {} chips", kMostChips));
  ici.ports = 2 * static_cast<unsigned>(sizes.size());
  std::ranges::transform(sizes, ici.pod.begin(), [](std::uint64_t size) { return static_cast<unsigned>(size); });
  const auto whole = [](unsigned size) { return size % IciConfig::kCubeSide == 0; };
  require(ici.wrap != IciConfig::Wrap::kCubes || std::ranges::all_of(ici.pod, whole), place,
          "with ici.wrap at cubes, a pod has three sizes, each a multiple of 4; or set ici.wrap=axis");
}

}  // namespace

std::vector<Setting> ici_settings() {
  return {
      Setting::text("ici.pod", "The largest slice, like 16x16 or 16x20x28; none if chips do not join")
          .or_default("none"),
      Setting::choice("ici.wrap", {"axis", "cubes"},
                      "What wraps round: an axis as long as the pod's, or every axis of a slice of whole cubes")
          .or_default("axis"),
      Setting::quantity("ici.bandwidth", Bandwidth{1'000'000}, 100'000_GBps, "Of a link, each way, overhead included")
          .or_default("50GB/s"),
      Setting::quantity("ici.latency", 0_us, 1000_us, "Of one hop").or_default("1us"),
      Setting::quantity("ici.payload", 8_B, 1_KiB, "The most data in a packet").or_default("256B"),
      Setting::quantity("ici.overhead", 0_B, 1_KiB, "What each packet adds").or_default("28B"),
      Setting::quantity("ici.buffer", 4_KiB, 1_GiB, "At a link's receiving end").or_default("2MiB"),
      Setting::quantity("ici.chunk", 256_B, 64_MiB, "The most that travels as one message, up to a quarter of a buffer")
          .or_default("256KiB"),
      Setting::quantity("ici.startup", 0_us, 1000_us, "From a send queue's taking a command to its first request")
          .or_default("200ns"),
      Setting::count("ici.queue_depth", 1, 4096, "Commands that a send queue holds").or_default("16"),
      Setting::boolean("ici.twisted", "Whether a slice of cubes is a twisted torus").or_default("false"),
      Setting::quantity("ici.optical_latency", 0_us, 1000_us, "What a hop between cubes takes beyond ici.latency")
          .or_default("200ns"),
      Setting::quantity("ici.reconfiguration", 0_us, 600'000'000_us, "For the optical switches to swap cubes")
          .or_default("10ms"),
      Setting::count("ici.spare_cubes", 0, 256, "Idle cubes that can be swapped in, if the pod has so many left")
          .or_default("4"),
      Setting::text("ici.failed_cubes", "The slice's cubes that have failed, like 0,3").or_default("none"),
      Setting::text("ici.slow_links", "Links by their chips, and how many times slower, like 0-1:10,4-5:2")
          .or_default("none"),
      Setting::text("ici.cut_links", "Links that carry nothing, like 0-1,4-5").or_default("none"),
      Setting::quantity("ici.jitter", 0_us, 1000_us, "For tests: each hop takes a random time more, up to this")
          .or_default("0us"),
      Setting::count("ici.seed", 0, 1ULL << 32U, "For the jitter").or_default("0"),
  };
}

IciConfig ici_config(const Description& description) {
  const auto buffer = description.get<Bytes>("ici.buffer");
  IciConfig ici{
      .link = {.clock = description.get<Frequency>("clock"),
               .bandwidth = description.get<Bandwidth>("ici.bandwidth"),
               .latency = cycles_of(description, "ici.latency"),
               .payload = description.get<Bytes>("ici.payload"),
               .overhead = description.get<Bytes>("ici.overhead"),
               .buffer = buffer},
      .startup = cycles_of(description, "ici.startup"),
      .queue_depth = small_count(description, "ici.queue_depth"),
      .chunk = std::min(description.get<Bytes>("ici.chunk"), buffer / kMessagesInBuffer),
      .wrap = description.choice("ici.wrap") == "cubes" ? IciConfig::Wrap::kCubes : IciConfig::Wrap::kWholeAxis,
      .twisted = description.boolean("ici.twisted"),
      .optical_latency = cycles_of(description, "ici.latency") + cycles_of(description, "ici.optical_latency"),
      .reconfiguration = cycles_of(description, "ici.reconfiguration"),
      .spare_cubes = small_count(description, "ici.spare_cubes"),
      .faults = link_faults(description),
      .jitter = cycles_of(description, "ici.jitter"),
      .seed = description.count("ici.seed"),
  };
  read_pod(description, ici);
  for_each_item(description, "ici.failed_cubes", [&](std::string_view item) {
    require(ici.wrap == IciConfig::Wrap::kCubes, in_quotes(item), "this pod has no optical switches; try -p tpu-v5p");
    if (const unsigned cube = parse_chip_number(item); std::ranges::count(ici.failed_cubes, cube) == 0) {
      ici.failed_cubes.push_back(cube);
    }
  });
  return ici;
}

}  // namespace systole
