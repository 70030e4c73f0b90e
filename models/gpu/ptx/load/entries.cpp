#include <fmt/core.h>

#include <charconv>
#include <systole/common/errors.hpp>
#include <systole/common/text.hpp>
#include <systole/ptx/load/entries.hpp>

namespace systole::ptx::load {
namespace {

/// Like "::blas::gemm" for a name that is mangled by the Itanium C++ ABI, without template arguments or parameters.
std::string qualified_name(std::string_view mangled) {
  std::string name;
  if (!mangled.starts_with("_Z")) {
    return name;
  }
  mangled.remove_prefix(2);
  const bool is_nested = mangled.starts_with('N');
  mangled.remove_prefix(is_nested ? 1 : 0);
  do {
    mangled.remove_prefix(mangled.starts_with('L') ? 1 : 0);
    std::size_t length = 0;
    const auto [end, error] = std::from_chars(mangled.data(), mangled.data() + mangled.size(), length);
    mangled.remove_prefix(static_cast<std::size_t>(end - mangled.data()));
    if (error != std::errc{} || length > mangled.size()) {
      break;
    }
    name.append("::").append(mangled.substr(0, length));
    mangled.remove_prefix(length);
  } while (is_nested);
  return name;
}

std::string names_of(const std::vector<const syntax::Function*>& entries) {
  constexpr std::size_t kMostNamed = 10;
  std::vector<std::string> names;
  for (const syntax::Function* entry : std::span(entries).first(std::min(entries.size(), kMostNamed))) {
    names.emplace_back(entry->name);
  }
  if (entries.size() > kMostNamed) {
    names.push_back(fmt::format("{} more", entries.size() - kMostNamed));
  }
  return list_of(names, " and ");
}

}  // namespace

const syntax::Function& find_entry(const syntax::Module& module, std::string_view name) {
  std::vector<const syntax::Function*> entries;
  std::vector<const syntax::Function*> matches;
  const std::string suffix = fmt::format("::{}", name);
  for (const syntax::Function& function : module.functions) {
    if (!function.is_entry || !function.is_defined) {
      continue;
    }
    if (function.name == name) {
      return function;
    }
    entries.push_back(&function);
    if (name.empty() || qualified_name(function.name).ends_with(suffix)) {
      matches.push_back(&function);
    }
  }
  if (matches.size() == 1) {
    return *matches.front();
  }
  if (entries.empty()) {
    throw InputError(fmt::format("{}: it has no .entry; a kernel in CUDA C++ is a __global__ function", module.file));
  }
  if (matches.empty()) {
    throw InputError(
        fmt::format("{}: it has no entry {}, only {}", module.file, syntax::cited(name), names_of(entries)));
  }
  throw InputError(fmt::format("{}: it has several entries{}; name one of {}", module.file,
                               name.empty() ? "" : " called " + syntax::cited(name), names_of(matches)));
}

}  // namespace systole::ptx::load
