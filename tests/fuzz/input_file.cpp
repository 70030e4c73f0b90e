#include <sys/mman.h>
#include <unistd.h>

#include "targets.hpp"

namespace systole::fuzz {

std::filesystem::path input_file(std::string_view input) {
  static const int descriptor = memfd_create("input", 0);
  expect(ftruncate(descriptor, 0) == 0 && pwrite(descriptor, input.data(), input.size(), 0) == std::ssize(input));
  return "/proc/self/fd/" + std::to_string(descriptor);
}

}  // namespace systole::fuzz
