#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstring>
#include <systole/common/errors.hpp>
#include <systole/common/parsed_number.hpp>
#include <systole/config/quantity.hpp>
#include <systole/config/text_file.hpp>
#include <systole/host/trace/trace_reader.hpp>
#include <utility>

namespace systole {
namespace {

constexpr std::size_t kBlock = 1U << 16U;
constexpr std::size_t kLongestLine = 4096;
constexpr std::uint64_t kLastCycle = 1ULL << 38U;

bool separates(char letter) {
  // The last two make a no-break space.
  return letter == ' ' || letter == '\t' || letter == ',' || letter == ';' || letter == '\xc2' || letter == '\xa0';
}

std::string_view take_word(std::string_view& line) {
  const auto* begin = std::ranges::find_if_not(line, separates);
  const auto* end = std::find_if(begin, line.end(), separates);
  line = {end, line.end()};
  return {begin, end};
}

/// The other words are those of DRAMSim2's traces, which DRAMsim3 reads too.
std::optional<Direction> direction_in(std::string_view word) {
  if (word == "READ" || word == "WRITE") {
    return word == "READ" ? Direction::kRead : Direction::kWrite;
  }
  const std::string lower = lower_case(word);
  if (lower == "read" || lower == "p_mem_rd" || lower == "p_fetch") {
    return Direction::kRead;
  }
  return lower == "write" || lower == "p_mem_wr" || lower == "boff" ? std::optional(Direction::kWrite) : std::nullopt;
}

}  // namespace

TraceReader::TraceReader(const std::filesystem::path& path, Bytes capacity)
    : name_(path.string()), capacity_(capacity), file_(path, std::ios::binary) {
  if (!file_) {
    throw InputError(fmt::format("{}: cannot read it: {}", name_, std::strerror(errno)));
  }
}

bool TraceReader::refill() {
  text_.erase(0, position_);
  position_ = 0;
  const std::size_t kept = text_.size();
  text_.resize(kept + kBlock);
  file_.read(&text_[kept], kBlock);
  if (file_.bad()) {
    throw InputError(fmt::format("{}: cannot read it: {}", name_, std::strerror(errno)));
  }
  text_.resize(kept + static_cast<std::size_t>(file_.gcount()));
  if (!std::exchange(started_, true)) {
    wide_ = text_.starts_with("\xff\xfe") || text_.starts_with("\xfe\xff");
    text_.erase(0, wide_ ? 2 : text_.starts_with("\xef\xbb\xbf") ? 3 : 0);
  }
  if (wide_) {
    std::erase(text_, '\0');  // All that a trace means is in ASCII.
  }
  return file_.gcount() > 0;
}

std::optional<std::string_view> TraceReader::next_line() {
  for (bool more = true;; more = refill()) {
    if (after_carriage_return_ && position_ < text_.size()) {
      position_ += text_[position_] == '\n' ? 1U : 0U;
      after_carriage_return_ = false;
    }
    const std::string_view rest = std::string_view(text_).substr(position_);
    const auto* end = std::ranges::find_if(rest, [](char letter) { return letter == '\n' || letter == '\r'; });
    const std::string_view line{rest.begin(), end};
    if (line.size() > kLongestLine) {
      throw InputError(fmt::format("{}:{}: the line is over {} bytes long; is this a trace?", name_, line_number_ + 1,
                                   kLongestLine));
    }
    if (end != rest.end() || (!more && !line.empty())) {
      after_carriage_return_ = end != rest.end() && *end == '\r';
      position_ = std::min(position_ + line.size() + 1, text_.size());
      ++line_number_;
      return line;
    }
    if (!more) {
      return std::nullopt;
    }
  }
}

std::optional<DramRequest> TraceReader::take_plain_line() {
  const char* const end = text_.data() + text_.size();
  const char* at = text_.data() + position_;
  const auto skip = [&](std::string_view word) {
    const bool found = std::string_view(at, end).starts_with(word);
    at += found ? word.size() : 0;
    return found;
  };
  const auto number = [&](std::uint64_t& value, int base) {
    const auto [stop, error] = std::from_chars(at, end, value, base);
    at = stop;
    return error == std::errc{};
  };
  Address address = 0;
  std::uint64_t cycle = 0;
  if (!skip("0x") || !number(address, 16)) {
    return std::nullopt;
  }
  const bool reads = skip(" READ ");
  if (!(reads || skip(" WRITE ")) || !number(cycle, 10) || !skip("\n") || address % DramRequest::kSize.count() != 0 ||
      address > (capacity_ - DramRequest::kSize).count() || cycle > kLastCycle) {
    return std::nullopt;
  }
  position_ = static_cast<std::size_t>(at - text_.data());
  after_carriage_return_ = false;
  any_request_ = true;
  ++line_number_;
  return DramRequest{address, reads ? Direction::kRead : Direction::kWrite, Cycles{cycle}};
}

std::optional<DramRequest> TraceReader::next() {
  if (const auto request = take_plain_line()) {
    return request;
  }
  while (auto line = next_line()) {
    line = line->substr(0, line->find('#'));
    if (!std::ranges::all_of(*line, separates)) {
      any_request_ = true;
      return parse(*line);
    }
  }
  if (!any_request_) {
    throw InputError(name_ + ": it holds no request; a line reads like `0x1000 READ 0`");
  }
  return std::nullopt;
}

DramRequest TraceReader::parse(std::string_view line) const {
  std::string_view rest = line;
  std::string_view digits = take_word(rest);
  digits.remove_prefix(digits.starts_with("0x") || digits.starts_with("0X") ? 2 : 0);
  const auto address = parsed_number<std::uint64_t>(digits, 16);
  const auto direction = direction_in(take_word(rest));
  const auto cycle = parsed_number<std::uint64_t>(take_word(rest), 10);
  if (!address || !direction || !cycle || !take_word(rest).empty()) {
    refuse(line, "write a hexadecimal address, READ or WRITE, and a decimal cycle, like `0x1000 READ 0`");
  }
  const Address start = *address / DramRequest::kSize.count() * DramRequest::kSize.count();
  if (start > (capacity_ - DramRequest::kSize).count()) {
    refuse(line, fmt::format("the address is beyond the memory's {}; raise hbm.size", to_text(capacity_)));
  }
  if (*cycle > kLastCycle) {
    refuse(line, fmt::format("the cycle is past the last allowed, {}", kLastCycle));
  }
  return {start, *direction, Cycles{*cycle}};
}

void TraceReader::refuse(std::string_view line, std::string_view problem) const {
  throw InputError(fmt::format("{}:{}: {}: {}", name_, line_number_, in_quotes(line), problem));
}

}  // namespace systole
