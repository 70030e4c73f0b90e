#include <benchmark/benchmark.h>

#include "models/network/traffic.hpp"

namespace systole {
namespace {

/// An item is one message's crossing of one link.
void network_all_to_all(benchmark::State& state) {
  const auto side = static_cast<std::uint32_t>(state.range(0));
  const hal::Torus torus{{side, side, side}, {true, true, true}};
  const LinkConfig link{.bandwidth = 100_GBps, .latency = 1000_cycles, .overhead = 28_B, .buffer = 2_MiB};
  std::int64_t hops = 0;
  while (state.KeepRunning()) {
    network_traffic::Messages messages(network_traffic::network_of(torus, link));
    for (std::uint32_t turn = 1; turn < torus.count(); ++turn) {
      for (std::uint32_t from = 0; from < torus.count(); ++from) {
        messages.send(from, (from + turn) % torus.count(), 64_KiB);
        hops += messages.network.hops(from, (from + turn) % torus.count());
      }
    }
    benchmark::DoNotOptimize(messages.run());
  }
  state.SetItemsProcessed(hops);
}

BENCHMARK(network_all_to_all)->Arg(4)->Arg(8);

}  // namespace
}  // namespace systole
