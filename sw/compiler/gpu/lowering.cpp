// Puts a plan's steps into streams: kernels in one, collectives in a second, and copies over PCIe in one for each way.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <systole/common/errors.hpp>
#include <systole/compiler/backend.hpp>
#include <systole/compiler/gpu/launches.hpp>
#include <systole/compiler/gpu/likeness.hpp>
#include <systole/compiler/gpu/stream_order.hpp>
#include <systole/compiler/plan/storage.hpp>
#include <systole/host/gpu/gpu_collective.hpp>

namespace systole::compiler {
namespace cuda {
namespace {

/// The buffer of which a step is a plain copy, if that or its result is in the host's memory.
std::optional<BufferId> copied_over_pcie(const Plan& plan, const Step& step) {
  const auto* map = std::get_if<MapStep>(&step.work);
  if (map == nullptr || map->expression.loads.size() != 1) {
    return std::nullopt;
  }
  const BufferId from = map->expression.loads.front().buffer;
  return plan.buffers[from].on_host || plan.buffers[map->out.buffer].on_host ? std::optional(from) : std::nullopt;
}

/// What comes from the host has room of its own, which is free about a layer early, so that it can arrive meanwhile.
std::vector<std::optional<Location>> add_gpu_buffers(Job& job, const Plan& plan) {
  constexpr std::uint32_t kStepsEarly = 32;
  std::vector<bool> arrives(plan.buffers.size());
  std::vector<BufferId> ids;
  std::vector<Lifetime> lifetimes;
  for (const Step& step : plan.steps) {
    if (const BufferId id = step.written().value_or(0);
        copied_over_pcie(plan, step) && plan.buffers[id].is_temporary()) {
      const PlanBuffer& buffer = plan.buffers[id];
      arrives[id] = true;
      ids.push_back(id);
      lifetimes.push_back(
          {buffer.size(), buffer.first_step - std::min(buffer.first_step, kStepsEarly), buffer.last_step});
    }
  }
  std::vector<std::optional<Location>> locations = add_buffers(job, plan, arrives, 0);
  if (!ids.empty()) {
    const Packing packing = pack(lifetimes, 1_KiB);
    for (std::size_t i = 0; i < ids.size(); ++i) {
      locations[ids[i]] = {job.buffers.size(), packing.offsets[i]};
    }
    job.buffers.push_back({"arrivals", DataType::kF32, {packing.size.count() / 4}, Buffer::Role::kOutput});
  }
  return locations;
}

std::vector<bool> steps_in_loops(const Plan& plan) {
  std::vector<bool> looped(plan.steps.size());
  std::size_t start = plan.steps.size();
  for (std::size_t index = plan.steps.size(); index-- > 0;) {
    if (const auto* jump = std::get_if<JumpStep>(&plan.steps[index].work)) {
      start = std::min<std::size_t>(start, jump->target);
    }
    looped[index] = start <= index;
  }
  return looped;
}

GpuCollective::Kind collective_kind(CollectiveForm::Kind kind) {
  using Kind = GpuCollective::Kind;
  constexpr std::array kKinds{Kind::kAllReduce, Kind::kAllGather, Kind::kReduceScatter, Kind::kAllToAll,
                              Kind::kPermute};
  return kKinds.at(static_cast<std::size_t>(kind));
}

GpuCollective::Operation collective_operation(ScalarOp op) {
  switch (op) {
      // clang-format off
    case ScalarOp::kMul: return GpuCollective::Operation::kProduct;
    case ScalarOp::kMax: return GpuCollective::Operation::kMax;
    case ScalarOp::kMin: return GpuCollective::Operation::kMin;
    case ScalarOp::kAnd: return GpuCollective::Operation::kAnd;
    case ScalarOp::kOr: return GpuCollective::Operation::kOr;
    default: return GpuCollective::Operation::kSum;
      // clang-format on
  }
}

/// Its stores are ordered, as those of the flags' users are.
KernelCall clearing_kernel(const Buffer& flags) {
  constexpr unsigned kThreads = 256;
  const std::uint64_t words = flags.size().count() / 4;
  const std::uint64_t run = std::gcd(words, kWidestAccess / 4);
  const std::array buffers{Stored{{flags.name}, DataType::kU32, words}};
  KernelWriter out(buffers, {ceil_div(words / run, kThreads)}, kThreads);
  const Index word = (out.block(0) * kThreads + out.thread()) * run;
  const Index address = out.address_of({}).advanced(word, 4);
  out.emit_if(word.below(out, words),
              run == 1 ? "st.volatile.global.b32" : fmt::format("st.volatile.global.v{}.b32", run),
              address.as_address(), Registers(run, out.constant(0)));
  return out.finish("clear");
}

/// Of the types that have a fair share of the products, the one with the highest peak.
DataType leading_type(const GpuConfig& gpu, const std::map<DataType, std::uint64_t>& flops, std::uint64_t all) {
  std::optional<DataType> best;
  for (const auto& [type, its] : flops) {
    if (its >= all / 20 && (!best || nominal_peak(gpu, type) > nominal_peak(gpu, *best))) {
      best = type;
    }
  }
  return best.value_or(DataType::kBf16);
}

class GpuLowering {
 public:
  GpuLowering(const Plan& plan, const GpuConfig& gpu)
      : plan_(plan), gpu_(gpu), looped_(steps_in_loops(plan)), likenesses_(plan, gpu.l2.size) {
    job().launch = GpuLaunch{};
    const std::vector<std::optional<Location>> locations = add_gpu_buffers(job(), plan);
    for (BufferId id = 0; id < plan.buffers.size(); ++id) {
      const Location& location = locations_.emplace_back(*locations[id]);
      const Buffer& holder = job().buffers[location.buffer];
      stored_.push_back({{holder.name, location.offset}, plan.buffers[id].type, plan.buffers[id].elements});
      lowered_.places.push_back(plan.buffers[id].is_temporary() ? fmt::format("{}+{:#x}", holder.name, location.offset)
                                                                : (plan.buffers[id].on_host ? "host" : "hbm"));
    }
  }

  Lowered lower() && {
    std::vector<std::size_t> starts;
    for (index_ = 0; index_ < plan_.steps.size(); ++index_) {
      starts.push_back(steps().size());
      in_context(step().name, [&] { add_step(); });
    }
    starts.push_back(steps().size());
    for (GpuStep& launch : steps()) {
      if (launch.jump) {
        launch.jump->target = starts[launch.jump->target];
      }
    }
    if (steps().empty()) {
      steps().push_back({"nothing", NoWork{}});
    }
    if (scratch_ > Bytes{}) {
      job().buffers.push_back(
          {std::string(Launches::kScratch), DataType::kF32, {scratch_.count() / 4}, Buffer::Role::kOutput});
    }
    job().flop_type = leading_type(gpu_, flops_, job().flops);
    if (flops_.contains(DataType::kF32)) {
      job().notes.emplace_back("products of f32 run on the f32 lanes, which keep every bit, and not as tf32");
    }
    return std::move(lowered_);
  }

 private:
  Job& job() { return lowered_.job; }
  GpuLaunch& steps() { return std::get<GpuLaunch>(job().launch); }
  const Step& step() const { return plan_.steps[index_]; }

  void add_step() {
    const std::size_t first = steps().size();
    likenesses_.enter(step(), order_.collective_may_run());
    std::string how = std::visit([this](const auto& work) { return add_work(work); }, step().work);
    lowered_.tiles.push_back(std::move(how));

    std::vector<Touch> touches = touches_of(step());
    const auto stream = static_cast<Stream>(steps()[first].stream);
    steps()[first].after = order_.waits_of(stream, touches);
    order_.add(stream, steps().size() - 1, std::move(touches));
    steps()[first].flops = step().flops * gpu_.cluster.gpus();
    job().flops += steps()[first].flops;
    if (step().flops > 0) {
      flops_[multiplied_type()] += steps()[first].flops;
    }
    for (std::size_t i = first; i < steps().size(); ++i) {
      GpuStep& launch = steps()[i];
      launch.name = step().name;
      launch.shares_row = i > first || shares_row(plan_, index_);
      name_module(launch.work);
      launch.shortcuts = launch.shortcuts == Shortcuts::kNone ? Shortcuts::kNone : shortcuts();
      launch.likeness = launch.shortcuts == Shortcuts::kSampleOrReuse ? likenesses_.number_of(launch) : 0;
    }
  }

  DataType multiplied_type() const {
    if (const auto* product = std::get_if<ProductStep>(&step().work)) {
      return product->type;
    }
    const auto* attention = std::get_if<AttentionStep>(&step().work);
    return attention != nullptr ? stored_[attention->q.buffer].type : DataType::kF32;
  }

  /// An integer output may pass for known until it is written, so its kernel must run, at least in part.
  Shortcuts shortcuts() const {
    const std::optional<BufferId> written = step().written();
    if (!written || plan_.buffers[*written].is_control) {
      return Shortcuts::kNone;
    }
    const PlanBuffer& buffer = plan_.buffers[*written];
    return buffer.is_port && !hal::is_float(buffer.type) ? Shortcuts::kSample : Shortcuts::kSampleOrReuse;
  }

  std::vector<Touch> touches_of(const Step& step) const {
    std::vector<Touch> touches;
    const auto add = [&](BufferId id, bool writes) {
      const auto [buffer, offset] = locations_[id];
      touches.push_back({buffer, offset, offset + plan_.buffers[id].size().count(), writes});
    };
    std::ranges::for_each(step.reads(), [&](BufferId id) { add(id, false); });
    if (const std::optional<BufferId> written = step.written()) {
      add(*written, true);
    }
    return touches;
  }

  /// Kernels with the same text share one module.
  void name_module(GpuWork& work) {
    if (auto* call = std::get_if<KernelCall>(&work); call != nullptr && call->generated) {
      const auto known = modules_.try_emplace(*call->generated, call->generated, modules_.size()).first;
      call->generated = known->second.first;
      call->shipped = fmt::format("{}{}", call->entry, known->second.second);
    }
  }

  std::string take(Launches& launches) {
    scratch_ = std::max(scratch_, launches.scratch_size());
    std::ranges::move(launches.steps(), std::back_inserter(steps()));
    return launches.text();
  }

  template <class Work>
  std::string add_work(const Work& work) {
    const BufferId result = *step().written();
    if (const std::optional<BufferId> from = copied_over_pcie(plan_, step())) {
      const Stream stream = plan_.buffers[*from].on_host ? Stream::kFromHost : Stream::kToHost;
      steps().push_back({.name = {},
                         .work = PeerCopy{stored_[*from].start, stored_[result].start, plan_.buffers[result].size()},
                         .stream = static_cast<unsigned>(stream)});
      return "a copy engine, over PCIe";
    }
    Launches launches(gpu_, stored_, plan_.buffers[result].is_control);
    add_kernels(launches, work);
    return take(launches);
  }

  /// As in a CUDA graph, a condition is set by a kernel.
  std::string add_work(const JumpStep& jump) {
    GpuStep& launch = steps().emplace_back(GpuStep{.name = {}, .work = NoWork{}, .jump = GpuStep::Jump{jump.target}});
    if (!jump.condition) {
      return "the graph's next node";
    }
    KernelWriter out(stored_, {1}, 1);
    load_words(out, Space::kGlobal, out.address_of(*jump.condition), 1);
    launch.work = out.finish("condition");
    launch.jump->condition = stored_[jump.condition->buffer].at(static_cast<std::int64_t>(jump.condition->element));
    return "a conditional node, set by one thread";
  }

  std::string add_work(const CollectiveStep& work) {
    GpuCollective collective{.name = step().name,
                             .kind = collective_kind(work.form.kind),
                             .operation = collective_operation(work.form.op),
                             .type = stored_[work.in].type,
                             .in = stored_[work.in].start,
                             .out = stored_[work.out].start,
                             .elements = std::max(stored_[work.in].elements, stored_[work.out].elements),
                             .stream = static_cast<unsigned>(Stream::kCollectives)};
    for (const std::vector<std::uint32_t>& group : work.form.groups) {
      if (work.form.kind == CollectiveForm::Kind::kPermute) {
        collective.pairs.emplace_back(group.at(0), group.at(1));
      } else {
        collective.groups.push_back(group);
      }
    }
    const std::size_t first_buffer = job().buffers.size();
    const GpuCollectivePlan plan = append_gpu_collective(gpu_, collective, job());
    if (looped_[index_]) {
      clear_flags(first_buffer);
    }
    return plan.note;
  }

  /// A collective expects its flags to be zeros, also in a loop's next pass. No peer may use them meanwhile.
  void clear_flags(std::size_t first_buffer) {
    const auto wait_for_peers = [this] {
      const GpuStep::OnPeer all{steps().size() - 1, {Peer::Kind::kEach}};
      steps().push_back({.name = {}, .work = NoWork{}, .after_peers = {all}});
    };
    const std::size_t first = steps().size();
    wait_for_peers();
    for (const Buffer& buffer : std::span(job().buffers).subspan(first_buffer)) {
      if (buffer.contents &&
          std::ranges::all_of(buffer.contents->bytes, [](std::byte one) { return one == std::byte{0}; })) {
        steps().push_back({.name = {}, .work = clearing_kernel(buffer)});
      }
    }
    wait_for_peers();
    for (GpuStep& launch : std::span(steps()).subspan(first)) {
      launch.stream = static_cast<unsigned>(Stream::kCollectives);
      launch.shortcuts = Shortcuts::kNone;
    }
  }

  const Plan& plan_;
  const GpuConfig& gpu_;
  std::vector<bool> looped_;
  Likenesses likenesses_;
  StreamOrder order_;
  Lowered lowered_;
  std::vector<Location> locations_;
  std::vector<Stored> stored_;
  std::size_t index_ = 0;
  Bytes scratch_;
  std::map<DataType, std::uint64_t> flops_;
  std::unordered_map<std::string_view, std::pair<std::shared_ptr<const std::string>, std::size_t>> modules_;
};

}  // namespace
}  // namespace cuda

PlanOptions plan_options_for(const GpuConfig& /*gpu*/) {
  return {.most_loads = 16, .most_instructions = 128, .widest_head = 256};
}

Lowered lower(const Plan& plan, const GpuConfig& gpu, const WorkloadRequest& /*request*/) {
  return cuda::GpuLowering(plan, gpu).lower();
}

}  // namespace systole::compiler
