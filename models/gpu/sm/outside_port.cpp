#include <algorithm>
#include <systole/sm/outside_port.hpp>

namespace systole::sm {

void OutsidePort::add(OutsideAccess access) {
  Job& job = waiting_.emplace_back(Job{std::move(access), added_++});
  for (const AddressRange& piece : job.access.pieces) {
    job.from = std::min(job.from, piece.base);
    job.to = std::max(job.to, piece.base + piece.size.count());
  }
}

void OutsidePort::start(Job& job, Direction direction) {
  std::span data(job.access.data);
  for (const AddressRange& piece : job.access.pieces) {
    const StridedRange range = StridedRange::contiguous(piece.base, piece.size);
    const std::span<std::byte> its = data.first(values_ ? piece.size.count() : 0);
    job.last = direction == Direction::kRead ? port_.read(range, its, job.number) : port_.write(range, its, job.number);
    data = data.subspan(its.size());
  }
}

std::optional<Cycles> OutsidePort::advance(Cycles now, const std::function<void(OutsideAccess)>& finished) {
  using Kind = OutsideAccess::Kind;
  for (bool moved = true; moved && !port_.error();) {
    moved = false;
    for (auto job = running_.begin(); job != running_.end();) {
      if (!port_.done(*job->last)) {
        ++job;
      } else if (job->access.kind == Kind::kUpdate && job->last->direction == Direction::kRead) {
        job->access.modify(job->access.data);
        start(*job, Direction::kWrite);
      } else {
        finished(std::move(job->access));
        job = running_.erase(job);
      }
    }
    const auto blocks = [this](const Job& earlier) {
      const Job& next = waiting_.front();
      return earlier.from < next.to && next.from < earlier.to &&
             (earlier.access.kind != Kind::kRead || next.access.kind != Kind::kRead);
    };
    while (!waiting_.empty() && waiting_.front().access.start <= now && std::ranges::none_of(running_, blocks)) {
      running_.splice(running_.end(), waiting_, waiting_.begin());
      start(running_.back(), running_.back().access.kind == Kind::kWrite ? Direction::kWrite : Direction::kRead);
      moved = true;
    }
  }
  const bool early = !waiting_.empty() && waiting_.front().access.start > now;
  return early ? std::optional(waiting_.front().access.start) : std::nullopt;
}

std::string OutsidePort::place_of(std::uint64_t number) const {
  const auto job = std::ranges::find(running_, number, &Job::number);
  return job == running_.end() ? "an access" : job->access.place;
}

}  // namespace systole::sm
