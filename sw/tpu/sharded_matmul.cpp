// c = a * b over a slice. The overlapped methods are those of Wang et al., "Overlap communication with dependent
// computation via decomposition in large deep learning models", ASPLOS 2023.
#include <systole/hal/collective.hpp>
#include <systole/hal/vpu_builder.hpp>

#include "matmul_stream.hpp"
#include "shard_relay.hpp"
#include "vector_stream.hpp"

namespace {

using namespace systole::hal;
using Plan = ShardedMatmulArguments;
using ProductStream = MatmulStream<Chaining::kProducts>;

bool is_empty(const MxuCommand& product) { return product.m == 0 || product.n == 0; }

MxuCommand block_of_rank(const Plan& plan, uint64_t rank) {
  MxuCommand block = plan.block.product;
  block.a.address += rank * plan.a_step;
  block.b.address += rank * plan.b_step;
  block.c.address += rank * plan.c_step;
  return block;
}

[[gnu::noinline]] void multiply(ProductStream& stream, const MxuCommand& product, SemaphoreCount ready = {}) {
  if (!is_empty(product)) {
    stream.run(product, ready);
  }
}

void relay_shards(const Plan& plan) {
  Allocator allocator;
  ShardRelay relay(plan.relay, allocator);
  ProductStream stream(plan.block, allocator);
  for (uint32_t i = 0; i < plan.blocks; ++i) {
    const ShardRelay::Shard shard = relay.visit(i);
    MxuCommand block = block_of_rank(plan, shard.rank);
    if (i == 0) {
      (plan.a_step != 0 ? block.a : block.b).address +=
          plan.relay.own[0] - (plan.relay.gathered[0] + shard.rank * plan.relay.bytes);
    }
    multiply(stream, block, shard.ready);
  }
  relay.finish();
  wait(stream.stored());
}

/// A block of sums starts one step past its owner, and has every chip's product in it when it gets there. While one
/// lane's is on its way, the MXUs work on another's.
void pass_sums(const Plan& plan) {
  const TourPlace& place = plan.relay.place;
  const uint32_t core = my_core();
  const auto c_type = static_cast<DataType>(plan.c_type);
  Allocator allocator;
  RemoteSemaphore arrived[] = {RemoteSemaphore(allocator), RemoteSemaphore(allocator)};
  MatmulStream<Chaining::kSums> stream(plan.block, allocator);
  for (uint32_t step = 1; step <= place.ranks; ++step) {
    for (uint64_t lane = 0; lane < plan.lanes && lane * plan.lane_cols < plan.cols_left; ++lane) {
      const uint64_t col = lane * plan.lane_cols;
      const auto way = static_cast<unsigned>((lane + core) % 2);
      MxuCommand block = block_of_rank(plan, table_entry(place.tour, place.origin(way, step)));
      block.n = smaller(block.n, plan.cols_left - col);
      block.b = block.transpose_b != 0 ? block.b.from(col, 0) : block.b.from(0, col * size_of(block.type));
      block.addend = block.c = block.c.from(0, col * sizeof(float));
      block.add = step > 1 ? 1 : 0;
      if (step == place.ranks) {
        block.c = plan.c.from(0, col * size_of(c_type));
        block.out_type = c_type;
      }
      stream.run(block, step > 1 ? arrived[way].next() : SemaphoreCount{});
      if (step < place.ranks) {
        remote_copy(way, {place.neighbours[way], core}, copy_rows(block.c, block.c, block.m, block.n * sizeof(float)),
                    arrived[way].signal(), {.wait = {stream.stored()}});
      }
    }
  }
  wait(stream.stored());
  remote_at(0).drain();
  remote_at(1).drain();
}

void multiply_blocks(const Plan& plan) {
  Allocator allocator;
  ProductStream stream(plan.block, allocator);
  for (uint64_t rank = 0; rank < plan.blocks; ++rank) {
    multiply(stream, block_of_rank(plan, rank));
  }
  wait(stream.stored());
}

// The products' semaphores come first.
constexpr unsigned kCoresMet = MatmulArguments::kSemaphores;
constexpr CollectiveResources kForCollective{.first_semaphore = kCoresMet + 1};
static_assert(kForCollective.first_semaphore + CollectiveArguments::kSemaphores + 1 == Plan::kSemaphores);

void tell_core(uint32_t core) {
  remote_signal({my_rank(), core}, SemaphoreCount::of(kCoresMet, 1));
  remote_at(remote::kSignalQueue).drain();
}

void fetch_collective(const Plan& plan, CollectiveArguments& collective) {
  dma_at(0).submit({plan.collective, reinterpret_cast<uintptr_t>(&collective), sizeof collective});
  dma_at(0).drain();
  asm volatile("" : : "r"(&collective) : "memory");
}

void gather_first(const Plan& plan) {
  if (my_core() == 0) {
    CollectiveArguments collective;
    fetch_collective(plan, collective);
    CollectiveEngine(kForCollective).run(collective);
    for (uint32_t core = 1; core < read_control(control::kCoreCount); ++core) {
      tell_core(core);
    }
  } else {
    wait(SemaphoreCount::of(kCoresMet, 1));
  }
  multiply_blocks(plan);
}

void load_narrowing(DataType from, DataType to) {
  using vpu::Builder;
  if (is_float(from)) {
    vpu_at().load(0, vpu::compile([](Builder& p) { p.columns(0, [&] { p.store(1, p.load(0)); }); }));
  } else if (is_float(to)) {
    vpu_at().load(
        0, vpu::compile([](Builder& p) { p.columns(0, [&] { p.store(1, vpu::cast<float>(p.load<int32_t>(0))); }); }));
  } else {
    vpu_at().load(0, vpu::compile([](Builder& p) {
                    p.columns(0, [&] { p.store(1, min(max(p.load<int32_t>(0), INT8_MIN), INT8_MAX)); });
                  }));
  }
}

/// The last block is converted to the end of its row, but stored only as far as c goes.
void narrow(const Plan& plan, const CollectiveArguments& collective) {
  const auto type = static_cast<DataType>(plan.c_type);
  const uint64_t cols = collective.row / sizeof(float);
  Allocator allocator;
  VectorStream stream(allocator);
  TwoBuffers wide(allocator, plan.narrow_block * sizeof(float));
  TwoBuffers narrowed(allocator, plan.narrow_block * size_of(type));
  const auto fetch = [&](uint64_t index) {
    const Extent block = block_of(plan.narrowed, plan.narrow_block, index);
    const Address buffer = wide.next();
    if (block.size > 0) {
      stream.fetch(buffer, {collective.out + block.start * sizeof(float)}, 1, block.size * sizeof(float));
    }
    return buffer;
  };
  Address next = fetch(0);
  load_narrowing(collective.type, type);
  for (uint64_t i = 0; i * plan.narrow_block < plan.narrowed; ++i) {
    const Extent block = block_of(plan.narrowed, plan.narrow_block, i);
    const Address from = next;
    const Address to = narrowed.next();
    stream.begin();
    next = fetch(i + 1);
    stream.compute({0,
                    static_cast<uint32_t>(blocks_in(block.size, cols)),
                    {VpuOperand::dense(from, cols, collective.type), VpuOperand::dense(to, cols, type)}});
    stream.store(plan.c.from(0, block.start * size_of(type)), to, 1, block.size * size_of(type));
  }
  stream.drain();
}

void scatter_after(const Plan& plan) {
  if (my_core() != 0) {
    multiply_blocks(plan);
    tell_core(0);
    return;
  }
  CollectiveArguments collective;
  fetch_collective(plan, collective);
  multiply_blocks(plan);
  wait(SemaphoreCount::of(kCoresMet, read_control(control::kCoreCount) - 1));
  CollectiveEngine(kForCollective).run(collective);
  if (plan.narrowed != 0) {
    narrow(plan, collective);
  }
}

}  // namespace

int kernel_main() {
  const auto plan = arguments<Plan>();
  switch (plan.method) {
    case Plan::Method::kRelayShards:
      relay_shards(plan);
      break;
    case Plan::Method::kPassSums:
      if (!is_empty(plan.block.product)) {
        pass_sums(plan);
      }
      break;
    case Plan::Method::kGatherFirst:
      gather_first(plan);
      break;
    case Plan::Method::kScatterAfter:
      scatter_after(plan);
      break;
  }
  return 0;
}
