#include <fmt/core.h>
#include <yaml-cpp/emitterstyle.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <optional>
#include <span>
#include <sstream>
#include <systole/common/errors.hpp>
#include <systole/config/flat_yaml.hpp>
#include <systole/config/text_file.hpp>
#include <utility>

namespace systole {
namespace {

constexpr Bytes kLargestFile = 1_MiB;
constexpr std::size_t kDeepestNesting = 16;
constexpr Bytes kLargestExpansion = 16_MiB;
constexpr int kMostEmptyDocuments = 4;

using Leaves = std::vector<YamlLeaf>;

/// The file's lines, for what the parser drops: comments, and the context of an error.
class Source {
 public:
  explicit Source(const std::filesystem::path& path) : name_(path.string()), text_(read_text_file(path, kLargestFile)) {
    // yaml-cpp notices a quote that is never closed only if no line break comes before the end of the file.
    text_.erase(text_.find_last_not_of(" \t\n") + 1);
    const bool all_flow = trimmed(text_).starts_with('{');
    std::istringstream stream{text_};
    for (std::string line; std::getline(stream, line);) {
      const std::size_t start = line.find_first_not_of(" \t");
      if (!all_flow && start != std::string::npos && line[start] != '#' && line.find('\t') < start) {
        fail(static_cast<int>(lines_.size()), "a tab indents this line; YAML needs spaces");
      }
      lines_.push_back(line);
    }
    std::ranges::replace(text_, '\t', ' ');
  }

  const std::string& text() const { return text_; }
  std::string origin(int line) const { return fmt::format("{}:{}", name_, line + 1); }
  [[noreturn]] void fail(int line, std::string_view what) const {
    throw InputError{fmt::format("{}: {}", origin(line), what)};
  }

  std::string comment_after(const YAML::Mark& mark) const {
    const std::string_view line = line_at(mark.line);
    const std::size_t hash = line.find('#', static_cast<std::size_t>(mark.column));
    return hash == std::string_view::npos ? "" : one_line(line.substr(hash + 1));
  }

  [[noreturn]] void fail_syntax(int line, std::string_view what) const {
    line = std::clamp(line, 0, static_cast<int>(lines_.size()) - 1);
    fail(line, fmt::format("{} at {}; write one \"key: value\" a line, with a space after the colon, indent the keys "
                           "of a group alike, and put quotes around text that holds a colon",
                           what, in_quotes(line_at(line))));
  }

 private:
  std::string_view line_at(int line) const {
    return static_cast<std::size_t>(line) < lines_.size() ? lines_[static_cast<std::size_t>(line)] : std::string_view{};
  }

  std::string name_;
  std::string text_;
  std::vector<std::string> lines_;
};

/// Turns each node into its leaves as the parser ends it. Events, unlike YAML::Node, show duplicates and aliases.
class Flattener : public YAML::EventHandler {
 public:
  explicit Flattener(const Source& source) : source_(source) {}
  Leaves leaves() const { return document_.value_or(Leaves{}); }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // At a stray comma yaml-cpp gives empty documents without end.
    if (++documents_ > kMostEmptyDocuments + 1) {
      source_.fail_syntax(mark.line, "not valid YAML");
    }
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (!open_.empty()) {
      add(mark, anchor, leaf(YamlLeaf::Form::kEmpty));
    }
  }
  void OnScalar(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor, const std::string& text) override {
    add(mark, anchor, leaf(trimmed(text).empty() ? YamlLeaf::Form::kEmpty : YamlLeaf::Form::kScalar, text));
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) {
      source_.fail(mark.line, "an alias is inside the value that it names; write the value out");
    }
    add(mark, YAML::NullAnchor, found->second);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    open(mark, anchor, true);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    open(mark, anchor, false);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Collection {
    YAML::Mark start;
    YAML::anchor_t anchor = YAML::NullAnchor;
    bool is_list = false;
    std::optional<std::string> key;  ///< Waiting for its value.
    int key_line = 0;
    std::map<std::string, std::string> origins;  ///< Of the keys and leaves so far.
    Leaves leaves;
    Leaves merged;  ///< By "<<". The map's own keys win.
    std::vector<Leaves> items;
  };

  /// A node that is not a map is one leaf with no key.
  static Leaves leaf(YamlLeaf::Form form, const std::string& text = "") { return {{"", form, text, "", ""}}; }
  static bool is_map(const Leaves& node) { return !node.front().key.empty(); }

  void open(const YAML::Mark& mark, YAML::anchor_t anchor, bool is_list) {
    if (open_.size() == kDeepestNesting) {
      source_.fail(mark.line, fmt::format("nested too deeply; the limit is {} levels", kDeepestNesting));
    }
    Collection& opened = open_.emplace_back();
    opened.start = mark;
    opened.anchor = anchor;
    opened.is_list = is_list;
  }

  void close() {
    Collection closed = std::move(open_.back());
    open_.pop_back();
    for (YamlLeaf& merged : closed.merged) {
      if (std::ranges::find(closed.leaves, merged.key, &YamlLeaf::key) == closed.leaves.end()) {
        closed.leaves.push_back(std::move(merged));
      }
    }
    if (closed.leaves.empty()) {
      closed.leaves = leaf(closed.is_list ? YamlLeaf::Form::kList : YamlLeaf::Form::kEmpty);
      closed.leaves.front().items = std::move(closed.items);
    }
    add(closed.start, closed.anchor, std::move(closed.leaves));
  }

  void add(const YAML::Mark& mark, YAML::anchor_t anchor, Leaves node) {
    if (anchor != YAML::NullAnchor) {
      anchors_[anchor] = node;
    }
    if (open_.empty()) {
      set_document(mark, std::move(node));
    } else if (Collection& parent = open_.back(); parent.is_list) {
      charge(mark, node);
      if (!is_map(node)) {
        node.front().origin = source_.origin(mark.line);
      }
      parent.items.push_back(std::move(node));
    } else if (parent.key) {
      add_value(parent, mark, std::move(node));
    } else if (is_map(node) || node.front().form != YamlLeaf::Form::kScalar) {
      source_.fail_syntax(mark.line, "expected a key");
    } else {
      parent.key = node.front().text;
      parent.key_line = mark.line;
      note_once(parent, *parent.key, source_.origin(mark.line));
    }
  }

  void set_document(const YAML::Mark& mark, Leaves node) {
    if (document_) {
      source_.fail(mark.line,
                   "a second YAML document starts here; keep one to a file, with no \"---\" within it "
                   "and no line indented less than the first");
    }
    if (!is_map(node)) {
      source_.fail_syntax(mark.line, "expected keys and values");
    }
    document_ = std::move(node);
  }

  void add_value(Collection& map, const YAML::Mark& mark, Leaves node) {
    const std::string key = *std::exchange(map.key, std::nullopt);
    if (key == "<<" && is_map(node)) {
      charge(mark, node);
      map.merged = std::move(node);
      return;
    }
    for (YamlLeaf& inner : node) {
      if (inner.key.empty()) {
        inner.key = key;
        inner.origin = source_.origin(map.key_line);
        inner.comment = source_.comment_after(mark);
      } else {
        inner.key = key + '.' + inner.key;
        note_once(map, inner.key, inner.origin);
      }
      inner.outer_origin = source_.origin(map.key_line);
      charge(mark, {&inner, 1});
      map.leaves.push_back(std::move(inner));
    }
  }

  static void note_once(Collection& map, const std::string& key, const std::string& origin) {
    if (const auto [first, is_new] = map.origins.emplace(key, origin); !is_new) {
      throw InputError{
          fmt::format("{}: duplicate key {}, also at {}; keep one", origin, in_quotes(key), first->second)};
    }
  }

  /// Bounds the work and memory that aliases of aliases can cause.
  void charge(const YAML::Mark& mark, std::span<const YamlLeaf> leaves) {
    constexpr std::size_t kCostOfLeaf = 1024;
    for (const YamlLeaf& one : leaves) {
      expansion_ += Bytes{kCostOfLeaf + one.key.size() + one.text.size() + one.comment.size()};
      for (const Leaves& item : one.items) {
        charge(mark, item);
      }
    }
    if (expansion_ > kLargestExpansion) {
      source_.fail(mark.line, "too many values, counting those that aliases repeat; give each setting once");
    }
  }

  const Source& source_;
  std::vector<Collection> open_;
  std::map<YAML::anchor_t, Leaves> anchors_;
  std::optional<Leaves> document_;
  Bytes expansion_;
  int documents_ = 0;
};

}  // namespace

std::vector<YamlLeaf> read_flat_yaml(const std::filesystem::path& path) {
  const Source source{path};
  std::istringstream stream{source.text()};
  Flattener flattener{source};
  try {
    YAML::Parser parser{stream};
    while (parser.HandleNextDocument(flattener)) {
    }
  } catch (const YAML::Exception& error) {
    if (error.msg == YAML::ErrorMsg::EOF_IN_SCALAR) {
      source.fail(error.mark.line, "the file ends inside quotes; close the quote that opens on or above this line");
    }
    source.fail_syntax(error.mark.line, fmt::format("not valid YAML ({})", one_line(error.msg)));
  }
  return flattener.leaves();
}

}  // namespace systole
