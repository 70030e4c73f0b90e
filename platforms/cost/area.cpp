#include <systole/cost/area.hpp>
#include <systole/pod/ici_settings.hpp>

namespace systole {
namespace {

/// Reads a description's counts and sizes as reals, and prices them in mm².
class Floorplan {
 public:
  explicit Floorplan(const Description& description) : description_(description) {}

  std::vector<AreaRecord::Part> parts() {
    if (description_.kind == "gpu") {
      add_sms();
    } else if (description_.kind == "tpu") {
      add_tensor_cores();
    } else if (description_.kind == "array") {
      add_mxus(1);
    }
    if (description_.has("hbm.bandwidth")) {
      add("hbm_interface", rate("hbm.bandwidth") / rate("area.hbm_interface_rate"), "area.hbm_interface_mm2");
    }
    if (description_.has("pcie.bandwidth")) {
      add("link_interface", link_bandwidth() / rate("area.link_interface_rate"), "area.link_interface_mm2");
    }
    add("other", 1, "area.other_mm2");
    return parts_;
  }

 private:
  static constexpr double kWord = 4;

  double count(std::string_view key) const { return static_cast<double>(description_.count(key)); }
  double size(std::string_view key) const { return description_.get<Bytes>(key).real(); }
  double rate(std::string_view key) const { return description_.get<Bandwidth>(key).real(); }

  void add(std::string_view name, double how_many, std::string_view price) {
    const double mm2 = how_many * description_.ratio(price) / (price.ends_with("_um2") ? 1e6 : 1);
    if (mm2 > 0) {
      parts_.push_back({std::string(name), mm2});
    }
  }

  void add_sram(std::string_view name, double bytes) { add(name, bytes / (1_MiB).real(), "area.sram_mib_mm2"); }

  void add_mxus(double cores) {
    add("mxu", cores * count("mxu.count") * count("mxu.rows") * count("mxu.cols") * count("mxu.bf16_rate"),
        "area.pe_um2");
  }

  void add_tensor_cores() {
    const double cores = count("cores");
    const double lanes = cores * count("vpu.count") * count("vpu.sublanes") * count("vpu.lanes");
    add_mxus(cores);
    add_sram("accumulators", cores * count("mxu.count") * count("mxu.accumulator_rows") * count("mxu.cols") * kWord *
                                 count("mxu.buffers"));
    add("vpu", lanes * (count("vpu.alu_slots") + count("vpu.transcendental_slots")), "area.lane_um2");
    add_sram("registers", lanes * count("vpu.registers") * kWord);
    add_sram("vmem", cores * size("vmem.size"));
    add_sram("cmem", size("cmem.size"));
    add_sram("scalar_memory", cores * (size("scalar.data_memory") + size("scalar.instruction_memory")));
    add("control", cores, "area.core_mm2");
  }

  void add_sms() {
    const double sms = count("sm.count");
    const double lanes = count("sm.float_lanes") + count("sm.integer_lanes") + count("sm.half_lanes") +
                         count("sm.special_lanes") + 2 * count("sm.double_lanes");
    add("tensor_cores", sms * count("tensor.rate"), "area.pe_um2");
    add("lanes", sms * lanes, "area.lane_um2");
    add_sram("registers", sms * count("sm.registers") * kWord);
    add_sram("l1", sms * size("sm.l1_size"));
    add_sram("l2", size("l2.size"));
    add("control", sms, "area.core_mm2");
  }

  /// Out of one chip, over all its links.
  double link_bandwidth() const {
    return rate("pcie.bandwidth") + (description_.has("nvlink.bandwidth") ? rate("nvlink.bandwidth") : 0) +
           (description_.has("ici.pod") ? ici_config(description_).ports * rate("ici.bandwidth") : 0);
  }

  const Description& description_;
  std::vector<AreaRecord::Part> parts_;
};

}  // namespace

AreaRecord estimate_area(const Description& description, unsigned chips) {
  return {Floorplan(description).parts(), chips};
}

}  // namespace systole
