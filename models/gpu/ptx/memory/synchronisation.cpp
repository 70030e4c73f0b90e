#include <array>
#include <systole/ptx/memory/families.hpp>
#include <systole/ptx/memory/qualifiers.hpp>
#include <utility>

namespace systole::ptx::memory {
namespace {

Company company_if(bool aligned) { return aligned ? Company::kWarp : Company::kNone; }

Barrier::Kind take_barrier_kind(Decoder& decoder) {
  using enum Barrier::Kind;
  if (decoder.take("sync")) {
    return kSync;
  }
  if (decoder.take("arrive")) {
    return kArrive;
  }
  const auto operation = decoder.take("red") ? decoder.take_one_of({"popc", "and", "or"}) : std::nullopt;
  if (!operation) {
    decoder.refuse("it needs .sync, .arrive, .red.popc, .red.and or .red.or");
  }
  return std::array{kCount, kAll, kAny}.at(*operation);
}

void emit_block_barrier(Decoder& decoder, bool aligned) {
  decoder.take("cta");
  const Barrier::Kind kind = take_barrier_kind(decoder);
  const bool reduces = kind != Barrier::Kind::kSync && kind != Barrier::Kind::kArrive;
  const std::size_t number = reduces ? 1 : 0;
  const bool has_threads = kind == Barrier::Kind::kArrive || decoder.operands() > (reduces ? 3 : 1);
  Instruction instruction{
      .action = Barrier{kind},
      .inputs = {decoder.input(number, Type::kU32),
                 has_threads ? decoder.input(number + 1, Type::kU32) : decoder.constant(Width::kNarrow, 0)},
      .cost = kControlCost,
      .company = company_if(aligned)};
  if (reduces) {
    instruction.inputs.push_back(decoder.input(has_threads ? 3 : 2, Type::kPred));
    instruction.outputs = {
        decoder.output(0, decoder.take_type({kind == Barrier::Kind::kCount ? Type::kU32 : Type::kPred}))};
  }
  decoder.emit(std::move(instruction));
}

void decode_bar(Decoder& decoder) { emit_block_barrier(decoder, true); }
void decode_barrier(Decoder& decoder) { emit_block_barrier(decoder, decoder.take("aligned")); }

void decode_warp_barrier(Decoder& decoder) {
  decoder.emit({.action = WarpBarrier{},
                .inputs = {decoder.input(0, Type::kB32)},
                .cost = kControlCost,
                .company = Company::kMembers});
}

void decode_cluster_barrier(Decoder& decoder) {
  decoder.needs(90);
  const bool waits = decoder.take("wait");
  if (waits) {
    decoder.take("acquire");
  } else if (!decoder.take("arrive")) {
    decoder.refuse("it needs .arrive or .wait");
  } else if (decoder.take_one_of({"relaxed", "release"}) != 0) {
    emit_fence(decoder, Scope::kCluster);
  }
  decoder.emit({.action = ClusterBarrier{waits}, .cost = kControlCost, .company = company_if(decoder.take("aligned"))});
}

Scope take_fence_scope(Decoder& decoder) {
  const auto scope = take_scope(decoder);
  if (!scope) {
    decoder.refuse("it needs a scope: .cta, .cluster, .gpu or .sys");
  }
  return *scope;
}

/// Takes the whole of a restriction to shared memory, if there is one.
bool take_restriction(Decoder& decoder) {
  const auto restriction = decoder.take_one_of({"sync_restrict::shared::cta", "sync_restrict::shared::cluster"});
  if (restriction) {
    decoder.needs(90);
    require(decoder, *restriction == 0 ? "release" : "acquire");
    require(decoder, "cluster");
  }
  return restriction.has_value();
}

void take_tensor_map_proxy(Decoder& decoder) {
  take_fence_scope(decoder);
  if (decoder.take("release")) {
    return;
  }
  require(decoder, "acquire");
  decoder.address(0, Space::kGeneric);
  if (decoder.immediate(1) != 128) {
    decoder.refuse("the size must be 128");
  }
}

/// All proxies see the same memory at once here.
void decode_proxy_fence(Decoder& decoder) {
  if (decoder.take("alias")) {
    decoder.needs(70);
  } else {
    decoder.needs(90);
    if (decoder.take("async")) {
      decoder.take_one_of({"global", "shared::cta", "shared::cluster"});
    } else if (decoder.take("tensormap::generic")) {
      take_tensor_map_proxy(decoder);
    } else if (!decoder.take("async::generic") || !take_restriction(decoder)) {
      decoder.refuse("it needs .alias, .async, .tensormap::generic, or .async::generic with .sync_restrict");
    }
  }
  decoder.emit({.action = Nothing{}, .cost = kControlCost});
}

void decode_fence(Decoder& decoder) {
  decoder.needs(70);
  if (decoder.take("mbarrier_init")) {
    decoder.needs(90);
    require(decoder, "release");
    require(decoder, "cluster");
    decoder.emit({.action = Nothing{}, .cost = kControlCost});
  } else if (take_restriction(decoder)) {
    emit_fence(decoder, Scope::kCluster);
  } else {
    if (!decoder.take_one_of({"sc", "acq_rel"}) && decoder.take_one_of({"acquire", "release"})) {
      decoder.needs(90);
    }
    emit_fence(decoder, take_fence_scope(decoder));
  }
}

void decode_membar(Decoder& decoder) {
  const auto level = decoder.take_one_of({"cta", "gl", "sys"});
  if (!level) {
    decoder.refuse("it needs .cta, .gl, .sys or .proxy");
  }
  emit_fence(decoder, std::array{Scope::kBlock, Scope::kGpu, Scope::kSystem}.at(*level));
}

void decode_nanosleep(Decoder& decoder) {
  decoder.needs(70);
  decoder.emit(
      {.action = Sleep{}, .inputs = {decoder.input(0, decoder.take_type({Type::kU32}))}, .cost = kControlCost});
}

void decode_setmaxnreg(Decoder& decoder) {
  decoder.needs(90);
  const bool grows = decoder.take("inc");
  if (!grows && !decoder.take("dec")) {
    decoder.refuse("it needs .inc or .dec");
  }
  require(decoder, "sync");
  require(decoder, "aligned");
  decoder.take_type({Type::kU32});
  const std::int64_t count = decoder.immediate(0);
  if (count < 24 || count > 256 || count % 8 != 0) {
    decoder.refuse("the count of registers must be a multiple of 8, from 24 to 256");
  }
  decoder.emit({.action = SetRegisters{static_cast<std::uint32_t>(count), grows},
                .cost = kControlCost,
                .company = Company::kWarp});
}

void decode_griddepcontrol(Decoder& decoder) {
  decoder.needs(90);
  const bool waits = decoder.take("wait");
  if (!waits && !decoder.take("launch_dependents")) {
    decoder.refuse("it needs .launch_dependents or .wait");
  }
  decoder.emit({.action = GridDependency{waits}, .cost = kControlCost});
}

}  // namespace

std::span<const Opcode> synchronisation_opcodes() {
  static constexpr auto kOpcodes = std::to_array<Opcode>({
      {"bar", decode_bar},
      {"barrier", decode_barrier},
      {"bar.warp.sync", decode_warp_barrier},
      {"barrier.cluster", decode_cluster_barrier},
      {"fence", decode_fence},
      {"fence.proxy", decode_proxy_fence},
      {"membar", decode_membar},
      {"membar.proxy", decode_proxy_fence},
      {"nanosleep", decode_nanosleep},
      {"setmaxnreg", decode_setmaxnreg},
      {"griddepcontrol", decode_griddepcontrol},
  });
  return kOpcodes;
}

}  // namespace systole::ptx::memory
