#include <fmt/core.h>

#include <systole/common/errors.hpp>
#include <systole/compiler/compile.hpp>
#include <systole/compiler/graph/builder.hpp>
#include <systole/compiler/layers/table_workload.hpp>

namespace systole::compiler {
namespace {

constexpr double kMostLayerElements = 1e15;

/// What the layers of a table share.
struct LayerSetup {
  std::uint64_t batch = 1;
  DataType type = DataType::kBf16;
  DataType result = DataType::kBf16;
  bool unrolled = false;  ///< Each window already lies in a row of its own, as on an ideal memory it may.
};

LayerSetup layer_setup(const WorkloadRequest& request, const PlatformConfig& platform) {
  const auto* tpu = std::get_if<TpuConfig>(&platform);
  const bool is_gpu = std::holds_alternative<GpuConfig>(platform);
  const bool floats = is_gpu || mxu_of(platform).floats;
  const DataType type = request.type("dtype").value_or(floats ? DataType::kBf16 : DataType::kI8);
  require(type == DataType::kI8 || (floats && hal::is_float(type)), "--dtype",
          floats ? "give i8 or a float type" : "this platform's MXU multiplies only i8 (mxu.floats is false)");
  const bool narrows = hal::is_float(type) || is_gpu || (tpu != nullptr && tpu->core.vpu);
  return {request.size("batch", {}, 1), type, narrows ? type : DataType::kI32, !is_gpu && tpu == nullptr};
}

void add_table_layer(Builder& builder, const TableLayer& layer, const LayerSetup& setup, std::size_t number) {
  const auto input = [&](std::string_view name, const Shape& shape) {
    double elements = 1;
    for (const std::uint64_t size : shape) {
      elements *= static_cast<double>(size);
    }
    require(elements * static_cast<double>(layer.filters) < kMostLayerElements, layer.name,
            "it is too large for any memory");
    return builder.input({.name = fmt::format("{}{}", name, number)}, setup.type, shape);
  };
  const std::uint64_t groups = layer.depthwise ? layer.channels : 1;
  const std::uint64_t depth = layer.channels / groups;
  const std::uint64_t window = layer.filter_height * layer.filter_width;
  const bool is_product = layer.stride == 1 && layer.filter_height == 1 && layer.filter_width == 1;
  const bool spans_rows = layer.stride == 1 && layer.filter_height == 1 && layer.filter_width == layer.width;
  Value sums{};
  if (setup.unrolled && layer.depthwise) {
    const Value x = input("x", {groups, setup.batch, layer.out_height(), layer.out_width(), window});
    sums = builder.dot(x, input("w", {groups, window, layer.filters}), {{0}, {0}, {4}, {1}});
  } else if (!layer.depthwise && (setup.unrolled || is_product || spans_rows)) {
    const Value x = input("x", {setup.batch, layer.out_height(), layer.out_width(), window, depth});
    const Value rows = builder.reshape(x, {setup.batch * layer.out_height() * layer.out_width(), window * depth});
    sums = builder.dot(rows, input("w", {window * depth, layer.filters}), {{}, {}, {1}, {0}});
  } else {
    const Value x = input("x", {setup.batch, layer.height, layer.width, layer.channels});
    const std::vector<std::int64_t> step = Strides::dense(builder.shape(x)).steps;
    const auto stride = static_cast<std::int64_t>(layer.stride);
    const Value windows = builder.view(
        x,
        {setup.batch, layer.out_height(), layer.out_width(), layer.filter_height, layer.filter_width, layer.channels},
        {0, {step[0], step[1] * stride, step[2] * stride, step[1], step[2], 1}});
    const Value w = input("w", {layer.filter_height, layer.filter_width, layer.channels, layer.filters});
    sums = layer.depthwise ? builder.transpose(builder.dot(windows, w, {{5}, {2}, {3, 4}, {0, 1}}), {1, 2, 3, 0, 4})
                           : builder.dot(windows, w, {{}, {}, {3, 4, 5}, {0, 1, 2}});
  }
  builder.output({.name = fmt::format("y{}", number), .value = builder.convert(sums, setup.result)});
}

Job plan_table(const LayerTable& table, const WorkloadRequest& request, const PlatformConfig& platform) {
  const LayerSetup setup = layer_setup(request, platform);
  Builder builder;
  for (std::size_t i = 0; i < table.layers.size(); ++i) {
    const TableLayer& layer = table.layers[i];
    builder.set_label({layer.name, layer.line});
    in_context(fmt::format("{}:{}", table.path.string(), layer.line),
               [&] { add_table_layer(builder, layer, setup, i); });
  }
  Job job = compile(std::move(builder).finish(), request, platform);
  job.name = table.path.filename().string();
  job.summary = fmt::format("{} layer{}, batch {}, {} -> {}", table.layers.size(), table.layers.size() == 1 ? "" : "s",
                            setup.batch, systole::name_of(setup.type), systole::name_of(setup.result));
  job.notes.emplace_back("a table does not join its layers, so each reads and writes device memory");
  return job;
}

}  // namespace

std::vector<Workload::Option> table_options() {
  std::vector<Workload::Option> options = compile_options();
  options.insert(options.begin(), {{"batch", "N", "images, or copies of a product's M rows (default 1)"},
                                   {"dtype", "TYPE", "by default bf16 (i8 if the MXU has no floats)"}});
  return options;
}

Workload table_workload(LayerTable table) {
  return {.name = "a layer table",
          .about = "SCALE-Sim's topology; timing only",
          .options = table_options(),
          .inputs = {},
          .kernels = {},
          .plan = [table = std::move(table)](const WorkloadRequest& request, const PlatformConfig& platform) {
            return plan_table(table, request, platform);
          }};
}

}  // namespace systole::compiler
