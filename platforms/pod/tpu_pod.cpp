#include <fmt/core.h>

#include <systole/common/errors.hpp>
#include <systole/pod/ici_network.hpp>
#include <systole/pod/tpu_pod.hpp>
#include <systole/tpu/tpu_chip.hpp>

namespace systole {

std::unique_ptr<Pod> make_tpu_pod(const TpuConfig& chip, const Slice& slice) {
  require(chip.ici.ports > 0, "pod", "the chips have no ICI ports");
  require(!chip.external_memory, "pod", "the chips must have HBM of their own");
  IciNetwork ici(chip.ici, slice);
  std::vector<Network::Node> chip_of_rank(slice.chips());
  std::vector<unsigned> rank_of_chip(slice.chips());
  for (unsigned rank = 0; rank < slice.chips(); ++rank) {
    chip_of_rank[rank] = slice.chip_of(rank);
    rank_of_chip.at(slice.chip_of(rank)) = rank;
  }
  const auto clock = std::make_shared<CycleClock>("clock", chip.core.clock);
  const auto cores =
      std::make_shared<RemoteCores>(std::move(ici.network), clock, chip_of_rank, chip.cores, chip.core.dma.values);
  Pod::Parts parts{cores};
  TpuConfig config = chip;
  ScalarConfig::Surroundings& around = config.core.scalar.surroundings;
  around.port_count = chip.ici.ports;
  around.slice = slice.shape;
  for (around.chip = 0; around.chip < slice.chips(); ++around.chip) {
    around.rank = rank_of_chip[around.chip];
    const IciAttachment attachment{*cores, config.ici, ici.ports[around.chip]};
    parts.chips.push_back(
        std::make_unique<TpuChip>(fmt::format("chip{}", around.chip).c_str(), config, clock, &attachment));
  }
  return std::make_unique<Pod>("pod", std::move(parts), clock);
}

}  // namespace systole
