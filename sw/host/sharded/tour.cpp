#include <fmt/core.h>

#include <systole/common/errors.hpp>
#include <systole/host/collective/member_grid.hpp>
#include <systole/host/sharded/tour.hpp>

namespace systole {

Tour::Tour(const Slice& slice)
    : ranks_(tour_of(slice.shape)),
      positions_(ranks_.size()),
      closed_(ranks_.size() > 2 && hops_between(slice.shape, ranks_.front(), ranks_.back()) == 1) {
  if (ranks_.size() > kMostRanks) {
    throw InputError(fmt::format("--slice {}: one product or attention is sharded over at most {} chips, not {}",
                                 slice.name(), kMostRanks, ranks_.size()));
  }
  for (std::uint32_t position = 0; position < ranks_.size(); ++position) {
    positions_[ranks_[position]] = position;
  }
}

Buffer Tour::table() const { return table_buffer("tour", std::as_bytes(std::span(ranks_))); }

hal::TourPlace Tour::place(unsigned rank, Address table) const {
  hal::TourPlace place{.tour = table,
                       .ranks = static_cast<std::uint32_t>(ranks_.size()),
                       .position = positions_[rank],
                       .closed = closed_ ? 1U : 0U};
  for (unsigned way = 0; way < 2; ++way) {
    place.neighbours[way] = ranks_[place.origin(1 - way, 1)];
  }
  return place;
}

Buffer scratch_buffer(std::string name, Bytes size) {
  // As floats it needs no values in a timing-only run.
  return {std::move(name), DataType::kF32, {ceil_div(size.count(), sizeof(float))}, Buffer::Role::kOutput};
}

Buffer table_buffer(std::string name, std::span<const std::byte> words, unsigned ranks) {
  const std::uint64_t count = words.size() / sizeof(std::uint32_t);
  Buffer buffer{std::move(name), DataType::kU32, {ranks == 0 ? count : count / ranks}, Buffer::Role::kControl};
  if (ranks != 0) {
    buffer.spread = Buffer::Spread::stacked(ranks, buffer.shape);
  }
  buffer.contents = Tensor{buffer.type, buffer.whole_shape(), {words.begin(), words.end()}};
  return buffer;
}

void require_semaphores_for(std::string_view kernel, const TpuConfig& tpu, unsigned needed) {
  if (tpu.core.semaphores < needed) {
    throw InputError(fmt::format("semaphores is {}, but {} needs {}", tpu.core.semaphores, kernel, needed));
  }
}

}  // namespace systole
