#include <fmt/core.h>

#include <systole/array/bare_array.hpp>
#include <systole/hal/memory_map.hpp>

namespace systole {

BareArray::BareArray(const sc_core::sc_module_name& name, const Config& config, SharedClock clock)
    : Platform(name, config.mxu.clock, std::move(clock)) {
  // The host and the memory come first; then the MXUs, on both sides.
  Router::Config routes{.clock = config.mxu.clock,
                        .inputs = std::vector<Address>(config.mxu_count + 1),
                        .outputs = {{hal::map::kHbm, Config::kMemory}}};
  MxuConfig mxu = config.mxu;
  mxu.port = {.direct = {{0, Bytes::max()}}, .chunk = 1_GiB};
  for (unsigned i = 0; i < config.mxu_count; ++i) {
    mxus_.push_back(std::make_unique<Mxu>(fmt::format("mxu{}", i).c_str(), mxu, shared_clock()));
    routes.outputs.push_back({hal::map::mxu(i), Bytes{hal::map::kUnitSpan}});
  }
  memory_ = std::make_unique<Sram>("hbm", SramConfig{mxu.clock, Config::kMemory}, shared_clock());
  router_ = std::make_unique<Router>("router", routes, shared_clock());
  registers.bind(router_->input(0));
  router_->output(0).bind(memory_->socket);
  for (unsigned i = 0; i < config.mxu_count; ++i) {
    mxus_[i]->memory.bind(router_->input(i + 1));
    router_->output(i + 1).bind(mxus_[i]->registers);
  }
}

}  // namespace systole
