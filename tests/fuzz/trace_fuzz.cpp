#include <systole/host/trace/trace_reader.hpp>

#include "targets.hpp"

namespace systole::fuzz {

void fuzz_trace(std::string_view input) {
  constexpr Bytes kCapacity = 4_GiB;
  TraceReader reader(input_file(input), kCapacity);
  while (const std::optional<DramRequest> request = reader.next()) {
    expect(request->address < kCapacity.count());
  }
}

}  // namespace systole::fuzz
