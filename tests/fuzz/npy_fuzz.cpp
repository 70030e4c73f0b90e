#include <systole/host/npy.hpp>

#include "targets.hpp"

namespace systole::fuzz {

void fuzz_npy(std::string_view input) {
  NpyReader reader(input_file(input));
  for (const DataType type : {reader.type(), DataType::kBf16, DataType::kI8}) {
    allow_refusal([&] { expect(reader.read(type).shape == reader.shape()); });
  }
}

}  // namespace systole::fuzz
