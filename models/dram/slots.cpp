#include <systole/dram/slots.hpp>

namespace systole::dram {

Span Slots::fill(Picoseconds from, Picoseconds length) {
  unsigned kept = count_ - 1;
  while (kept > 0 && gap(kept - 1).to > from) {
    --kept;
  }
  const Span first = gap(kept);
  const Picoseconds start = std::max(from, first.from);
  if (length == 0_ps) {
    return {start, start};
  }
  if (start > first.from) {
    gap(kept++).to = start;
    if (start + length < first.to) {
      insert(kept, {start + length, first.to});
      return {start, start + length};
    }
    length -= first.to - start;
  }

  Picoseconds end = first.to;
  unsigned next = kept;
  for (; next < count_ && length > 0_ps; ++next) {
    Span& free = gap(next);
    const Picoseconds taken = std::min(length, free.to - free.from);
    length -= taken;
    end = free.from += taken;
    if (free.from < free.to) {
      break;
    }
  }
  if (next > kept) {
    while (next < count_) {
      gap(kept++) = gap(next++);
    }
    count_ = kept;
  }
  if (length > 0_ps) {
    end = end_ += length;
  }
  return {start, end};
}

}  // namespace systole::dram
