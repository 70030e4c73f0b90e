#include <algorithm>
#include <systole/scalar/watchdog.hpp>

namespace systole {

void Watchdog::on_finished(std::string_view unit, const Command& command, Cycles /*at*/) {
  constexpr std::uint64_t kGoldenRatio = 0x9e37'79b9'7f4a'7c15;
  constexpr std::uint64_t kBytesPerWork = 32;
  std::uint64_t hash = 0;
  for (const char letter : unit.substr(0, unit.find('.'))) {  // The same operands on another chip are new.
    hash = (hash ^ static_cast<unsigned char>(letter)) * kGoldenRatio;
  }
  std::uint64_t work = 0;
  for (const auto* ranges : {&command.reads, &command.writes}) {
    for (const StridedRange& range : *ranges) {
      for (const std::uint64_t word : {range.base, range.size().count()}) {
        hash = (hash ^ hash >> 32U ^ word) * kGoldenRatio;
      }
      work += range.size().count() / kBytesPerWork;
    }
  }
  // However large a command is, repeating it a few times is no endless loop.
  auto seen = seen_[hash >> (64 - kHashBits)];
  work_ = seen ? work_ + std::min(work, kLimit / 256) : 0;
  seen = true;
}

}  // namespace systole
