#include <algorithm>
#include <systole/cost/area.hpp>
#include <systole/cost/energy.hpp>

namespace systole {
namespace {

class EnergyMeter {
 public:
  using Kind = EnergyRecord::Kind;

  EnergyMeter(const Description& description, EnergyRecord& into) : description_(description), into_(into) {}

  void add(const UnitRecord& unit) {
    unit_ = &unit;
    into_.unit_joules.push_back(0);
    const double bytes = counted("read_bytes") + counted("write_bytes");
    if (unit.kind == "mxu") {
      add_mxu();
    } else if (unit.kind == "vpu") {
      const double operations =
          counted("alu_operations") + counted("transcendental_operations") + counted("cross_lane_operations");
      charge("vpu", "lane_operations", Kind::kArithmetic, operations * setting("vpu.sublanes") * setting("vpu.lanes"),
             "energy.lane_pj");
    } else if (unit.kind == "scalar") {
      charge("scalar", "instructions", Kind::kArithmetic, counted("instructions"), "energy.instruction_pj");
    } else if (unit.kind == "sm") {
      add_sm();
    } else if (unit.kind == "dma") {
      charge("dma", "bytes", Kind::kOnChip, std::max(counted("read_bytes"), counted("write_bytes")),
             "energy.dma_byte_pj");
    } else if (unit.kind == "remote_dma") {
      // Each byte crosses the sender's chip to its port, and then the peer's.
      charge("dma", "bytes", Kind::kOnChip, 2 * counted("read_bytes"), "energy.dma_byte_pj");
    } else if (unit.kind == "cache") {
      charge("l2", "bytes", Kind::kOnChip, bytes, "energy.l2_byte_pj");
    } else if (unit.kind == "dram") {
      charge("hbm", "bytes", Kind::kDram, counted("burst_read_bytes") + counted("burst_write_bytes"),
             "energy.hbm_byte_pj");
      charge("hbm", "activates", Kind::kDram, counted("activates"), "energy.hbm_activate_pj");
    } else if (unit.name.ends_with(".vmem")) {
      charge("vmem", "bytes", Kind::kOnChip, bytes, "energy.vmem_byte_pj");
    } else if (unit.name.ends_with(".cmem")) {
      charge("cmem", "bytes", Kind::kOnChip, bytes, "energy.cmem_byte_pj");
    } else if (unit.name.ends_with(".pcie")) {
      charge("pcie", "bytes", Kind::kLinks, bytes, "energy.pcie_byte_pj");
    } else if (unit.kind == "link") {
      charge("link", "bytes", Kind::kLinks, counted("bytes") + counted("overhead_bytes"), "energy.link_byte_pj");
    }
  }

 private:
  /// Of L1 and shared memory, in a pass.
  static constexpr double kPassWidth = 128;

  double counted(std::string_view counter) const { return static_cast<double>(unit_->counter(counter)); }
  double setting(std::string_view key) const { return static_cast<double>(description_.count(key)); }

  void add_mxu() {
    const double all = counted("multiply_adds");
    const double narrow = counted("multiply_adds_8bit");
    charge("mxu", "multiply_adds", Kind::kArithmetic, all - narrow, "energy.multiply_add_pj");
    charge("mxu", "multiply_adds_8bit", Kind::kArithmetic, narrow, "energy.multiply_add_8bit_pj");
    charge("mxu", "padding", Kind::kArithmetic, counted("padded_multiply_adds") - all, "energy.padding_pj");
  }

  /// A pipe's cycles count all its lanes, active or not.
  void add_sm() {
    double lanes = 0;
    for (const std::string pipe : {"float", "integer", "half", "special"}) {
      lanes += counted(pipe + "_cycles") * setting("sm." + pipe + "_lanes");
    }
    charge("tensor_cores", "multiply_adds", Kind::kArithmetic, counted("tensor_cycles") * setting("tensor.rate"),
           "energy.multiply_add_pj");
    charge("sm", "warp_instructions", Kind::kArithmetic, counted("warp_instructions"), "energy.warp_instruction_pj");
    charge("sm", "lane_operations", Kind::kArithmetic, lanes, "energy.lane_pj");
    charge("sm", "double_lane_operations", Kind::kArithmetic, counted("double_cycles") * setting("sm.double_lanes"),
           "energy.double_lane_pj");
    charge("l1", "bytes", Kind::kOnChip, counted("load_store_cycles") * kPassWidth, "energy.l1_byte_pj");
  }

  void charge(std::string_view role, std::string_view name, Kind kind, double count, std::string_view price_key) {
    if (count <= 0) {
      return;
    }
    std::vector<EnergyRecord::Activity>& all = into_.activities;
    auto activity = std::ranges::find_if(all, [&](const auto& its) { return its.unit == role && its.name == name; });
    if (activity == all.end()) {
      activity = all.insert(activity, {std::string(role), std::string(name), kind, 0, std::string(price_key),
                                       description_.ratio(price_key)});
    }
    activity->count += count;
    into_.unit_joules.back() += count * activity->picojoules_each * 1e-12;
  }

  const Description& description_;
  EnergyRecord& into_;
  const UnitRecord* unit_ = nullptr;
};

}  // namespace

EnergyRecord estimate_energy(const Description& description, std::span<const UnitRecord> units, Cycles length,
                             unsigned chips) {
  EnergyRecord energy;
  EnergyMeter meter(description, energy);
  for (const UnitRecord& unit : units) {
    meter.add(unit);
  }
  energy.seconds = length.real() / description.get<Frequency>("clock").real();
  energy.static_watts = chips * (description.ratio("energy.static_w") +
                                 description.ratio("energy.static_w_per_mm2") * estimate_area(description).chip_mm2());
  for (const Description::Entry& entry : description.entries) {
    if (entry.key.starts_with("energy.") && entry.mark == Mark::kFitted) {
      energy.fitted.push_back(entry.key);
    }
  }
  return energy;
}

}  // namespace systole
