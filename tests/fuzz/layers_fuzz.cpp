#include <systole/compiler/layers/layer_table.hpp>

#include "targets.hpp"

namespace systole::fuzz {

void fuzz_layers(std::string_view input) {
  for (const compiler::TableLayer& layer : compiler::read_layer_table(input_file(input)).layers) {
    expect(layer.out_height() >= 1 && layer.out_height() <= layer.height);
    expect(layer.out_width() >= 1 && layer.out_width() <= layer.width);
    expect(layer.channels > 0 && layer.filters > 0);
  }
}

}  // namespace systole::fuzz
