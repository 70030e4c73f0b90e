#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <systole/common/errors.hpp>
#include <systole/common/text.hpp>
#include <systole/pod/ici_network.hpp>

namespace systole {
namespace {

using ChipPair = std::pair<unsigned, unsigned>;

ChipPair in_order(unsigned one, unsigned other) { return {std::min(one, other), std::max(one, other)}; }

void check_fault(const IciConfig::Fault& fault, const Slice& slice) {
  const std::string link = fmt::format("{}: {}-{}", fault.origin, fault.one, fault.other);
  require(std::max(fault.one, fault.other) < slice.chips(), link,
          fmt::format("a slice of {} has chips 0 to {}", slice.name(), slice.chips() - 1));
  std::vector<std::string> neighbours;
  for (unsigned port = 0; port < hal::kPorts; ++port) {
    const std::uint32_t other = slice.shape.neighbour(fault.one, port);
    if (other == fault.other) {
      return;
    }
    if (other != hal::Torus::kNobody) {
      neighbours.push_back(std::to_string(other));
    }
  }
  throw InputError(fmt::format("{}: no link joins these in a slice of {}; chip {}'s neighbours are {}", link,
                               slice.name(), fault.one, neighbours.empty() ? "none" : list_of(neighbours, " and ")));
}

void check_spares(const IciConfig& ici, const Slice& slice) {
  std::uint64_t used = 1;
  std::uint64_t all = 1;
  for (unsigned axis = 0; axis < hal::kAxes; ++axis) {
    used *= ceil_div(slice.shape.size[axis], IciConfig::kCubeSide);
    all *= ici.pod[axis] / IciConfig::kCubeSide;
  }
  for (const unsigned cube : ici.failed_cubes) {
    require(cube < used, "ici.failed_cubes",
            fmt::format("there is no cube {}; a slice of {} has cubes 0 to {}", cube, slice.name(), used - 1));
  }
  const std::uint64_t idle = all - std::min(all, used);
  if (ici.failed_cubes.size() > std::min<std::uint64_t>(ici.spare_cubes, idle)) {
    throw InputError(fmt::format(
        "ici.failed_cubes: too few spares for {}: ici.spare_cubes is {}, and a slice of {} leaves {} of the pod's {} "
        "cubes; {}",
        fmt::join(ici.failed_cubes, ","), ici.spare_cubes, slice.name(), idle, all,
        idle < ici.failed_cubes.size() ? "use a smaller slice" : "raise ici.spare_cubes"));
  }
}

void check_whole(const Network& network, const Slice& slice) {
  constexpr std::size_t kMostNamed = 8;
  std::array<std::vector<std::string>, 2> parts;
  for (unsigned chip = 0; chip < slice.chips(); ++chip) {
    parts[network.hops(chip, 0) == Network::kNoRoute ? 1 : 0].push_back(network.name_of(chip));
  }
  std::vector<std::string>& smaller = parts[parts[1].size() <= parts[0].size() ? 1 : 0];
  const std::size_t count = smaller.size();
  if (count == 0) {
    return;
  }
  if (count > kMostNamed) {
    smaller.resize(kMostNamed);
    smaller.push_back(fmt::format("{} more", count - kMostNamed));
  }
  throw InputError(fmt::format("ici.cut_links: the slice {} is cut in two: {} cannot reach the other {}; mend a link",
                               slice.name(), list_of(smaller, " and "), slice.chips() - count));
}

/// Whether a port's link leaves its cube, if only to come back in at the opposite face.
bool leaves_cube(const Slice& slice, unsigned chip, unsigned port) {
  const unsigned within = slice.shape.coordinates(chip).at[hal::axis_of(port)] % IciConfig::kCubeSide;
  return within == (port % 2 == 0 ? IciConfig::kCubeSide - 1 : 0);
}

}  // namespace

IciNetwork::IciNetwork(const IciConfig& ici, const Slice& slice) : ports(slice.chips()) {
  check_spares(ici, slice);
  std::map<ChipPair, double> slowdowns;
  for (const IciConfig::Fault& fault : ici.faults) {
    check_fault(fault, slice);
    slowdowns[in_order(fault.one, fault.other)] = fault.slowdown;
  }
  for (unsigned chip = 0; chip < slice.chips(); ++chip) {
    network.add_node(fmt::format("chip{}", chip));
  }
  for (unsigned chip = 0; chip < slice.chips(); ++chip) {
    for (unsigned port = 0; port < hal::kPorts; ++port) {
      const std::uint32_t other = slice.shape.neighbour(chip, port);
      const auto fault = slowdowns.find(in_order(chip, other));
      const double slowdown = fault == slowdowns.end() ? 1 : fault->second;
      if (other == hal::Torus::kNobody || slowdown == 0) {
        continue;
      }
      const bool optical = ici.wrap == IciConfig::Wrap::kCubes && leaves_cube(slice, chip, port);
      LinkConfig link = ici.link;
      link.bandwidth = Bandwidth{static_cast<std::uint64_t>(std::ceil(link.bandwidth.real() / slowdown))};
      link.latency = optical ? ici.optical_latency : link.latency;
      ports[chip][port] = network.add_link(chip, other, link, optical ? "optical" : "ici");
    }
  }
  network.set_jitter(ici.jitter, ici.seed);
  check_whole(network, slice);
}

}  // namespace systole
