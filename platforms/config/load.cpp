#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <ranges>
#include <systole/common/errors.hpp>
#include <systole/common/text.hpp>
#include <systole/config/description.hpp>
#include <systole/config/flat_yaml.hpp>
#include <systole/config/quantity.hpp>
#include <systole/config/scalesim_config.hpp>
#include <systole/config/text_file.hpp>

namespace systole {
namespace {

namespace fs = std::filesystem;

constexpr auto kHeadKeys = std::to_array<std::string_view>({"format", "name", "about", "base", "kind"});
constexpr std::size_t kLongestChain = 64;

[[noreturn]] void fail(std::string_view origin, std::string_view what) {
  throw InputError{fmt::format("{}{}{}", origin, origin.empty() ? "" : ": ", what)};
}

bool is_within(std::string_view key, std::string_view group) {
  return key.size() > group.size() && key.starts_with(group) && key[group.size()] == '.';
}

void require_scalar(const YamlLeaf& leaf, std::string_view advice) {
  if (leaf.form != YamlLeaf::Form::kScalar) {
    fail(leaf.origin,
         fmt::format("{} {}; give {}", leaf.key,
                     leaf.form == YamlLeaf::Form::kList ? "takes one value, not a list" : "has no value", advice));
  }
}

/// One file of a chain of bases.
struct Layer {
  fs::path path;
  std::map<std::string, YamlLeaf> head;
  std::vector<YamlLeaf> settings;
  std::vector<std::string> warnings{};

  const YamlLeaf* find(const std::string& key) const { return head.contains(key) ? &head.at(key) : nullptr; }
  std::string line_of(const std::string& key) const { return head.contains(key) ? one_line(head.at(key).text) : ""; }
};

void check_format(const YamlLeaf& leaf) {
  std::uint64_t format = 0;
  try {
    format = parse_count(leaf.text);
  } catch (const InputError&) {
    format = 0;
  }
  if (format == 0) {
    fail(leaf.origin,
         fmt::format("unknown format {}; write \"format: {}\"", in_quotes(leaf.text), Description::kFormat));
  }
  if (format > Description::kFormat) {
    fail(leaf.origin,
         fmt::format("format {} needs a newer Systole; this one reads format {}", format, Description::kFormat));
  }
}

Layer read_layer(const fs::path& path) {
  Layer layer{path, {}, {}};
  for (YamlLeaf& leaf : is_scalesim_config(path) ? read_scalesim_config(path, layer.warnings) : read_flat_yaml(path)) {
    const std::string top = leaf.key.substr(0, leaf.key.find('.'));
    if (std::ranges::find(kHeadKeys, top) == kHeadKeys.end()) {
      layer.settings.push_back(std::move(leaf));
      continue;
    }
    if (top != leaf.key) {
      fail(leaf.origin, top + " takes one value, not a map");
    }
    require_scalar(leaf, "one, or remove the line");
    if (top == "format") {
      check_format(leaf);
    }
    layer.head.emplace(top, std::move(leaf));
  }
  return layer;
}

/// A preset's name wins over a file of that name, so that a description means the same in every folder.
fs::path locate(std::string_view name, const fs::path& folder, const fs::path& preset_directory,
                std::string_view origin) {
  const std::vector<std::string> presets = preset_names(preset_directory);
  if (std::ranges::find(presets, name) != presets.end()) {
    return preset_directory / (std::string{name} + ".yaml");
  }
  fs::path path = folder / name;
  std::error_code error;
  if (!name.empty() && fs::status(path, error).type() != fs::file_type::not_found) {
    return path;
  }
  const bool is_path = name.find('/') != std::string_view::npos || path.extension() == ".yaml" ||
                       path.extension() == ".yml" || is_scalesim_config(path);
  std::string advice = did_you_mean(is_path ? path.stem().string() : std::string{name}, presets);
  if (is_path) {
    fail(origin, fmt::format("cannot read {}: no such file{}", path.string(), advice));
  }
  if (presets.empty()) {
    advice = "; there are no presets in " + preset_directory.string();
  } else if (advice.empty()) {
    advice = "; give a YAML file or one of " + list_of(presets);
  }
  fail(origin, fmt::format("unknown preset {}{}", in_quotes(name), advice));
}

/// The file itself first, its last base last.
std::vector<Layer> read_chain(std::string_view name_or_path, const fs::path& preset_directory) {
  std::vector<Layer> chain{read_layer(locate(name_or_path, {}, preset_directory, ""))};
  std::string trail = chain.back().path.string();
  while (const YamlLeaf* base = chain.back().find("base")) {
    std::error_code error;
    const fs::path& from = chain.back().path;
    const fs::path folder = fs::is_regular_file(from, error) ? from.parent_path() : fs::path{};
    const fs::path path = locate(trimmed(base->text), folder, preset_directory, base->origin);
    trail += " -> " + path.string();
    if (std::ranges::any_of(chain, [&](const Layer& layer) { return fs::equivalent(layer.path, path, error); })) {
      fail(base->origin, fmt::format("the bases form a cycle: {}; end it with a preset or a kind", trail));
    }
    if (chain.size() == kLongestChain) {
      fail(base->origin, fmt::format("too many bases; a chain may have {} files", kLongestChain));
    }
    chain.push_back(read_layer(path));
  }
  return chain;
}

[[noreturn]] void fail_without_kind(const Layer& layer, std::span<const std::string> kinds) {
  const std::array<std::string, 2> wanted{"base", "kind"};
  for (const YamlLeaf& leaf : layer.settings) {
    if (const std::string advice = did_you_mean(leaf.key, wanted); !advice.empty()) {
      fail(leaf.origin, fmt::format("unknown key {}{}", in_quotes(leaf.key), advice));
    }
  }
  fail(layer.path.string(),
       fmt::format("add \"base: PRESET\" to start from a preset, or \"kind:\" ({}) and every setting", list_of(kinds)));
}

const Schema& schema_of(const std::vector<Layer>& chain, std::span<const Schema> schemas) {
  std::vector<std::string> kinds;
  for (const Schema& schema : schemas) {
    kinds.push_back(schema.kind);
  }
  const YamlLeaf* root = chain.back().find("kind");
  if (root == nullptr) {
    fail_without_kind(chain.back(), kinds);
  }
  const std::string kind = lower_case(chain.back().line_of("kind"));
  const auto schema = std::ranges::find(schemas, kind, &Schema::kind);
  if (schema == schemas.end()) {
    fail(root->origin, fmt::format("unknown kind {}; give {}", in_quotes(root->text), list_of(kinds)));
  }
  for (const Layer& layer : chain) {
    if (const YamlLeaf* own = layer.find("kind"); own != nullptr && lower_case(one_line(own->text)) != kind) {
      fail(own->origin,
           fmt::format("kind {} differs from the base's, {}; remove one of them", in_quotes(own->text), kind));
    }
  }
  return *schema;
}

const Setting& setting_of(const YamlLeaf& leaf, const Schema& schema) {
  std::vector<std::string> keys;
  std::vector<std::string> members;
  std::vector<std::string> tops;
  for (const Setting& setting : schema.settings) {
    if (setting.key == leaf.key) {
      return setting;
    }
    if (is_within(leaf.key, setting.key)) {
      fail(leaf.origin, fmt::format("{} takes one value, not a map; give {}", setting.key, setting.allowed()));
    }
    if (is_within(setting.key, leaf.key)) {
      members.push_back(setting.key);
    }
    if (const std::string top = setting.key.substr(0, setting.key.find('.')); std::ranges::count(tops, top) == 0) {
      tops.push_back(top);
    }
    keys.push_back(setting.key);
  }
  if (!members.empty()) {
    fail(leaf.origin, fmt::format("{} is a group of settings; give {}", leaf.key, list_of(members)));
  }
  if (std::ranges::find(kHeadKeys, leaf.key) != kHeadKeys.end()) {
    fail(leaf.origin, leaf.key + " is not a setting; it can be given only in a file");
  }
  keys.insert(keys.end(), kHeadKeys.begin(), kHeadKeys.end());
  std::string advice = did_you_mean(leaf.key, keys);
  if (advice.empty()) {
    const std::string top = leaf.key.substr(0, leaf.key.find('.'));
    std::erase_if(keys, [&](const std::string& key) { return !is_within(key, top); });
    advice = fmt::format("; kind {} has {}", schema.kind, list_of(keys.empty() ? tops : keys, " and "));
  }
  fail(leaf.origin, fmt::format("unknown key {}{}", in_quotes(leaf.key), advice));
}

/// Only a comment that is a mark alone, or a mark and a colon, counts: "published value was 2" claims nothing.
std::pair<Mark, std::string> mark_and_note(std::string_view comment) {
  const std::size_t colon = comment.find(':');
  const std::string word = lower_case(trimmed(comment.substr(0, colon)));
  for (const Mark mark : {Mark::kPublished, Mark::kDerived, Mark::kFitted, Mark::kAssumed, Mark::kUser}) {
    if (word == name_of(mark)) {
      return {mark, colon == std::string_view::npos ? "" : one_line(comment.substr(colon + 1))};
    }
  }
  return {Mark::kUser, std::string{comment}};
}

Description::Entry entry_of(const YamlLeaf& leaf, const Schema& schema) {
  const Setting& setting = setting_of(leaf, schema);
  require_scalar(leaf, setting.allowed());
  const auto [mark, note] = mark_and_note(leaf.comment);
  try {
    return {leaf.key, setting.parse(leaf.text), mark, note, leaf.origin};
  } catch (const InputError& error) {
    fail(leaf.origin, fmt::format("{}: {}", leaf.key, error.what()));
  }
}

YamlLeaf leaf_of_override(std::string_view assignment) {
  const std::string origin = "--set " + one_line(assignment);
  const std::size_t equals = assignment.find('=');
  const std::string key = one_line(assignment.substr(0, equals));
  if (equals == std::string_view::npos || key.empty()) {
    fail(origin, "expected KEY=VALUE, like clock=1.5GHz");
  }
  const std::string text = one_line(assignment.substr(equals + 1));
  return {key, text.empty() ? YamlLeaf::Form::kEmpty : YamlLeaf::Form::kScalar, text, "", origin};
}

}  // namespace

Description load_description(std::string_view name_or_path, std::span<const std::string> overrides,
                             std::span<const Schema> schemas, const fs::path& preset_directory) {
  const std::vector<Layer> chain = read_chain(name_or_path, preset_directory);
  const Schema& schema = schema_of(chain, schemas);
  std::map<std::string, Description::Entry> given;
  for (const Layer& layer : std::views::reverse(chain)) {
    for (const YamlLeaf& leaf : layer.settings) {
      given[leaf.key] = entry_of(leaf, schema);
    }
  }
  for (const std::string& assignment : overrides) {
    const YamlLeaf leaf = leaf_of_override(assignment);
    given[leaf.key] = entry_of(leaf, schema);
  }

  const Layer& top = chain.front();
  Description description{top.line_of("name"), top.line_of("about"), schema.kind, {}};
  for (const std::string& fallback : {one_line(top.path.stem().string()), schema.kind}) {
    if (description.name.empty()) {
      description.name = fallback;
    }
  }
  for (const Layer& layer : chain) {
    std::ranges::copy(layer.warnings, std::back_inserter(description.warnings));
  }
  std::vector<std::string> missing;
  for (const Setting& setting : schema.settings) {
    if (const auto found = given.find(setting.key); found != given.end()) {
      description.entries.push_back(std::move(found->second));
    } else if (setting.default_text) {
      const std::string origin = top.path.string() + " (by default)";
      description.entries.push_back(
          entry_of({setting.key, YamlLeaf::Form::kScalar, *setting.default_text, "assumed: default", origin}, schema));
    } else {
      missing.push_back(setting.key);
    }
  }
  if (!missing.empty()) {
    fail(top.path.string(), fmt::format("missing {}; add {}, or start from a preset with \"base:\"",
                                        list_of(missing, " and "), missing.size() == 1 ? "it" : "them"));
  }
  return description;
}

std::vector<std::string> preset_names(const fs::path& directory) {
  std::vector<std::string> names;
  std::error_code error;
  for (const fs::directory_entry& file : fs::directory_iterator{directory, error}) {
    if (file.path().extension() == ".yaml" && file.is_regular_file(error)) {
      names.push_back(file.path().stem().string());
    }
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace systole
