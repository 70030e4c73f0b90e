#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <systole/common/errors.hpp>
#include <systole/common/text.hpp>
#include <systole/config/text_file.hpp>
#include <systole/pod/slice_rules.hpp>
#include <systole/pod/slice_text.hpp>
#include <tuple>

namespace systole {
namespace {

using SliceSizes = std::array<std::uint64_t, hal::kAxes>;

template <class Size>
SliceSizes longest_first(const std::array<Size, hal::kAxes>& sizes) {
  SliceSizes sorted{sizes[0], sizes[1], sizes[2]};
  std::ranges::sort(sorted, std::greater<>());
  return sorted;
}

bool of_whole_cubes(const IciConfig& ici, const SliceSizes& sizes) {
  return ici.wrap == IciConfig::Wrap::kCubes &&
         std::ranges::all_of(sizes, [](std::uint64_t size) { return size % IciConfig::kCubeSide == 0; });
}

bool can_twist(const SliceSizes& sizes) {
  const SliceSizes sorted = longest_first(sizes);
  return sorted[0] == 2 * sorted[2] && (sorted[1] == sorted[0] || sorted[1] == sorted[2]);
}

/// Optical switches join whole cubes in any shape. Anything else is a corner of the pod.
bool can_form(const IciConfig& ici, const SliceSizes& sizes, bool twisted) {
  const SliceSizes pod = longest_first(ici.pod);
  if (of_whole_cubes(ici, sizes)) {
    return product_of(sizes) <= product_of(pod) && (!twisted || can_twist(sizes));
  }
  return !twisted && std::ranges::equal(longest_first(sizes), pod, std::less_equal<>());
}

std::string shape_text(const IciConfig& ici, const SliceSizes& longest_first) {
  const std::span<const std::uint64_t> used = std::span(longest_first).first(ici.ports / 2);
  return fmt::format("{}", fmt::join(used.rbegin(), used.rend(), "x"));
}

/// Those with the nearest number of chips, and of those the most alike. Beyond one cube, only whole cubes are offered.
std::string nearest_shapes(const IciConfig& ici, const SliceSizes& wanted, bool twisted,
                           std::uint64_t most = kMostChips) {
  constexpr std::size_t kOffered = 3;
  constexpr std::uint64_t kCube = 64;
  const std::uint64_t chips = std::min(product_of(longest_first(ici.pod)), most);
  const auto apart = [](std::uint64_t one, std::uint64_t other) {
    return std::abs(std::log(static_cast<double>(one) / static_cast<double>(other)));
  };
  std::vector<std::tuple<double, double, SliceSizes>> shapes;
  const auto offer = [&](const SliceSizes& sizes) {
    const bool usual = ici.wrap != IciConfig::Wrap::kCubes || product_of(sizes) < kCube || of_whole_cubes(ici, sizes);
    if (usual && can_form(ici, sizes, twisted)) {
      shapes.emplace_back(apart(product_of(sizes), product_of(wanted)),
                          apart(sizes[0], wanted[0]) + apart(sizes[1], wanted[1]) + apart(sizes[2], wanted[2]), sizes);
    }
  };
  const SliceSizes pod = longest_first(ici.pod);
  for (std::uint64_t a = 1; a <= std::min(2 * pod[0], chips); ++a) {
    for (std::uint64_t b = 1; b <= std::min(a, chips / a); ++b) {
      for (std::uint64_t c = 1; c <= std::min(b, chips / a / b); ++c) {
        offer({a, b, c});
      }
    }
  }
  std::ranges::sort(shapes);
  std::vector<std::string> names;
  for (std::size_t i = 0; i < std::min(kOffered, shapes.size()); ++i) {
    names.push_back(shape_text(ici, std::get<SliceSizes>(shapes[i])));
  }
  return names.empty() ? ""
                       : fmt::format("; the nearest that work{}: {}", twisted ? " twisted" : "", list_of(names, ", "));
}

std::string why_not(const IciConfig& ici, const SliceSizes& sizes, std::size_t axes) {
  const SliceSizes pod = longest_first(ici.pod);
  if (axes > ici.ports / 2) {
    return fmt::format("has {} axes, but these chips join along {}", axes, ici.ports / 2);
  }
  if (product_of(sizes) > product_of(pod)) {
    return fmt::format("has more chips than the pod, which is {}, or {}", shape_text(ici, pod), product_of(pod));
  }
  if (can_form(ici, sizes, false)) {
    return "cannot be twisted: that takes whole cubes, as k x k x 2k or k x 2k x 2k";
  }
  return fmt::format("does not fit in the pod, which is {}{}", shape_text(ici, pod),
                     ici.wrap == IciConfig::Wrap::kCubes ? ", and is not made of whole 4x4x4 cubes" : "");
}

/// Takes "twisted" off the end.
bool take_twist(std::string& text) {
  constexpr std::string_view kWord = "twisted";
  if (!text.ends_with(kWord)) {
    return false;
  }
  text.resize(text.size() - kWord.size());
  text.erase(text.find_last_not_of("-_ ") + 1);
  return true;
}

}  // namespace

Slice tpu_slice(const IciConfig& ici, std::string_view shape) {
  std::string text = lower_case(one_line(shape));
  const bool twisted = take_twist(text) || ici.twisted;
  std::vector<std::uint64_t> given = parse_sizes(text);
  if (ici.ports == 0) {
    require(product_of(given) == 1, in_quotes(shape),
            "this platform's chips do not join (ici.pod is none), so only 1 works; try -p tpu-v5e");
    return {};
  }
  require(!twisted || ici.wrap == IciConfig::Wrap::kCubes, in_quotes(shape),
          "only optical switches can twist a torus, and this pod has none; try -p tpu-v5p");
  if (given.size() > ici.ports / 2) {
    std::erase(given, 1);
  }
  SliceSizes sizes{1, 1, 1};
  for (std::size_t axis = 0; axis < given.size(); ++axis) {
    std::uint64_t& size = sizes[axis % hal::kAxes];
    size = product_of(std::array{size, given[axis]});
  }
  if (given.size() > ici.ports / 2 || !can_form(ici, sizes, twisted)) {
    throw InputError(fmt::format("{} {}{}", in_quotes(shape), why_not(ici, sizes, given.size()),
                                 nearest_shapes(ici, longest_first(sizes), twisted)));
  }
  Slice slice;
  slice.shape.twisted = twisted;
  const SliceSizes sorted = longest_first(sizes);
  const SliceSizes pod = longest_first(ici.pod);
  for (unsigned axis = 0; axis < hal::kAxes; ++axis) {
    const std::uint64_t size = sizes[axis];
    const auto order =
        std::ranges::find(sorted, size) - sorted.begin() + std::count(sizes.begin(), sizes.begin() + axis, size);
    const bool whole_axis = ici.wrap == IciConfig::Wrap::kWholeAxis && size == pod[static_cast<std::size_t>(order)];
    slice.shape.size[axis] = static_cast<std::uint32_t>(size);
    slice.shape.wraps[axis] = size >= 3 && (whole_axis || of_whole_cubes(ici, sizes));
  }
  return slice;
}

std::string nearest_slices(const IciConfig& ici, const Slice& slice, unsigned most) {
  return nearest_shapes(ici, longest_first(std::to_array(slice.shape.size)), slice.shape.twisted, most);
}

Slice counted_slice(std::string_view shape, unsigned most) {
  const std::uint64_t chips = product_of(parse_sizes(shape));
  if (chips > most) {
    throw InputError(fmt::format("{} has more chips than this platform can join; the nearest that works: {}",
                                 in_quotes(shape), most));
  }
  Slice slice;
  slice.shape.size[0] = static_cast<std::uint32_t>(chips);
  return slice;
}

}  // namespace systole
