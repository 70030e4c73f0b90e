#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace systole::compiler {

/// A convolution whose input includes its padding. A product is one of a 1 x 1 filter over M x 1 places.
struct TableLayer {
  std::string name;
  std::uint32_t line = 0;
  std::uint64_t height = 1;
  std::uint64_t width = 1;
  std::uint64_t filter_height = 1;
  std::uint64_t filter_width = 1;
  std::uint64_t channels = 1;
  std::uint64_t filters = 1;
  std::uint64_t stride = 1;
  bool depthwise = false;  ///< Each channel has `filters` of its own.

  std::uint64_t out_height() const { return (height - filter_height) / stride + 1; }
  std::uint64_t out_width() const { return (width - filter_width) / stride + 1; }
};

/// SCALE-Sim's topology.
struct LayerTable {
  std::filesystem::path path;
  std::vector<TableLayer> layers{};
  std::vector<std::string> warnings{};
};

/// Throws InputError, with the line and column.
LayerTable read_layer_table(const std::filesystem::path& path);

}  // namespace systole::compiler
