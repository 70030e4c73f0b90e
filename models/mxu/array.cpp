#include <fmt/format.h>

#include <string_view>
#include <systole/common/errors.hpp>
#include <systole/mxu/array.hpp>
#include <systole/mxu/pe_array.hpp>
#include <systole/mxu/tile_array.hpp>

namespace systole {
namespace {

void check_range(std::string_view setting, unsigned value, unsigned most) {
  if (value == 0 || value > most) {
    throw InputError(fmt::format("mxu.{} is {}; use 1 to {}", setting, value, most));
  }
}

}  // namespace

void check_array(const ArrayConfig& config) {
  check_range("rows", config.rows, kMaxArraySide);
  check_range("cols", config.cols, kMaxArraySide);
  check_range("buffers", config.buffers, 2);
  check_range("load_rate", config.load_rate, kMaxArraySide);
}

std::unique_ptr<Array> make_array(const ArrayConfig& config) {
  check_array(config);
  if (config.fidelity == Fidelity::kPe) {
    return std::make_unique<PeArray>(config);
  }
  return std::make_unique<TileArray>(config);
}

}  // namespace systole
