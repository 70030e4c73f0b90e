#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <systole/host/gdb/session.hpp>
#include <utility>

namespace systole::gdb {
namespace {

constexpr const char* kRefused = "E01";
constexpr const char* kUnsupported = "";

/// What comes before the separator, and after it.
std::pair<std::string_view, std::string_view> split(std::string_view text, char separator) {
  const std::size_t at = text.find(separator);
  return {text.substr(0, at), at == std::string_view::npos ? std::string_view{} : text.substr(at + 1)};
}

std::string hex_of(std::string_view text) { return to_hex(std::as_bytes(std::span(text))); }

std::size_t size_of_register(std::uint64_t number) { return number >= kFirstFloat && number < kFirstCsr + 4 ? 4 : 8; }

std::string target_description() {
  std::string xml = "<target><architecture>riscv:rv64</architecture><osabi>none</osabi>";
  const auto add = [&](std::string_view name, unsigned number, std::string_view type) {
    xml += fmt::format(R"(<reg name="{}" bitsize="{}" regnum="{}" type="{}"/>)", name, 8 * size_of_register(number),
                       number, type);
  };
  xml += R"(<feature name="org.gnu.gdb.riscv.cpu">)";
  for (unsigned i = 0; i < kPc; ++i) {
    add(fmt::format("x{}", i), i, "int");
  }
  add("pc", kPc, "code_ptr");
  xml += R"(</feature><feature name="org.gnu.gdb.riscv.fpu">)";
  for (unsigned number = kFirstFloat; number < kFirstCsr; ++number) {
    add(fmt::format("f{}", number - kFirstFloat), number, "ieee_single");
  }
  for (const auto& [name, csr] : {std::pair{"fflags", 1U}, {"frm", 2U}, {"fcsr", 3U}}) {
    add(name, kFirstCsr + csr, "int");
  }
  xml += R"(</feature><feature name="org.gnu.gdb.riscv.csr">)";
  for (const auto& [name, csr] : {std::pair{"mstatus", 0x300U},
                                  {"mie", 0x304U},
                                  {"mtvec", 0x305U},
                                  {"mepc", 0x341U},
                                  {"mcause", 0x342U},
                                  {"mtval", 0x343U},
                                  {"mip", 0x344U},
                                  {"cycle", 0xc00U},
                                  {"instret", 0xc02U}}) {
    add(name, kFirstCsr + csr, "int");
  }
  return xml + "</feature></target>";
}

}  // namespace

std::string Session::receive(std::string_view bytes) {
  using Event = PacketReader::Event;
  std::string output;
  for (const char byte : bytes) {
    const Event event = reader_.feed(byte);
    if (event == Event::kInterrupt) {
      interrupted_ = state_ == State::kRunning;
    } else if (event == Event::kResend) {
      output += last_sent_;
    } else if (event == Event::kCorrupt) {
      output += '-';
    } else if (event == Event::kPacket) {
      const auto reply = answer(reader_.packet());
      output += reply ? '+' + send(*reply) : "+";
    }
  }
  return output;
}

std::string Session::send(std::string_view body) { return last_sent_ = framed(body); }

std::string Session::stop_reply() const {
  return fmt::format("T{:02x}thread:{:x};", static_cast<unsigned>(signal_), stopped_core_ + 1);
}

std::string Session::stop(unsigned core, Signal signal) {
  state_ = State::kStopped;
  interrupted_ = false;
  selected_ = stopped_core_ = core;
  signal_ = signal;
  return send(stop_reply());
}

std::string Session::exit(std::uint8_t status) {
  state_ = State::kDetached;
  return send(fmt::format("W{:02x}", status));
}

std::string Session::console(std::string_view text) { return framed('O' + hex_of(text)); }

std::optional<std::string> Session::answer(std::string_view packet) {
  const std::string_view rest = packet.substr(packet.empty() ? 0 : 1);
  switch (packet.empty() ? ' ' : packet.front()) {
    case '?':
      return stop_reply();
    case 'g':
      return read_registers();
    case 'G':
      return write_registers(rest);
    case 'p':
      return read_register(rest);
    case 'P':
      return write_register(rest);
    case 'm':
      return read_memory(rest);
    case 'M':
      return write_memory(rest);
    case 'H':
      return select(rest);
    case 'T':
      return core_of(rest) ? "OK" : kRefused;
    case 'z':
    case 'Z':
      return change_breakpoint(packet);
    case 'c':
      return rest.empty() ? resume("c") : kRefused;
    case 's':
      return rest.empty() ? resume(fmt::format("s:{:x};c", selected_ + 1)) : kRefused;
    case 'D':
      state_ = State::kDetached;
      return "OK";
    case 'k':
      state_ = State::kKilled;
      return std::nullopt;
    default:
      return packet.starts_with("vCont;") ? resume(split(packet, ';').second) : query(packet);
  }
}

std::string Session::query(std::string_view packet) const {
  constexpr std::string_view kFeatures = "qXfer:features:read:target.xml:";
  if (packet.starts_with("qSupported")) {
    return fmt::format("PacketSize={:x};qXfer:features:read+;vContSupported+", kLargestPacket);
  }
  if (packet.starts_with(kFeatures)) {
    const auto [offset_text, length_text] = split(packet.substr(kFeatures.size()), ',');
    const auto offset = number_from_hex(offset_text);
    const auto length = number_from_hex(length_text);
    const std::string xml = target_description();
    if (!offset || !length || *offset > xml.size()) {
      return kRefused;
    }
    return (*length >= xml.size() - *offset ? 'l' : 'm') + xml.substr(*offset, *length);
  }
  if (packet == "qfThreadInfo") {
    std::string threads = "m1";
    for (unsigned core = 1; core < target_.cores(); ++core) {
      threads += fmt::format(",{:x}", core + 1);
    }
    return threads;
  }
  if (packet.starts_with("qThreadExtraInfo,")) {
    const auto core = core_of(split(packet, ',').second);
    return core ? hex_of(target_.describe(*core)) : kRefused;
  }
  if (packet == "qC") {
    return fmt::format("QC{:x}", selected_ + 1);
  }
  // Being "attached" makes GDB detach when it quits, so the run goes on to its report.
  for (const auto& [question, reply] :
       {std::pair{"qsThreadInfo", "l"}, {"qAttached", "1"}, {"vCont?", "vCont;c;C;s;S"}}) {
    if (packet == question) {
      return reply;
    }
  }
  return kUnsupported;
}

std::optional<unsigned> Session::core_of(std::string_view thread) const {
  const std::uint64_t number = number_from_hex(thread).value_or(0);
  return number >= 1 && number <= target_.cores() ? std::optional(static_cast<unsigned>(number - 1)) : std::nullopt;
}

std::optional<std::string> Session::resume(std::string_view actions) {
  std::ranges::fill(actions_, Action::kStay);
  do {
    const auto [entry, later] = split(actions, ';');
    const auto [verb, thread] = split(entry, ':');
    const bool all = thread.empty() || thread == "-1";
    if (verb.find_first_of("cCsS") != 0 || (!all && !core_of(thread))) {
      return kRefused;
    }
    for (unsigned core = 0; core < actions_.size(); ++core) {
      if (actions_[core] == Action::kStay && (all || core_of(thread) == core)) {
        actions_[core] = verb.find_first_of("sS") == 0 ? Action::kStep : Action::kContinue;
      }
    }
    actions = later;
  } while (!actions.empty());
  state_ = State::kRunning;
  return std::nullopt;
}

std::string Session::select(std::string_view thread) {
  const bool for_registers = thread.starts_with('g');
  thread.remove_prefix(thread.empty() ? 0 : 1);
  const auto core = core_of(thread);
  if (core && for_registers) {
    selected_ = *core;
  }
  return core || thread == "0" || thread == "-1" ? "OK" : kRefused;
}

std::string Session::read_registers() {
  std::string text;
  for (unsigned number = 0; number <= kPc; ++number) {
    const std::uint64_t value = target_.read_register(selected_, number).value_or(0);
    text += to_hex(std::as_bytes(std::span(&value, 1)));
  }
  return text;
}

std::string Session::write_registers(std::string_view text) {
  constexpr std::size_t kDigits = 16;
  bool written = text.size() == (kPc + 1) * kDigits;
  for (unsigned number = 0; written && number <= kPc; ++number) {
    written = write_register(fmt::format("{:x}={}", number, text.substr(number * kDigits, kDigits))) == "OK";
  }
  return written ? "OK" : kRefused;
}

std::string Session::read_register(std::string_view text) {
  const auto number = number_from_hex(text);
  const auto value =
      number && text.size() <= 4 ? target_.read_register(selected_, static_cast<unsigned>(*number)) : std::nullopt;
  return value ? to_hex(std::as_bytes(std::span(&*value, 1)).first(size_of_register(*number))) : kRefused;
}

std::string Session::write_register(std::string_view text) {
  const auto [number_text, value_text] = split(text, '=');
  const auto number = number_from_hex(number_text);
  const auto bytes = bytes_from_hex(value_text);
  if (!number || number_text.size() > 4 || !bytes || bytes->size() != size_of_register(*number)) {
    return kRefused;
  }
  std::uint64_t value = 0;
  std::memcpy(&value, bytes->data(), bytes->size());
  return target_.write_register(selected_, static_cast<unsigned>(*number), value) ? "OK" : kRefused;
}

std::string Session::read_memory(std::string_view text) {
  const auto [address_text, length_text] = split(text, ',');
  const auto address = number_from_hex(address_text);
  std::vector<std::byte> bytes(std::min<std::uint64_t>(number_from_hex(length_text).value_or(0), kLargestPacket / 2));
  bytes.resize(address ? target_.read_memory(selected_, *address, bytes) : 0);
  return bytes.empty() ? kRefused : to_hex(bytes);
}

std::string Session::write_memory(std::string_view text) {
  const auto [range, data] = split(text, ':');
  const auto [address_text, length_text] = split(range, ',');
  const auto address = number_from_hex(address_text);
  const auto bytes = bytes_from_hex(data);
  const bool sound = address && bytes && number_from_hex(length_text) == bytes->size();
  return sound && target_.write_memory(selected_, *address, *bytes) ? "OK" : kRefused;
}

std::string Session::change_breakpoint(std::string_view packet) {
  const auto [kind, rest] = split(packet.substr(1), ',');
  const auto address = number_from_hex(split(rest, ',').first);
  if (kind != "0" && kind != "1") {
    return kUnsupported;
  }
  if (!address) {
    return kRefused;
  }
  if (packet.front() == 'Z') {
    breakpoints_.insert(*address);
  } else {
    breakpoints_.erase(*address);
  }
  return "OK";
}

}  // namespace systole::gdb
