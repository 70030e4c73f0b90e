#include <fmt/core.h>

#include <algorithm>
#include <systole/config/text_file.hpp>
#include <systole/host/launch/gpu_arguments.hpp>
#include <systole/host/launch/gpu_steps.hpp>

namespace systole::launch {
namespace {

constexpr std::uint64_t kLastStream = 1023;
constexpr std::uint64_t kMostRegisters = 255;

/// Those of a launch, then `more`.
Names launch_keys(const Names& more) {
  Names keys{"kernel",       "entry",     "grid", "block",  "cluster",
             "shared_bytes", "registers", "args", "launch", "sampled_steps"};
  keys.insert(keys.end(), more.begin(), more.end());
  return keys;
}

ptx::Dim3 dimensions_in(const YamlLeaf& leaf) {
  const std::string form = fmt::format("{} is a list of one to three sizes, x first, like [4, 2]", leaf.key);
  Shape sizes = leaf.form == Form::kScalar ? Shape{count_of(leaf, 1, UINT32_MAX)} : shape_of(leaf, form);
  if (sizes.empty() || sizes.size() > 3) {
    refuse(leaf, form);
  }
  if (std::ranges::max(sizes) > UINT32_MAX) {
    refuse(leaf, fmt::format("{} is {}; each size must fit in 32 bits", leaf.key, to_text(sizes)));
  }
  sizes.resize(3, 1);
  return {static_cast<std::uint32_t>(sizes[0]), static_cast<std::uint32_t>(sizes[1]),
          static_cast<std::uint32_t>(sizes[2])};
}

LaunchMode mode_in(const YamlLeaf* leaf) {
  if (leaf == nullptr) {
    return LaunchMode::kStream;
  }
  const auto* found = std::ranges::find(kModeNames, lower_case(scalar(*leaf)));
  if (found == kModeNames.end()) {
    refuse_unknown(*leaf, "launch", leaf->text, {kModeNames.begin(), kModeNames.end()});
  }
  return static_cast<LaunchMode>(found - kModeNames.begin());
}

class StepReader {
 public:
  StepReader(Leaves file, std::filesystem::path folder, const Names& buffers)
      : folder_(std::move(folder)), buffers_(buffers) {
    std::ranges::copy_if(file, std::back_inserter(top_),
                         [](const YamlLeaf& leaf) { return outer_key(leaf) != "buffers"; });
  }

  GpuLaunch read() {
    allow_keys(top_, gpu_file_keys());
    const YamlLeaf* list = leaf_named(top_, "steps");
    if (list == nullptr) {
      return {launch_in({}, *leaf_named(top_, "kernel"))};
    }
    if (list->items.empty()) {
      refuse(*list, kStepForms);
    }
    for (const std::vector<YamlLeaf>& item : list->items) {
      steps_.push_back(step_in(item));
    }
    return steps_;
  }

 private:
  static constexpr std::string_view kStepForms =
      "steps is a list of launches and copies, like [{copy: a, to: device}, {grid: [4], block: [128], args: [a]}]";

  /// A step's own, or else the file's.
  const YamlLeaf* inherited(Leaves own, std::string_view key) const {
    const YamlLeaf* leaf = leaf_named(own, key);
    return leaf != nullptr ? leaf : leaf_named(top_, key);
  }

  GpuStep step_in(Leaves item) const {
    if (item.front().key.empty()) {
      refuse(item.front(), kStepForms);
    }
    const bool copies = leaf_named(item, "copy") != nullptr;
    allow_keys(item, copies ? Names{"copy", "to", "name", "stream", "after", "launch"}
                            : launch_keys({"name", "stream", "after", "copy"}));
    GpuStep step = copies ? copy_in(item) : launch_in(item, item.front());
    if (const YamlLeaf* name = leaf_named(item, "name")) {
      step.name = one_line(scalar(*name));
    }
    if (const YamlLeaf* stream = leaf_named(item, "stream")) {
      step.stream = static_cast<unsigned>(count_of(*stream, 0, kLastStream));
    }
    if (const YamlLeaf* after = leaf_named(item, "after"); after != nullptr && after->form == Form::kScalar) {
      wait_for(*after, step);
    } else if (after != nullptr) {
      for (const std::vector<YamlLeaf>& name : after->items) {
        if (!name.front().key.empty() || name.front().form != Form::kScalar) {
          refuse(*after, "after is a list of the names of earlier steps, like [load, scale]");
        }
        wait_for(name.front(), step);
      }
    }
    return step;
  }

  void wait_for(const YamlLeaf& name, GpuStep& step) const {
    Names earlier;
    const std::string wanted = one_line(name.text);
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      if (steps_[i].name == wanted) {
        step.after.push_back(i);
      }
      if (std::ranges::count(earlier, steps_[i].name) == 0) {
        earlier.push_back(steps_[i].name);
      }
    }
    if (std::ranges::count(earlier, wanted) == 0) {
      refuse_unknown(name, "earlier step", wanted, earlier);
    }
  }

  GpuStep copy_in(Leaves item) const {
    BufferCopy copy{buffer_named(*leaf_named(item, "copy"), buffers_)};
    const YamlLeaf* to = leaf_named(item, "to");
    if (to == nullptr) {
      refuse(item.front(), "a copy needs \"to: device\" or \"to: host\"");
    }
    if (const std::string place = lower_case(scalar(*to)); place == "host") {
      copy.way = BufferCopy::Way::kToHost;
    } else if (place != "device") {
      refuse_unknown(*to, "destination", to->text, {"device", "host"});
    }
    if (const YamlLeaf* own = leaf_named(item, "launch"); mode_in(own) >= LaunchMode::kProgrammatic) {
      refuse(*own, "only a kernel can be launched programmatically, or as a collective; a copy takes stream or graph");
    }
    const bool in_graph = mode_in(inherited(item, "launch")) == LaunchMode::kGraph;
    return {.name = copy.default_name(),
            .work = copy,
            .mode = in_graph ? LaunchMode::kGraph : LaunchMode::kStream,
            .origin = item.front().origin};
  }

  GpuStep launch_in(Leaves own, const YamlLeaf& place) const {
    KernelCall call;
    const auto given = [&](const char* key) {
      const YamlLeaf* leaf = inherited(own, key);
      if (leaf != nullptr) {
        call.origins[key] = leaf->origin;
      }
      return leaf;
    };
    const auto needed = [&](const char* key, std::string_view example) -> const YamlLeaf& {
      const YamlLeaf* leaf = given(key);
      if (leaf == nullptr) {
        refuse(place, fmt::format("the launch has no {0}; add one, like \"{0}: {1}\"", key, example));
      }
      return *leaf;
    };
    const YamlLeaf& kernel = needed("kernel", "kernel.ptx");
    call.ptx = folder_ / scalar(kernel);
    if (!is_gpu_kernel(call.ptx)) {
      refuse(kernel, "a step runs on a GPU, so its kernel is a .ptx or a .cu file");
    }
    call.grid = dimensions_in(needed("grid", "[4, 2]"));
    call.block = dimensions_in(needed("block", "[128]"));
    if (const YamlLeaf* entry = given("entry")) {
      call.entry = scalar(*entry);
    }
    if (const YamlLeaf* cluster = given("cluster")) {
      call.cluster = dimensions_in(*cluster);
    }
    if (const YamlLeaf* shared = given("shared_bytes")) {
      call.shared = Bytes{count_of(*shared, 0, UINT32_MAX)};
    }
    if (const YamlLeaf* registers = given("registers")) {
      call.registers = static_cast<unsigned>(count_of(*registers, 1, kMostRegisters));
    }
    if (const YamlLeaf* sampled = given("sampled_steps")) {
      call.sampled_steps = static_cast<std::uint32_t>(count_of(*sampled, 1, INT32_MAX));
    }
    if (const YamlLeaf* arguments = given("args")) {
      call.arguments = read_gpu_arguments(*arguments, buffers_);
    }
    return {.name = call.entry.empty() ? call.ptx.stem().string() : call.entry,
            .work = call,
            .mode = mode_in(inherited(own, "launch")),
            .origin = place.origin};
  }

  std::filesystem::path folder_;
  const Names& buffers_;
  std::vector<YamlLeaf> top_;
  GpuLaunch steps_;
};

}  // namespace

bool is_gpu_kernel(const std::filesystem::path& path) {
  const std::string extension = lower_case(path.extension().string());
  return extension == ".ptx" || extension == ".cu";
}

Names gpu_file_keys() { return launch_keys({"buffers", "steps"}); }

GpuLaunch read_gpu_steps(Leaves file, const std::filesystem::path& folder, const Names& buffers) {
  return StepReader(file, folder, buffers).read();
}

}  // namespace systole::launch
