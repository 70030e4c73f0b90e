#include <fmt/core.h>

#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/common/text.hpp>
#include <systole/config/quantity.hpp>
#include <systole/config/text_file.hpp>
#include <systole/host/launch/leaves.hpp>

namespace systole::launch {

void refuse(const YamlLeaf& leaf, std::string_view what) { throw InputError(fmt::format("{}: {}", leaf.origin, what)); }

void refuse_unknown(const YamlLeaf& leaf, std::string_view what, std::string_view word, const Names& known) {
  refuse(leaf, fmt::format("unknown {} {} ({}){}", what, in_quotes(word),
                           known.empty() ? "the file gives none" : "try " + list_of(known), did_you_mean(word, known)));
}

std::string outer_key(const YamlLeaf& leaf) { return leaf.key.substr(0, leaf.key.find('.')); }

const YamlLeaf* leaf_named(Leaves leaves, std::string_view key) {
  const auto found = std::ranges::find(leaves, key, &YamlLeaf::key);
  return found == leaves.end() ? nullptr : &*found;
}

void allow_keys(Leaves leaves, const Names& known) {
  for (const YamlLeaf& leaf : leaves) {
    const YamlLeaf outer{.key = outer_key(leaf), .text = "", .comment = "", .origin = leaf.outer_origin};
    if (std::ranges::count(known, outer.key) == 0) {
      refuse_unknown(outer, "key", outer.key, known);
    }
    if (outer.key != leaf.key) {
      refuse(outer, fmt::format("{} takes a value, or a list in [] or with a \"- \" before each item, but no keys",
                                in_quotes(outer.key)));
    }
  }
}

std::string_view scalar(const YamlLeaf& leaf) {
  if (leaf.form != Form::kScalar) {
    refuse(leaf, fmt::format("{} needs one value", in_quotes(leaf.key)));
  }
  return trimmed(leaf.text);
}

std::uint64_t count_of(const YamlLeaf& leaf, std::uint64_t least, std::uint64_t most) {
  const std::string_view text = scalar(leaf);
  const std::uint64_t count = in_context(leaf.origin, [&] { return parse_count(text); });
  if (count < least || count > most) {
    refuse(leaf, fmt::format("{} is {}; it must be from {} to {}", leaf.key, count, least, most));
  }
  return count;
}

Shape shape_of(const YamlLeaf& leaf, std::string_view form) {
  const auto is_size = [](const std::vector<YamlLeaf>& item) {
    return item.front().key.empty() && item.front().form == Form::kScalar;
  };
  if (leaf.form != Form::kList || !std::ranges::all_of(leaf.items, is_size)) {
    refuse(leaf, form);
  }
  Shape shape;
  for (const std::vector<YamlLeaf>& item : leaf.items) {
    const YamlLeaf& size = item.front();
    // In "[1,024]" the comma was meant to group digits.
    if (size.text.size() > 1 && size.text.starts_with('0')) {
      refuse(size, fmt::format("the size {} starts with 0; write it with no separators", in_quotes(size.text)));
    }
    shape.push_back(count_of(size));
    if (shape.back() == 0) {
      refuse(size, "a size must be at least 1");
    }
  }
  return shape;
}

Names type_names() {
  Names names(hal::kDataTypes);
  for (unsigned i = 0; i < hal::kDataTypes; ++i) {
    names[i] = name_of(static_cast<DataType>(i));
  }
  return names;
}

DataType type_named(const YamlLeaf& leaf, std::string_view name) {
  if (const auto type = data_type_named(lower_case(name))) {
    return *type;
  }
  refuse_unknown(leaf, "type", name, type_names());
}

std::string buffer_named(const YamlLeaf& leaf, const Names& buffers) {
  const std::string_view name = scalar(leaf);
  if (std::ranges::count(buffers, leaf.text) != 0) {
    return leaf.text;
  }
  if (leaf.key.empty() && name.find_first_of("+-.0123456789") == 0) {
    refuse(leaf, fmt::format("the number {} needs its type, like {{i32: 100}} or {{f32: 0.5}}", in_quotes(name)));
  }
  refuse_unknown(leaf, "buffer", leaf.text, buffers);
}

}  // namespace systole::launch
