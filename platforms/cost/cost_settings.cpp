#include <systole/cost/cost_settings.hpp>

namespace systole {
namespace {

struct CostSetting {
  std::string_view key;
  std::string_view kinds;  ///< Of the platforms that have it.
  std::string_view usual;
  std::string_view about;
};

constexpr double kHighestCost = 1e6;

constexpr CostSetting kCostSettings[] = {
    {"energy.multiply_add_pj", "tpu array gpu", "0.4", "A 16-bit multiply-add in an MXU or a tensor core"},
    {"energy.multiply_add_8bit_pj", "tpu array", "0.2", "Likewise in i8 or fp8"},
    {"energy.padding_pj", "tpu array", "0.05", "A step of a PE that holds no operand"},
    {"energy.lane_pj", "tpu gpu", "1.2", "A 32-bit operation in one lane"},
    {"energy.double_lane_pj", "gpu", "5", "Likewise in f64"},
    {"energy.instruction_pj", "tpu", "10", "An instruction of the scalar core"},
    {"energy.warp_instruction_pj", "gpu", "150", "Issuing a warp's instruction, and reading its registers"},
    {"energy.vmem_byte_pj", "tpu", "4", "A byte read from or written to VMEM"},
    {"energy.cmem_byte_pj", "tpu", "12", "Likewise for CMEM"},
    {"energy.l1_byte_pj", "gpu", "1.25", "Likewise for L1 or shared memory"},
    {"energy.l2_byte_pj", "gpu", "12", "Likewise for L2, with the crossbar"},
    {"energy.dma_byte_pj", "tpu gpu", "8", "A byte that an engine carries across the chip"},
    {"energy.hbm_byte_pj", "tpu gpu dram", "28", "A byte on device memory's bus"},
    {"energy.hbm_activate_pj", "tpu gpu dram", "900", "Opening and closing a row"},
    {"energy.pcie_byte_pj", "tpu gpu", "80", "A byte to or from the host"},
    {"energy.link_byte_pj", "tpu gpu", "40", "A byte over one link between chips, with the packets' overhead"},
    {"energy.static_w", "tpu array gpu dram", "0", "What a chip and its memory draw when idle, besides the next"},
    {"energy.static_w_per_mm2", "tpu array gpu dram", "0.1", "Leakage and clocks, for the estimated area"},
    {"area.pe_um2", "tpu array gpu", "500", "For each 16-bit multiply-add that a chip can do in a cycle"},
    {"area.lane_um2", "tpu gpu", "3000", "A 32-bit ALU of one lane"},
    {"area.sram_mib_mm2", "tpu gpu", "0.6", "A MiB of SRAM, cache or registers"},
    {"area.core_mm2", "tpu gpu", "1.5", "The rest of a TensorCore or an SM"},
    {"area.hbm_interface_mm2", "tpu gpu dram", "12", "One interface to device memory"},
    {"area.link_interface_mm2", "tpu gpu", "5", "One interface to the host or to another chip"},
    {"area.other_mm2", "tpu array gpu dram", "0", "The rest of a chip"},
};

}  // namespace

Schema with_cost_settings(Schema schema) {
  for (const CostSetting& row : kCostSettings) {
    if (row.kinds.find(schema.kind) == std::string_view::npos) {
      continue;
    }
    schema.settings.push_back(Setting::ratio(row.key, 0, kHighestCost, row.about).or_default(row.usual));
    if (row.key.ends_with("_interface_mm2")) {
      const bool hbm = row.key.starts_with("area.hbm");
      schema.settings.push_back(Setting::quantity(hbm ? "area.hbm_interface_rate" : "area.link_interface_rate",
                                                  Bandwidth{1'000'000}, 100'000_GBps,
                                                  "What one such interface carries; more takes area in proportion")
                                    .or_default(hbm ? "400GB/s" : "50GB/s"));
    }
  }
  return schema;
}

}  // namespace systole
