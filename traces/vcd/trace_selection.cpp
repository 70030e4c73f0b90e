#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/common/text.hpp>
#include <systole/vcd/trace_selection.hpp>

namespace systole {
namespace {

bool matches(const std::string& glob, const std::string& path) {
  return fnmatch(("*." + glob + ".*").c_str(), ("." + path + ".").c_str(), 0) == 0;
}

}  // namespace

std::vector<TracedProbe> select_probes(std::span<ProbeSet* const> sets, std::span<const std::string> globs) {
  std::vector<TracedProbe> chosen;
  std::vector<bool> used(globs.size());
  std::vector<std::string> scopes;
  for (ProbeSet* set : sets) {
    scopes.push_back(set->scope());
    for (Probe& probe : *set) {
      const Probe::Declaration& declaration = probe.declaration();
      std::string scope = declaration.scope.empty() ? set->scope() : set->scope() + "." + declaration.scope;
      bool wanted = globs.empty();
      for (std::size_t i = 0; i < globs.size(); ++i) {
        if (matches(globs[i], scope + "." + declaration.name)) {
          wanted = true;
          used[i] = true;
        }
      }
      if (wanted) {
        chosen.push_back({std::move(scope), &probe, set});
      }
    }
  }
  for (std::size_t i = 0; i < globs.size(); ++i) {
    if (!used[i]) {
      throw InputError(fmt::format("\"{}\" matches nothing; the scopes are {}", globs[i], list_of(scopes, " and ")));
    }
  }
  return chosen;
}

}  // namespace systole
