#include <gmock/gmock.h>

#include <random>
#include <systole/config/description.hpp>

#include "scratch_folder.hpp"

namespace systole {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::string_view kPreset = R"(about: A small chip
kind: tpu
clock: 1.5GHz  # published: data sheet: page 3
mxu:
  rows: 128    # derived
  cols: 64     # Fitted: to matmul
vmem.size: 16MiB
)";

class Descriptions : public testing::Test {
 protected:
  Descriptions() { folder_.write("presets/small-v1.yaml", kPreset); }

  Description load(std::string_view name, const std::vector<std::string>& overrides = {}) const {
    return load_description(name, overrides, schemas_, folder_ / "presets");
  }
  Description load_text(std::string_view yaml) const { return load(folder_.write("chip.yaml", yaml).string()); }
  std::string refusal(std::string_view yaml) const {
    return refusal_of([&] { load_text(yaml); });
  }
  std::string refusal_on_base(const std::string& yaml) const { return refusal("base: small-v1\n" + yaml); }

  ScratchFolder folder_;
  std::vector<Schema> schemas_{
      {"tpu",
       {Setting::quantity("clock", 1_MHz, 10_GHz, "Clock"), Setting::count("mxu.rows", 1, 4096, "Rows"),
        Setting::count("mxu.cols", 1, 4096, "Columns"),
        Setting::choice("mxu.dataflow", {"ws", "os", "is"}, "Dataflow").or_default("ws"),
        Setting::quantity("vmem.size", 1_KiB, 1_GiB, "Size"),
        Setting::ratio("vmem.port.share", 0, 1, "Share").or_default("1"),
        Setting::boolean("vmem.port.posted", "Posted").or_default("false"),
        Setting::count("spare.rows", 1, 4096, "Rows").or_default("1"),
        Setting::count("spare.cols", 1, 4096, "Columns").or_default("1")}},
      {"array", {Setting::count("rows", 1, 8, "Rows")}}};
};

TEST_F(Descriptions, APresetShowsWithEveryLineMarked) {
  EXPECT_THAT(preset_names(folder_ / "presets"), ElementsAre("small-v1"));
  EXPECT_EQ(to_yaml(load("small-v1")), R"(format: 1
name: small-v1
about: A small chip
kind: tpu
clock: 1.5GHz                   # published: data sheet: page 3
mxu:
  rows: 128                     # derived
  cols: 64                      # fitted: to matmul
  dataflow: ws                  # assumed: default
vmem:
  size: 16MiB                   # user
  port:
    share: 1                    # assumed: default
    posted: false               # assumed: default
spare:
  rows: 1                       # assumed: default
  cols: 1                       # assumed: default
)");
}

TEST_F(Descriptions, OverridesBeatTheFileWhichBeatsItsBases) {
  folder_.write("sub/inner.yaml", "base: small-v1\nname: inner\nclock: 1GHz\nmxu.cols: 2\n");
  folder_.write("sub/outer.yaml", "base: inner.yaml\nclock: 2GHz  # published value was 1\nmxu.rows: 3\n");
  const Description chip = load((folder_ / "sub/outer.yaml").string(), {"mxu.rows=5", "mxu.rows = 7"});
  EXPECT_EQ(chip.name, "outer");
  EXPECT_EQ(chip.get<Frequency>("clock"), 2_GHz);
  EXPECT_EQ(chip.count("mxu.cols"), 2U);
  EXPECT_EQ(chip.count("mxu.rows"), 7U);
  EXPECT_EQ(chip.entry("clock").mark, Mark::kUser);
  EXPECT_EQ(chip.entry("mxu.rows").mark, Mark::kUser);
  EXPECT_EQ(chip.entry("mxu.rows").origin, "--set mxu.rows = 7");
  EXPECT_THAT(chip.entry("mxu.cols").origin, testing::EndsWith("inner.yaml:4"));
  EXPECT_EQ(std::get<std::string>(chip.entry("clock").scalar()), "2GHz");
  EXPECT_EQ(std::get<std::uint64_t>(chip.entry("mxu.rows").scalar()), 7U);
}

TEST_F(Descriptions, AllSpellingsOfAMapMeanTheSame) {
  for (const char* yaml : {
           "base: small-v1\nmxu: {rows: 8, cols: 8, dataflow: OS}",
           "\uFEFF---\r\nbase: 'small-v1'\r\nmxu:\r\n\u00A0 rows: '8'\r\n  cols:\t8\r\n\t\r\n  dataflow: os\r\n...",
           "base: small-v1\rmxu.rows: &n 8\rmxu:\r  cols: *n\r  dataflow: os\r---\r",
           "base: small-v1\nspare: &s {rows: 8, cols: 2}\nmxu:\n  cols: 8\n  <<: *s\n  dataflow: os\n",
           "{\n\t\"base\": \"small-v1\",\n\t\"mxu\": {\"rows\": 8, \"cols\": 8, \"dataflow\": \"os\"}\n}\n",
       }) {
    const Description chip = load_text(yaml);
    EXPECT_EQ(chip.count("mxu.rows"), 8U) << yaml;
    EXPECT_EQ(chip.count("mxu.cols"), 8U) << yaml;
    EXPECT_EQ(chip.choice("mxu.dataflow"), "os") << yaml;
  }
}

TEST_F(Descriptions, MistakesAreNamedWithTheirLine) {
  for (const auto& [yaml, message] : std::vector<std::pair<std::string, std::string>>{
           {"mxu:\n  row: 4", R"(3: unknown key "mxu.row"; did you mean "mxu.rows"?)"},
           {"mxu.temperature: 4", "2: unknown key \"mxu.temperature\"; kind tpu has mxu.rows, mxu.cols and"},
           {"mxu.rows: 0", "2: mxu.rows: \"0\" is out of range; give 1 to 4096"},
           {"clock: 11GHz", "2: clock: \"11GHz\" is out of range; give 1MHz to 10GHz"},
           {"mxu.dataflow: rs", "2: mxu.dataflow: \"rs\" is not one of ws, os or is"},
           {"vmem.port.posted: maybe", "2: vmem.port.posted: \"maybe\" is not true or false"},
           {"clock: 1GHz\nclock: 2GHz", "3: duplicate key \"clock\""},
           {"mxu.rows: 1\nmxu:\n  rows: 2", "4: duplicate key \"mxu.rows\""},
           {"clock:\nmxu.rows: 1", "2: clock has no value"},
           {"clock: [1GHz]", "2: clock takes one value, not a list"},
           {"clock: {value: 1}", "2: clock takes one value, not a map"},
           {"name: {a: 1}", "2: name takes one value, not a map"},
           {"mxu: 4", "2: mxu is a group of settings"},
           {"mxu:\n\trows: 4", "3: a tab indents this line"},
           {"clock: 1GHz\n  mxu.rows: 4", "3: not valid YAML"},
           {"name: \"open\nclock: 1GHz\n", "3: the file ends inside quotes"},
           {"---\nclock: 1GHz", "3: a second YAML document"},
           {"format: 2\nnew: 1", "2: format 2 needs a newer Systole"},
           {"kind: array", "2: kind \"array\" differs from the base's"},
           {"mxu: &m {rows: *m}", "2: an alias is inside"},
           {"a: " + std::string(5000, '['), "2: nested too deeply"},
       }) {
    EXPECT_THAT(refusal_on_base(yaml), HasSubstr("chip.yaml:" + message));
  }
}

TEST_F(Descriptions, AFileNeedsABaseOrAKindAndAllItsSettings) {
  EXPECT_THAT(refusal("kind: tpu\nmxu.rows: 1"), HasSubstr("missing clock, mxu.cols and vmem.size"));
  EXPECT_THAT(refusal("kind: gpu"), HasSubstr("chip.yaml:1: unknown kind \"gpu\"; give tpu or array"));
  EXPECT_THAT(refusal("bsae: small-v1"), HasSubstr("did you mean \"base\"?"));
  EXPECT_THAT(refusal("# nothing"), HasSubstr("add \"base: PRESET\""));
  EXPECT_THAT(refusal("- base"), HasSubstr("chip.yaml:1: expected keys and values"));
  EXPECT_THAT(refusal(","), HasSubstr("chip.yaml:1: not valid YAML"));
  EXPECT_THAT(refusal("base: smal-v1"),
              HasSubstr(R"(chip.yaml:1: unknown preset "smal-v1"; did you mean "small-v1"?)"));
  EXPECT_THAT(refusal("base: absent.yaml"), HasSubstr("absent.yaml: no such file"));
}

TEST_F(Descriptions, ACycleOfBasesIsSpeltOut) {
  folder_.write("other.yaml", "base: ./chip.yaml");
  EXPECT_THAT(refusal("base: other.yaml"), testing::ContainsRegex("cycle: .*chip.yaml -> .*other.yaml -> .*chip.yaml"));
}

TEST_F(Descriptions, ABadOverrideIsQuoted) {
  const auto refusal = [&](const std::string& set) { return refusal_of([&] { load("small-v1", {set}); }); };
  EXPECT_EQ(refusal("mxu.rows=0"), "--set mxu.rows=0: mxu.rows: \"0\" is out of range; give 1 to 4096");
  EXPECT_THAT(refusal("clock"), HasSubstr("expected KEY=VALUE"));
  EXPECT_THAT(refusal("clock="), HasSubstr("clock has no value"));
  EXPECT_THAT(refusal("base=x"), HasSubstr("only in a file"));
}

TEST_F(Descriptions, AliasesCannotMultiplyWithoutBound) {
  std::string yaml = "k: &k {a: 1}\n";
  for (std::string key = "k"; key.size() < 60; key += 'k') {
    for (const std::string& part :
         {key, std::string{"k: &"}, key, std::string{"k {a: *"}, key, std::string{", b: *"}, key}) {
      yaml += part;
    }
    yaml += "}\n";
  }
  EXPECT_THAT(refusal_on_base(yaml), HasSubstr("too many values"));
}

TEST_F(Descriptions, WhatIsShownLoadsAndShowsTheSame) {
  std::mt19937_64 random{2};
  const std::vector<std::string> pieces{"a", "null", "1e3", ": ", " #", "\"", "'", "\\", "é", "-", "[", "*", "~", "no"};
  for (int i = 0; i < 200; ++i) {
    Description chip = load("small-v1", {"clock=" + std::to_string(1'000'000 + random() % 1'000'000'000) + "Hz",
                                         "vmem.port.share=1/" + std::to_string(1 + random() % 1'000'000),
                                         i % 2 == 0 ? "vmem.port.posted=On" : "mxu.dataflow=IS"});
    chip.name.clear();
    while (chip.name.empty() || chip.name.ends_with(' ') || random() % 2 == 0) {
      chip.name += pieces[random() % pieces.size()];
    }
    chip.name.erase(0, chip.name.find_first_not_of(' '));
    chip.about = chip.entries[0].note = chip.name;
    const Description again = load_text(to_yaml(chip));
    ASSERT_EQ(again.name, chip.name);
    ASSERT_EQ(to_yaml(again), to_yaml(chip));
    ASSERT_TRUE(
        std::ranges::equal(again.entries, chip.entries, {}, &Description::Entry::value, &Description::Entry::value));
  }
}

}  // namespace
}  // namespace systole
