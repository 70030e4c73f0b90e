#pragma once

#include <span>
#include <string>
#include <string_view>
#include <systole/config/flat_yaml.hpp>
#include <systole/host/tensor.hpp>
#include <vector>

// The values of a launch file. Each function throws InputError that names the leaf's line.
namespace systole::launch {

using Names = std::vector<std::string>;
using Form = YamlLeaf::Form;
using Leaves = std::span<const YamlLeaf>;

inline constexpr std::string_view kArgumentForms =
    "an argument is a buffer's name, or a type and a number, like {i32: 100}, with a space after the colon";

[[noreturn]] void refuse(const YamlLeaf& leaf, std::string_view what);
[[noreturn]] void refuse_unknown(const YamlLeaf& leaf, std::string_view what, std::string_view word,
                                 const Names& known);

/// The first of the keys that lead to it.
std::string outer_key(const YamlLeaf& leaf);

/// Null if there is none.
const YamlLeaf* leaf_named(Leaves leaves, std::string_view key);

/// Refuses any other key, and any map under these.
void allow_keys(Leaves leaves, const Names& known);

std::string_view scalar(const YamlLeaf& leaf);
std::uint64_t count_of(const YamlLeaf& leaf, std::uint64_t least = 0, std::uint64_t most = UINT64_MAX);

/// Sizes of at least 1. `form` says what they are, should the leaf be no list of them.
Shape shape_of(const YamlLeaf& leaf, std::string_view form = "a shape is a list of sizes, like [100, 88]");

Names type_names();
DataType type_named(const YamlLeaf& leaf, std::string_view name);
std::string buffer_named(const YamlLeaf& leaf, const Names& buffers);

}  // namespace systole::launch
