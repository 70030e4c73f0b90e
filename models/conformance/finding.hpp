#pragma once

#include <array>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

namespace systole::conformance {

enum class Rule : std::uint8_t {
  kStorage,
  kReadOnly,
  kByteEnables,
  kStreamingWidth,
  kBadAddress,
  kIgnoreCommand,
  kExtensions,
  kPayload,
  kDelay,
  kDebug,
  kDmi,
  kDmiInvalidation,
  kPhases,
  kMemoryManager,
  kReentry,
  kFinishes,
};

inline constexpr std::array<std::string_view, 16> kRuleNames{
    "storage",    "read-only",      "byte enables", "streaming width", "bad address", "ignore command",
    "extensions", "payload",        "delay",        "debug",           "DMI",         "DMI invalidation",
    "phases",     "memory manager", "re-entry",     "finishes"};

constexpr std::string_view name_of(Rule rule) { return kRuleNames[static_cast<std::size_t>(rule)]; }

/// The first breach of a rule. Later ones mostly follow from it, so they are only counted.
struct Finding {
  Rule rule;
  std::string text;
  std::uint64_t count = 1;
};

using Findings = std::vector<Finding>;

void add(Findings& findings, Rule rule, std::string text);

std::ostream& operator<<(std::ostream& out, const Finding& finding);

}  // namespace systole::conformance
