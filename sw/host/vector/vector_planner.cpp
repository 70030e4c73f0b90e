#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <systole/common/errors.hpp>
#include <systole/hal/vpu_registers.hpp>
#include <systole/host/estimates.hpp>
#include <systole/host/vector/vector_planner.hpp>

namespace systole {
namespace {

using hal::RowArguments;

/// Plans this close to the best count as equal, and the one with the fewest steps wins: it simulates fastest.
constexpr double kAsGood = 1.003;

/// Either side of a tile, as the VPU's commands can state it.
constexpr std::uint64_t kLongestSide = hal::VpuOperand::kMostCols;

const VpuConfig& vpu_of(const TpuConfig& tpu) {
  if (!tpu.core.vpu) {
    throw InputError("this platform has no VPU");
  }
  return *tpu.core.vpu;
}

void require_semaphores(const TensorCoreConfig& core) {
  if (core.semaphores < hal::kVectorSemaphores) {
    throw InputError(
        fmt::format("semaphores is {}, but this kernel needs {}", core.semaphores, hal::kVectorSemaphores));
  }
}

/// A program's operations for each register of its tile, and its reductions for each group of rows.
struct Work {
  double alu;
  double loads;
  double stores;
  double functions;
  double reductions;
};

struct Passes {
  Work only;
  Work statistics;
  Work output;
};

constexpr Work kAdd{1, 2, 1, 0, 0};
constexpr Passes kSoftmax{{5, 3, 1, 2, 2}, {3, 2, 0, 1, 2}, {2, 1, 1, 1, 0}};
constexpr Passes kRmsNorm{{4, 3, 1, 0, 1}, {2, 1, 0, 0, 1}, {2, 2, 1, 0, 0}};

double vpu_cycles(const VpuConfig& vpu, const Work& work, std::uint64_t rows, std::uint64_t cols) {
  const double each = std::max({work.alu / vpu.alu.count, work.loads / vpu.load.count, work.stores / vpu.store.count,
                                work.functions / vpu.transcendental.count});
  const double group = std::max(each * real(ceil_div(cols, vpu.lanes)), work.reductions / vpu.cross_lane.count);
  const Cycles through = vpu.load.latency + vpu.transcendental.latency + vpu.store.latency;
  return real(ceil_div(rows, vpu.sublanes)) * group + through.real() + work.reductions * vpu.cross_lane.latency.real();
}

/// The cycles that one tile spends in each stage.
struct Stages {
  double fetch;
  double compute;
  double store;

  double alone() const { return fetch + compute + store; }

  /// From one tile to the next. With two buffers, each has two such periods to be filled and emptied.
  double period(const Estimates& estimates) const {
    constexpr double kCommands = 3;
    return std::max({fetch + store * estimates.write_among_reads(), compute, kCommands * estimates.issue(),
                     (std::max(fetch, store) + compute + estimates.copy_latency()) / 2});
  }
};

template <class Arguments>
struct Candidate {
  Arguments arguments;
  double cycles;
  double steps;
};

/// The least VMEM there can be holds a tile of one element, so there always is a candidate.
template <class Arguments>
Arguments best_of(const std::vector<Candidate<Arguments>>& candidates) {
  const double limit = std::ranges::min(candidates, {}, &Candidate<Arguments>::cycles).cycles * kAsGood;
  const auto rank = [&](const auto& one) { return std::tuple(one.cycles > limit, one.steps, one.cycles); };
  return std::ranges::min(candidates, {}, rank).arguments;
}

/// Whole granules, and parts of one for a VMEM too small for those.
std::vector<std::uint64_t> tile_sizes(std::uint64_t length, std::uint64_t granule) {
  std::vector<std::uint64_t> sizes = block_sizes(length, granule);
  for (std::uint64_t size = std::min(length, granule) / 2; size > 0; size /= 2) {
    sizes.push_back(size);
  }
  std::erase_if(sizes, [](std::uint64_t size) { return size > kLongestSide; });
  return sizes;
}

Candidate<RowArguments> estimate(const VpuConfig& vpu, const Estimates& estimates, const RowArguments& plan) {
  const Passes& passes = plan.gain != 0 ? kRmsNorm : kSoftmax;
  const std::uint64_t row_bytes = plan.tile_cols * hal::size_of(plan.type);
  const double copy = estimates.copy(plan.tile_rows, row_bytes, plan.tile_cols == plan.cols);
  const auto compute = [&](const Work& work) { return vpu_cycles(vpu, work, plan.tile_rows, plan.tile_cols); };
  const Stages first{copy, compute(passes.statistics), 0};
  const Stages last{copy, compute(plan.two_pass ? passes.output : passes.only), copy};
  const double tiles = real(plan.rows) / real(plan.tile_rows) * real(plan.cols) / real(plan.tile_cols);
  const double steps = real(ceil_div(plan.rows, plan.tile_rows) * ceil_div(plan.cols, plan.tile_cols));
  // A ragged tile costs less than a whole one, but more than its share.
  const double count = (tiles + steps) / 2;
  const double gathering = plan.two_pass ? count * first.period(estimates) : 0;
  return {plan, gathering + (count - 1) * last.period(estimates) + last.alone(), steps};
}

/// The tilings of one core's rows that fit VMEM.
std::vector<Candidate<RowArguments>> survey(const TpuConfig& tpu, const Estimates& estimates, RowArguments plan) {
  constexpr std::uint64_t kStatisticsShare = 8;
  const VpuConfig& vpu = vpu_of(tpu);
  const std::uint64_t vmem = tpu.core.vmem.size.count();
  const std::uint64_t band =
      std::min(kLongestSide, vmem / kStatisticsShare / (RowArguments::kStatistics * sizeof(float)));
  std::vector<Candidate<RowArguments>> candidates;
  for (const std::uint64_t cols : tile_sizes(plan.cols, vpu.lanes)) {
    for (const std::uint64_t rows : tile_sizes(plan.rows, vpu.sublanes)) {
      plan.tile_rows = rows;
      plan.tile_cols = cols;
      plan.band_rows = plan.two_pass ? std::max(rows, plan.rows <= band ? plan.rows : band / rows * rows) : rows;
      if ((plan.two_pass || cols == plan.cols) && plan.vmem_bytes() <= vmem) {
        candidates.push_back(estimate(vpu, estimates, plan));
      }
    }
  }
  return candidates;
}

}  // namespace

std::vector<hal::CopyArguments> plan_copy(const TpuConfig& tpu, const hal::CopyArguments& whole) {
  const std::uint64_t granule = tpu.core.dma.port.burst.count();
  const std::uint64_t share = hal::share_of(whole.bytes, tpu.cores, granule);
  std::vector<hal::CopyArguments> cores;
  for (unsigned i = 0; i < tpu.cores; ++i) {
    const hal::Extent part = hal::block_of(whole.bytes, share, i);
    cores.push_back(
        {whole.x + part.start, whole.y + part.start, part.size, hal::share_of(part.size, tpu.core.dma_count, granule)});
  }
  return cores;
}

std::vector<hal::AddArguments> plan_add(const TpuConfig& tpu, const hal::AddArguments& whole) {
  constexpr std::uint64_t kRegistersAcross = 4;
  require_semaphores(tpu.core);
  const VpuConfig& vpu = vpu_of(tpu);
  const std::uint64_t size = hal::size_of(whole.type);
  const std::uint64_t register_elements = std::uint64_t{vpu.lanes} * vpu.sublanes;
  hal::AddArguments plan = whole;
  plan.elements = hal::share_of(whole.elements, tpu.cores, register_elements);
  const Estimates estimates(tpu, static_cast<unsigned>(ceil_div(whole.elements, plan.elements)));
  std::vector<Candidate<hal::AddArguments>> candidates;
  for (const std::uint64_t block : tile_sizes(plan.elements, kRegistersAcross * register_elements)) {
    plan.block = block;
    plan.width = std::clamp<std::uint64_t>(block / register_elements, 1, kRegistersAcross) * vpu.lanes;
    if (plan.vmem_bytes() <= tpu.core.vmem.size.count()) {
      const double copy = estimates.copy(1, block * size, true);
      const Stages stages{2 * copy, vpu_cycles(vpu, kAdd, ceil_div(block, plan.width), plan.width), copy};
      const double steps = real(ceil_div(plan.elements, block));
      candidates.push_back({plan, (steps - 1) * stages.period(estimates) + stages.alone(), steps});
    }
  }
  std::vector<hal::AddArguments> cores(tpu.cores, best_of(candidates));
  for (unsigned i = 0; i < tpu.cores; ++i) {
    const hal::Extent part = hal::block_of(whole.elements, plan.elements, i);
    cores[i].x += part.start * size;
    cores[i].w += part.start * size;
    cores[i].y += part.start * size;
    cores[i].elements = part.size;
  }
  return cores;
}

std::vector<RowArguments> plan_rows(const TpuConfig& tpu, const RowArguments& whole) {
  require_semaphores(tpu.core);
  RowArguments plan = whole;
  plan.rows = ceil_div(whole.rows, tpu.cores);
  const Estimates estimates(tpu, static_cast<unsigned>(ceil_div(whole.rows, plan.rows)));
  auto candidates = survey(tpu, estimates, plan);
  if (candidates.empty()) {
    plan.two_pass = true;
    candidates = survey(tpu, estimates, plan);
  }
  std::vector<RowArguments> cores(tpu.cores, best_of(candidates));
  for (unsigned i = 0; i < tpu.cores; ++i) {
    const hal::Extent rows = hal::block_of(whole.rows, plan.rows, i);
    const std::uint64_t offset = rows.start * whole.cols * hal::size_of(whole.type);
    cores[i].x += offset;
    cores[i].y += offset;
    cores[i].rows = rows.size;
  }
  return cores;
}

std::uint64_t sum_depth(const TpuConfig& tpu, const RowArguments& plan) {
  const std::uint64_t lanes = vpu_of(tpu).lanes;
  // Each later block adds to the sum, and a softmax first rescales it by an exp, which is good to two roundings.
  const std::uint64_t for_each_block = plan.gain != 0 ? 1 : 4;
  return ceil_div(plan.tile_cols, lanes) + std::bit_width(lanes - 1) +
         for_each_block * (ceil_div(plan.cols, plan.tile_cols) - 1);
}

}  // namespace systole
