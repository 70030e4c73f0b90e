// Pooling, its gradient, and running sums.
#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/compiler/stablehlo/operations/reductions.hpp>
#include <systole/compiler/stablehlo/operations/windows.hpp>

namespace systole::compiler::stablehlo {
namespace {

Arrays reduced_windows(Builder& builder, Arrays inputs, const Arrays& initial, const Window& window,
                       const Reducer& reducer) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    inputs[i] = windows_of(builder, inputs[i], initial[i], window);
  }
  return reduced(builder, inputs, axes_from(window.size(), window.size()), reducer, initial);
}

/// The axis along which the window is that of a running sum, if it is one.
std::optional<std::size_t> running_axis(const Window& window, const Shape& shape) {
  const auto moving = std::ranges::find_if_not(window, &WindowAxis::is_idle);
  if (window.size() != shape.size() || std::ranges::count_if(window, &WindowAxis::is_idle) + 1 != std::ssize(window)) {
    return std::nullopt;
  }
  const auto axis = static_cast<std::size_t>(moving - window.begin());
  const auto& [low, high, interior] = moving->padding;
  const bool runs = moving->size == shape[axis] && moving->stride == 1 && moving->dilation == 1 && interior == 0 &&
                    std::min(low, high) == 0 && low + high + 1 == static_cast<std::int64_t>(shape[axis]);
  return runs ? std::optional(axis) : std::nullopt;
}

/// A running sum takes passes, each of which reaches eight times as far as the one before.
Arrays lower_reduce_window(const Call& call) {
  constexpr std::uint64_t kTermsOfAPass = 8;
  auto [inputs, initial, reducer] = reduction_of(call);
  Window window = window_of(call.attributes, call.attributes.at("window_dimensions").sizes());
  const auto axis = running_axis(window, call.shape_of(0));
  if (!axis) {
    return reduced_windows(call.builder, inputs, initial, window, reducer);
  }
  const WindowAxis whole = window[*axis];
  for (std::uint64_t reach = 1; reach < whole.size; reach *= kTermsOfAPass) {
    const std::uint64_t terms = std::min(kTermsOfAPass, ceil_div(whole.size, reach));
    const auto edge = static_cast<std::int64_t>((terms - 1) * reach);
    window[*axis] = {terms, 1, reach, {whole.padding.low > 0 ? edge : 0, whole.padding.low > 0 ? 0 : edge}};
    inputs = reduced_windows(call.builder, inputs, initial, window, reducer);
  }
  return inputs;
}

/// For each window, the place in it of the element that the first region selects. Padding is never selected.
Value selected_places(const Call& call, const Window& window, const Shape& sizes) {
  Builder& builder = call.builder;
  const Array inside = array_of(builder, builder.splat(DataType::kBool, 1, call.shape_of(0)));
  const Array flags = windows_of(builder, inside, array_of(builder, builder.splat(DataType::kBool, 0)), window);
  const Array values = windows_of(builder, call.operands[0], call.operands[2], window);
  const Shape places = call.shape_of(1);
  const auto part = [&](const Array& all, std::uint64_t place) {
    Shape starts(2 * sizes.size());
    for (std::size_t axis = sizes.size(); axis-- > 0; place /= sizes[axis]) {
      starts[sizes.size() + axis] = place % sizes[axis];
    }
    const Shape one = end_to_end(places, Shape(sizes.size(), 1));
    return each_word(all, [&](Value word) { return builder.reshape(builder.slice(word, starts, one), places); });
  };
  Array best = part(values, 0);
  Lanes chosen = where(Lanes(builder, part(flags, 0).low), Lanes(DataType::kI32, 0), -1);
  for (std::uint64_t place = 1; place < element_count(sizes); ++place) {
    call.lowering.spend(1);
    const Array next = part(values, place);
    const Arrays stays = call.lowering.apply(call.region(0), {best, next});
    require(stays.size() == 1, "its first region", "it must give one i1");
    const Lanes moves = Lanes(builder, part(flags, place).low) & ((chosen < 0) | ~Lanes(builder, stays[0].low));
    best = emitted(builder, choose(moves, number_of(builder, next), number_of(builder, best)), places);
    chosen = Lanes(builder, emitted(builder, where(moves, static_cast<double>(place), chosen), places));
  }
  return emitted(builder, chosen, places);
}

/// Each element of the result looks at the windows that cover it, and takes the sources of those that selected it.
Arrays lower_select_and_scatter(const Call& call) {
  Builder& builder = call.builder;
  const Shape shape = call.shape_of(0);
  const Shape sizes = call.attributes.sizes_or(Shape(shape.size(), 1), "window_dimensions");
  const Window window = window_of(call.attributes, sizes);
  const Value chosen = selected_places(call, window, sizes);
  Window back = window;
  for (std::size_t axis = 0; axis < back.size(); ++axis) {
    const auto& [size, stride, dilation, padding] = window[axis];
    const auto covered =
        std::max<std::int64_t>(static_cast<std::int64_t>(call.shape_of(1)[axis] * stride - stride + 1), 0);
    back[axis] = {size,
                  1,
                  1,
                  {static_cast<std::int64_t>(size) - 1 - padding.low,
                   static_cast<std::int64_t>(shape[axis]) + padding.low - covered, stride - 1}};
  }
  const Array none = array_of(builder, builder.splat(DataType::kI32, -1));
  const Lanes theirs(builder, windows_of(builder, array_of(builder, chosen), none, back).low);
  const Array sources = windows_of(builder, call.operands[1], call.operands[2], back);
  const Shape space = end_to_end(shape, sizes);
  const Axes axes = axes_from(shape.size(), shape.size());
  const Value backwards = builder.reverse(builder.iota({element_count(sizes)}, 0), {0});
  const Lanes mine(builder, builder.broadcast(builder.reshape(backwards, sizes), space, axes));
  const Reducer reducer = reducer_of(call, 1);
  Number nothing = number_of(builder, call.operands[2]);
  if (reducer.op && nothing.element.is_native()) {
    nothing.low =
        Lanes(builder, builder.splat_bits(nothing.element.type, identity_of(*reducer.op, nothing.element.type)));
  }
  const Array taken = emitted(builder, choose(equal(theirs, mine), number_of(builder, sources), nothing), space);
  const Array widened = converted(builder, taken, call.element);
  return reduced(builder, {widened}, axes, reducer, {converted(builder, call.operands[2], call.element)});
}

}  // namespace

Window window_of(const Attribute& attributes, const Shape& sizes) {
  const auto per_axis = [&](std::string_view key, std::string_view alias, std::string_view pretty) {
    const Shape ones(sizes.size(), 1);
    const Shape given = attributes.sizes_or(attributes.sizes_or(ones, pretty), key, alias);
    require(given.empty() || (given.size() == sizes.size() && std::ranges::count(given, 0U) == 0), key,
            "it needs a positive number for each axis");
    return given.empty() ? ones : given;
  };
  const Shape strides = per_axis("window_strides", "", "stride");
  const Shape dilations = per_axis("window_dilations", "rhs_dilation", "rhs_dilate");
  const Shape pitches = per_axis("base_dilations", "lhs_dilation", "lhs_dilate");
  const Attribute* padding = attributes.find("padding", "pad");
  const Integers edges = padding != nullptr ? padding->integers() : Integers(2 * sizes.size());
  require(edges.size() == 2 * sizes.size(), "its padding", "it needs two numbers for each axis");
  require(std::ranges::count(sizes, 0U) == 0, "its window", "it must not be empty");
  Window window;
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    window.push_back(
        {sizes[axis], strides[axis], dilations[axis], {edges[2 * axis], edges[2 * axis + 1], pitches[axis] - 1}});
  }
  return window;
}

Array windows_of(Builder& builder, const Array& x, const Array& fill, const Window& window) {
  std::vector<Builder::Padding> padding(window.size());
  std::ranges::transform(window, padding.begin(), &WindowAxis::padding);
  const Array full = padded(builder, x, fill, padding);
  const Shape whole = builder.shape(full.low);
  const std::size_t rank = whole.size();
  const Strides dense = Strides::dense(whole);
  Shape shape(2 * rank);
  Strides strides{0, std::vector<std::int64_t>(2 * rank)};
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const WindowAxis& along = window[axis];
    const std::uint64_t span = (along.size - 1) * along.dilation + 1;
    shape[axis] = span > whole[axis] ? 0 : (whole[axis] - span) / along.stride + 1;
    shape[rank + axis] = along.size;
    strides.steps[axis] = dense.steps[axis] * static_cast<std::int64_t>(std::min(along.stride, whole[axis]));
    strides.steps[rank + axis] = dense.steps[axis] * static_cast<std::int64_t>(std::min(along.dilation, whole[axis]));
  }
  return each_word(full, [&](Value word) { return builder.view(word, shape, strides); });
}

Rules window_rules() {
  return {{"stablehlo.reduce_window", Rule::kOneOrMore, lower_reduce_window},
          {"stablehlo.select_and_scatter", 3, lower_select_and_scatter}};
}

}  // namespace systole::compiler::stablehlo
