#include <fmt/core.h>

#include <systole/ptx/load/refusals.hpp>

namespace systole::ptx::load {

void Refusals::add(std::uint32_t line, std::string_view what) {
  constexpr std::size_t kMostGathered = 10'000;
  lines_[std::string(what)].insert(line);
  if (++count_ == kMostGathered) {
    throw_if_any();
  }
}

void Refusals::throw_if_any() const {
  constexpr std::size_t kMostListed = 10;
  std::multimap<std::uint32_t, std::string> in_order;
  for (const auto& [what, lines] : lines_) {
    const std::size_t others = lines.size() - 1;
    in_order.emplace(
        *lines.begin(),
        others == 0 ? what : fmt::format("{} (and on {} more line{})", what, others, others > 1 ? "s" : ""));
  }
  std::string message;
  std::size_t listed = 0;
  for (const auto& [line, what] : in_order) {
    if (listed == kMostListed) {
      message += fmt::format("\nand {} more", in_order.size() - listed);
      break;
    }
    message += fmt::format("{}{}:{}: {}", listed++ == 0 ? "" : "\n", file_, line, what);
  }
  if (listed > 0) {
    throw InputError(message);
  }
}

}  // namespace systole::ptx::load
