#pragma once

#include <map>
#include <string>
#include <systole/compiler/graph/graph.hpp>
#include <systole/compiler/stablehlo/syntax/module.hpp>
#include <vector>

namespace systole::compiler::stablehlo {

struct Imported {
  Graph graph{};  ///< Its ports are arg0 and on, and result0 and on.
  std::vector<std::string> notes{};

  /// The ports of 64-bit integers, which the graph has as u32 with a last axis of 2.
  std::map<std::string, DataType, std::less<>> long_ports{};
};

/// Throws InputError, with the line, for text that is not StableHLO. The module points into the text.
Module read_module(std::string_view text, std::string path);

/// The graph of its main function, for that many chips. Throws InputError for all that is not supported.
Imported import_module(const Module& module, unsigned chips);

}  // namespace systole::compiler::stablehlo
