#include <fmt/core.h>

#include <systole/scalar/firmware_place.hpp>

namespace systole {
namespace {

constexpr unsigned kReturnAddress = 1;

/// What is left of a chain of inlined calls without the library's at its start.
std::string_view authors_part(std::string_view chain) {
  constexpr std::string_view kLink = ", inlined at ";
  while (chain.starts_with("hal/") || chain.starts_with("runtime.cpp")) {
    const std::size_t link = chain.find(kLink);
    chain = link == std::string_view::npos ? "" : chain.substr(link + kLink.size());
  }
  return chain;
}

}  // namespace

std::string place_of(const Hart& hart) {
  const std::string chain = hart.program().source_line(hart.pc());
  if (const std::string_view own = authors_part(chain); !own.empty()) {
    return fmt::format("at {} (pc {:#x})", own, hart.pc());
  }
  const std::string here =
      chain.empty() ? fmt::format("at pc {:#x}", hart.pc()) : fmt::format("at {} (pc {:#x})", chain, hart.pc());
  const std::string caller = hart.program().source_line(hart.x(kReturnAddress) - 1);
  return authors_part(caller).empty() ? here : fmt::format("{}, called from {}", here, authors_part(caller));
}

}  // namespace systole
