#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <systole/compiler/plan/storage.hpp>

namespace systole::compiler {
namespace {

/// Room that is handed out and given back. It grows at its end.
class Arena {
 public:
  std::uint64_t size() const { return size_; }

  /// From the tightest gap.
  std::uint64_t take(std::uint64_t bytes) {
    auto best = gaps_.end();
    for (auto gap = gaps_.begin(); gap != gaps_.end(); ++gap) {
      best = gap->second >= bytes && (best == gaps_.end() || gap->second < best->second) ? gap : best;
    }
    if (best == gaps_.end() && !gaps_.empty() && gaps_.rbegin()->first + gaps_.rbegin()->second == size_) {
      best = std::prev(gaps_.end());
    }
    if (best == gaps_.end()) {
      size_ += bytes;
      return size_ - bytes;
    }
    const auto [start, length] = *best;
    gaps_.erase(best);
    if (length > bytes) {
      gaps_[start + bytes] = length - bytes;
    }
    size_ = std::max(size_, start + bytes);
    return start;
  }

  void give_back(std::uint64_t start, std::uint64_t bytes) {
    if (const auto after = gaps_.find(start + bytes); after != gaps_.end()) {
      bytes += after->second;
      gaps_.erase(after);
    }
    const auto gap = gaps_.emplace(start, bytes).first;
    if (gap != gaps_.begin() && std::prev(gap)->first + std::prev(gap)->second == start) {
      std::prev(gap)->second += bytes;
      gaps_.erase(gap);
    }
  }

 private:
  std::map<std::uint64_t, std::uint64_t> gaps_;  ///< Lengths, by start.
  std::uint64_t size_ = 0;
};

Buffer buffer_for(const PlanPort& port, const PlanBuffer& planned, Buffer::Role role) {
  Buffer buffer{port.port.name, planned.type, port.shape, role};
  buffer.place = planned.on_host ? Buffer::Place::kHost : Buffer::Place::kHbm;
  if (const auto& blocks = port.port.blocks) {
    buffer.spread = {blocks->whole, [starts = blocks->starts, size = port.shape](unsigned rank) {
                       return Buffer::Spread::Block{starts.at(rank), size};
                     }};
  }
  return buffer;
}

void add_ports(Job& job, const Plan& plan, std::vector<std::optional<Location>>& locations) {
  for (const PlanPort& port : plan.inputs) {
    const PlanBuffer& planned = plan.buffers[port.buffer];
    locations[port.buffer] = {job.buffers.size()};
    job.buffers.push_back(
        buffer_for(port, planned, planned.is_control ? Buffer::Role::kControl : Buffer::Role::kInput));
    job.buffers.back().contents = port.port.usual;
  }
  for (const PlanPort& port : plan.outputs) {
    const PlanBuffer& planned = plan.buffers[port.buffer];
    Buffer buffer = buffer_for(port, planned, Buffer::Role::kOutput);
    if (locations[port.buffer]) {
      buffer.same_as = locations[port.buffer]->buffer;
    } else {
      locations[port.buffer] = {job.buffers.size()};
      if (planned.is_control) {
        buffer.role = Buffer::Role::kControl;
        buffer.contents = Tensor::zeros(buffer.type, buffer.whole_shape());
      }
    }
    job.buffers.push_back(std::move(buffer));
  }
}

}  // namespace

Packing pack(std::span<const Lifetime> lifetimes, Bytes alignment) {
  std::vector<std::size_t> order(lifetimes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t index) { return std::pair(lifetimes[index].first_step, index); });
  const auto room = [&](std::size_t index) {
    return round_up(std::max<std::uint64_t>(lifetimes[index].size.count(), 1), alignment.count());
  };
  Packing packing{std::vector<std::uint64_t>(lifetimes.size())};
  Arena arena;
  std::multimap<std::uint32_t, std::size_t> alive;
  for (const std::size_t index : order) {
    for (; !alive.empty() && alive.begin()->first < lifetimes[index].first_step; alive.erase(alive.begin())) {
      arena.give_back(packing.offsets[alive.begin()->second], room(alive.begin()->second));
    }
    packing.offsets[index] = arena.take(room(index));
    alive.emplace(lifetimes[index].last_step, index);
  }
  packing.size = Bytes{arena.size()};
  return packing;
}

std::vector<std::optional<Location>> add_buffers(Job& job, const Plan& plan, const std::vector<bool>& elsewhere,
                                                 std::uint32_t slack) {
  constexpr Bytes kAlignment{1024};
  std::vector<std::optional<Location>> locations(plan.buffers.size());
  add_ports(job, plan, locations);
  for (BufferId id = 0; id < plan.buffers.size(); ++id) {
    if (const PlanBuffer& planned = plan.buffers[id]; planned.tensor) {
      const Tensor& tensor = plan.tensors[*planned.tensor];
      locations[id] = {job.buffers.size()};
      job.buffers.push_back({fmt::format("constant{}", *planned.tensor), tensor.type, tensor.shape,
                             planned.is_control ? Buffer::Role::kControl : Buffer::Role::kInput, 0, tensor});
    }
  }
  for (const bool control : {true, false}) {
    std::vector<BufferId> ids;
    std::vector<Lifetime> lifetimes;
    for (BufferId id = 0; id < plan.buffers.size(); ++id) {
      const PlanBuffer& planned = plan.buffers[id];
      if (planned.is_temporary() && planned.is_control == control && (id >= elsewhere.size() || !elsewhere[id])) {
        ids.push_back(id);
        lifetimes.push_back({planned.size(), planned.first_step, planned.last_step + slack});
      }
    }
    const Packing packing = pack(lifetimes, control ? Bytes{16} : kAlignment);
    for (std::size_t i = 0; i < ids.size(); ++i) {
      locations[ids[i]] = {job.buffers.size(), packing.offsets[i]};
    }
    const Shape words{packing.size.count() / 4};
    if (!ids.empty()) {
      job.buffers.push_back(control ? Buffer{"indices", DataType::kI32, words, Buffer::Role::kControl, 0,
                                             Tensor::zeros(DataType::kI32, words)}
                                    : Buffer{"workspace", DataType::kF32, words, Buffer::Role::kOutput});
    }
  }
  return locations;
}

}  // namespace systole::compiler
