// A plan as a stream of commands for each core of a TPU.
#include <fmt/core.h>

#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/common/text.hpp>
#include <systole/compiler/backend.hpp>
#include <systole/compiler/plan/storage.hpp>
#include <systole/compiler/tpu/collectives.hpp>
#include <systole/compiler/tpu/job_steps.hpp>
#include <systole/compiler/tpu/residents.hpp>
#include <systole/compiler/tpu/staging.hpp>

namespace systole::compiler {
namespace tpu {
namespace {

/// The scalar core's data memory holds the firmware's variables, the pages, collectives' arguments, and the stack.
struct ScalarLayout {
  Bytes page;
  Address pages = 0;
  Collectives::Slots slots{};

  static ScalarLayout of(Bytes memory) {
    constexpr Bytes kVariables = 2_KiB;
    constexpr Bytes kStack = 5_KiB;
    constexpr Bytes kOthers = kVariables + kStack + 1_KiB;
    constexpr Bytes kLeast = kOthers + StreamWriter::kLeastPage * hal::graph::kHeldPages;
    if (memory < kLeast) {
      throw InputError(fmt::format("scalar.data_memory is {}, but a graph needs {}", approximate_size(memory.real()),
                                   approximate_size(kLeast.real())));
    }
    const Bytes page{std::min((memory - kOthers) / hal::graph::kHeldPages, 16_KiB).count() / 64 * 64};
    const Bytes used = kVariables + page * hal::graph::kHeldPages;
    return {
        page,
        hal::map::kDataMemory + kVariables.count(),
        {hal::map::kDataMemory + used.count(), (memory - used - kStack).count() / sizeof(hal::CollectiveArguments)}};
  }
};

/// The elements that a step goes through, if cores can share it.
std::uint64_t shareable_elements(const Step& step) {
  if (const auto* map = std::get_if<MapStep>(&step.work)) {
    return element_count(map->shape);
  }
  if (const auto* product = std::get_if<ProductStep>(&step.work)) {
    const std::uint64_t m = element_count(product->m);
    const std::uint64_t n = element_count(product->n);
    return element_count(product->batch) * ((m + n) * element_count(product->k) + m * n);
  }
  if (const auto* attention = std::get_if<AttentionStep>(&step.work)) {
    return attention->batch * attention->heads * attention->form.keys *
           (attention->group * attention->queries + attention->dim + attention->value_dim);
  }
  return 0;
}

/// For each step, and for the end, whether a jump leads there.
std::vector<bool> jump_targets(const Plan& plan) {
  std::vector<bool> targets(plan.steps.size() + 1);
  for (const Step& step : plan.steps) {
    if (const auto* jump = std::get_if<JumpStep>(&step.work)) {
      targets[jump->target] = true;
    }
  }
  return targets;
}

class Lowering {
 public:
  /// Tiles are sized for 1 / `thrift` of their room.
  Lowering(const Plan& plan, const TpuConfig& tpu, const Slice& slice, std::uint64_t thrift)
      : plan_(plan),
        tpu_(tpu),
        thrift_(thrift),
        scalar_(ScalarLayout::of(tpu.core.scalar.data_memory)),
        compiled_(list_steps(plan, tpu.core.mxu, slice.chips(), lowered_.job)),
        collectives_(plan, tpu, slice) {}

  Lowered run() && {
    share_steps();
    const Emitter::Tiles tiles = place_all();
    Schedule schedule(tpu_, cores_, scalar_.page, collectives_.semaphores());
    ProgramStore programs(job().buffers.back().address, tpu_.core.vpu);
    Emitter emitter(tpu_, cores_, schedule, programs, tiles);
    const std::vector<bool> targets = jump_targets(plan_);
    for (std::uint32_t index = 0; index < targets.size(); ++index) {
      if (targets[index]) {
        schedule.drain(true);
        for (unsigned core = 0; core < cores_; ++core) {
          schedule.stream(core).label(index);
        }
      }
      if (index < plan_.steps.size()) {
        lowered_.tiles.push_back(
            in_context(title_of(plan_.steps[index]), [&] { return emit_step(emitter, schedule, index); }));
      }
    }
    schedule.drain(false);
    launch(schedule, programs.bytes());
    compiled_.joins_cores = cores_ > 1;
    job().compiled = std::make_shared<const CompiledSteps>(std::move(compiled_));
    return std::move(lowered_);
  }

 private:
  Job& job() { return lowered_.job; }

  /// Small steps stay on the first core, where their tensors can stay in VMEM.
  void share_steps() {
    constexpr std::uint64_t kShareOfVmem = 128;
    const std::uint64_t least = std::min(tpu_.core.vmem.size, 16_MiB).count() / kShareOfVmem;
    for (const Step& step : plan_.steps) {
      shared_.push_back(tpu_.cores > 1 && shareable_elements(step) > least);
    }
    if (std::ranges::count(shared_, true) > 0 && tpu_.ici.ports == 0) {
      job().notes.emplace_back("only the first core works: without ICI, cores have no way to signal one another");
      shared_.assign(shared_.size(), false);
    }
    cores_ = std::ranges::count(shared_, true) > 0 ? tpu_.cores : 1;
  }

  /// Gives every buffer its home, and the rest of VMEM to tiles.
  Emitter::Tiles place_all() {
    constexpr std::uint64_t kGrains = 128;
    constexpr Bytes kMostForTiles = 48_MiB;
    std::vector<bool> barred = shared_;
    for (std::size_t index = 0; index < barred.size(); ++index) {
      const auto& work = plan_.steps[index].work;
      barred[index] = barred[index] || std::holds_alternative<CollectiveStep>(work) ||
                      (cores_ > 1 && std::holds_alternative<JumpStep>(work));
    }
    const Address first = hal::map::kVmem + kCellBytes + collectives_.vmem();
    const std::uint64_t free = std::max(hal::map::kVmem + tpu_.core.vmem.size.count(), first) - first;
    const Residents residents = choose_residents(plan_, barred, free - std::min(free / 2, kMostForTiles.count()));
    std::vector<bool> in_vmem;
    std::ranges::transform(residents.offsets, std::back_inserter(in_vmem),
                           [](auto offset) { return offset.has_value(); });
    const auto locations = add_buffers(job(), plan_, in_vmem);
    collectives_.add_buffers(job());
    for (Buffer& buffer : std::span(job().buffers).subspan(plan_.inputs.size() + plan_.outputs.size())) {
      buffer.copies = buffer.starts_as_zeros() ? std::optional(Buffer::Copies{}) : std::nullopt;
    }
    job().buffers.push_back({"program", DataType::kU8, {0}, Buffer::Role::kControl});
    place_buffers(job().buffers, tpu_.hbm.size);

    for (BufferId id = 0; id < plan_.buffers.size(); ++id) {
      const std::uint64_t size = plan_.buffers[id].size().count();
      if (in_vmem[id]) {
        homes_.push_back({first + *residents.offsets[id], size});
        lowered_.places.push_back(fmt::format("vmem+{:#x}", homes_.back().base - hal::map::kVmem));
      } else {
        const Address base = job().buffers[locations[id]->buffer].address + locations[id]->offset;
        homes_.push_back({base, size});
        lowered_.places.push_back(plan_.buffers[id].on_host ? fmt::format("host+{:#x}", base - hal::map::kHostMemory)
                                                            : fmt::format("hbm+{:#x}", base - hal::map::kHbm));
      }
    }
    for (const Step& step : plan_.steps) {
      if (const auto written = step.written()) {
        homes_[*written].grain = std::max<std::uint64_t>(ceil_div(homes_[*written].size, kGrains), 1);
      }
    }
    const std::uint64_t size = std::min(free - residents.size, kMostForTiles.count());
    return {first + residents.size, size, size / thrift_};
  }

  std::string emit_step(Emitter& emitter, Schedule& schedule, std::uint32_t index) {
    const Step& step = plan_.steps[index];
    if (const auto* jump = std::get_if<JumpStep>(&step.work)) {
      return emit_jump(emitter, schedule, index, *jump);
    }
    const BufferId written = *step.written();
    homes_[written].writer = emitter.new_writer();
    const unsigned cores = shared_[index] ? cores_ : 1;
    std::string tiles;
    for (unsigned core = 0; core < cores; ++core) {
      emitter.begin(index, core, plan_.buffers[written].is_control);
      const StepContext context{emitter, plan_, homes_, chosen_tiles_, {core, cores}};
      tiles = std::visit(
          [&](const auto& work) {
            if constexpr (requires { emit(context, work); }) {
              return emit(context, work);
            } else {
              return collectives_.emit(context, schedule, index, scalar_.slots, job());
            }
          },
          step.work);
    }
    return cores > 1 ? fmt::format("{}, on {} cores", tiles, cores) : tiles;
  }

  /// Every core reads the condition for itself, once all have finished what came before.
  std::string emit_jump(Emitter& emitter, Schedule& schedule, std::uint32_t index, const JumpStep& jump) {
    std::vector<Place> conditions(cores_);
    for (unsigned core = 0; core < cores_ && jump.condition; ++core) {
      emitter.begin(index, core, false);
      const StepContext context{emitter, plan_, homes_, chosen_tiles_, {}};
      conditions[core] = fetched(emitter, context.place(*jump.condition, {}), {});
    }
    schedule.drain(true);
    for (unsigned core = 0; core < cores_; ++core) {
      schedule.stream(core).jump(index, jump.target, conditions[core].address);
    }
    return "the scalar core";
  }

  void launch(Schedule& schedule, std::vector<std::byte> program) {
    FirmwareLaunch launch{"graph", {}};
    Buffer& buffer = job().buffers.back();
    for (unsigned core = 0; core < tpu_.cores; ++core) {
      const std::vector<std::byte> stream =
          core < cores_ ? std::move(schedule.stream(core)).finish() : std::vector<std::byte>{};
      program.resize(round_up(program.size(), std::size_t{64}));
      launch.add_core(hal::graph::Arguments{.stream = buffer.address + program.size(),
                                            .pages = stream.size() / scalar_.page.count(),
                                            .page_bytes = scalar_.page.count(),
                                            .held_pages = scalar_.pages,
                                            .rank_cell = kRankCell,
                                            .page_engine = schedule.page_engine(),
                                            .page_semaphore = schedule.page_semaphore(),
                                            .collective_slot = StreamWriter::kCollectiveSlot,
                                            .has_collectives = core == 0 && !collectives_.empty() ? 1U : 0U});
      program.insert(program.end(), stream.begin(), stream.end());
    }
    buffer.shape = {program.size()};
    buffer.contents = Tensor{buffer.type, buffer.shape, std::move(program)};
    place_buffers(job().buffers, tpu_.hbm.size);
    job().launch = std::move(launch);
  }

  const Plan& plan_;
  const TpuConfig& tpu_;
  std::uint64_t thrift_;
  ScalarLayout scalar_;
  Lowered lowered_;
  CompiledSteps compiled_;
  Collectives collectives_;
  std::vector<bool> shared_;  ///< By step: whether all cores take part.
  unsigned cores_ = 1;
  std::vector<Home> homes_;
  std::map<ProductFacts, ProductTiles> chosen_tiles_;
};

}  // namespace
}  // namespace tpu

PlanOptions plan_options_for(const TpuConfig& tpu) {
  constexpr std::uint64_t kVmemForEachColumn = 512;
  PlanOptions options;
  options.epilogues = options.vector_unit = tpu.core.vpu.has_value();
  options.longest_row = std::min(options.longest_row, tpu.core.vmem.size.count() / kVmemForEachColumn);
  return options;
}

Lowered lower(const Plan& plan, const TpuConfig& tpu, const WorkloadRequest& request) {
  constexpr std::uint64_t kMostThrift = 16;
  for (std::uint64_t thrift = 1; thrift <= kMostThrift; thrift *= 2) {
    try {
      return tpu::Lowering(plan, tpu, request.slice, thrift).run();
    } catch (const tpu::NoRoom&) {
      continue;  // With smaller tiles.
    }
  }
  throw InputError(fmt::format("vmem.size is {}, too small for this graph's tiles; use a larger one",
                               approximate_size(tpu.core.vmem.size.real())));
}

}  // namespace systole::compiler
