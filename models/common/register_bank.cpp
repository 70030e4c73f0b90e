#include <algorithm>
#include <systole/common/register_bank.hpp>
#include <utility>

namespace systole {
namespace {

constexpr unsigned kWord = 8;
constexpr unsigned kAllLanes = (1U << kWord) - 1;

/// Whether the payload's bytes lie where registers can.
bool addressable(const tlm::tlm_generic_payload& payload) { return payload.get_address() < (1ULL << 32U); }

Address first_word(const tlm::tlm_generic_payload& payload) { return payload.get_address() / kWord * kWord; }
Address end_of(const tlm::tlm_generic_payload& payload) { return payload.get_address() + payload.get_data_length(); }

}  // namespace

void RegisterBank::constant(const hal::Register& which, std::uint64_t value) {
  computed(which, [value](std::size_t) { return value; });
}

void RegisterBank::computed(hal::Register which, Reader read, std::optional<std::size_t> count) {
  which.count = static_cast<std::uint32_t>(count.value_or(which.count));
  add({.declaration = which, .behaviour = std::move(read)});
}

void RegisterBank::stored(const hal::Register& which, std::span<std::uint64_t> words, Action changed) {
  Entry entry{.declaration = which, .words = words.first(which.count).data()};
  if (changed) {
    entry.behaviour = std::move(changed);
  }
  add(std::move(entry));
}

void RegisterBank::action(const hal::Register& which, Action act) {
  add({.declaration = which, .behaviour = std::move(act)});
}

void RegisterBank::add(Entry entry) {
  entries_.reserve(entries_.size() + 1);  // Spare room would be a twentieth of a pod's memory.
  const auto place = std::ranges::upper_bound(entries_, entry.declaration.offset, {},
                                              [](const Entry& other) { return other.declaration.offset; });
  entries_.insert(place, std::move(entry));
}

std::vector<hal::Register> RegisterBank::registers() const {
  std::vector<hal::Register> all;
  all.reserve(entries_.size());
  for (const Entry& entry : entries_) {
    all.push_back(entry.declaration);
  }
  return all;
}

RegisterBank::Slice RegisterBank::word_at(Address word) {
  Slice result{nullptr, 0, kAllLanes, 0};
  const auto after = std::ranges::upper_bound(entries_, word, {},
                                              [](const Entry& entry) -> Address { return entry.declaration.offset; });
  if (after != entries_.begin()) {
    Entry& entry = *std::prev(after);
    result.index = (word - entry.declaration.offset) / kWord;
    result.entry = result.index < entry.declaration.count ? &entry : nullptr;
  }
  return result;
}

RegisterBank::Slice RegisterBank::slice(const tlm::tlm_generic_payload& payload, Address word, bool use_enables) {
  Slice result = word_at(word);
  result.start = word - payload.get_address();
  use_enables = use_enables && payload.get_byte_enable_ptr() != nullptr;
  if (result.start == 0 && payload.get_data_length() >= kWord && !use_enables) {
    return result;
  }
  for (unsigned lane = 0; lane < kWord; ++lane) {
    const std::size_t byte = result.start + lane;
    if (byte >= payload.get_data_length() || (use_enables && !byte_enabled(payload, byte))) {
      result.lanes &= ~(1U << lane);
    }
  }
  return result;
}

std::uint64_t* RegisterBank::latch(Address offset) {
  const Slice part = word_at(offset);
  const bool plain = offset % kWord == 0 && part.entry != nullptr &&
                     std::holds_alternative<std::monostate>(part.entry->behaviour) &&
                     part.entry->declaration.access != hal::Access::kRead;
  return plain ? part.entry->words + part.index : nullptr;
}

tlm::tlm_response_status RegisterBank::check(const tlm::tlm_generic_payload& payload) {
  if (!addressable(payload)) {
    return tlm::TLM_ADDRESS_ERROR_RESPONSE;
  }
  const StridedRange range = footprint(payload);
  if (range.width.count() != payload.get_data_length() || payload.get_data_length() == 0) {
    return tlm::TLM_BURST_ERROR_RESPONSE;
  }
  if (payload.get_byte_enable_ptr() != nullptr && payload.get_byte_enable_length() == 0) {
    return tlm::TLM_BYTE_ENABLE_ERROR_RESPONSE;
  }
  const bool ignored = payload.get_command() == tlm::TLM_IGNORE_COMMAND;
  if (payload.get_data_ptr() == nullptr && !ignored) {
    return tlm::TLM_GENERIC_ERROR_RESPONSE;
  }
  const hal::Access forbidden = payload.is_read() ? hal::Access::kWrite : hal::Access::kRead;
  for (Address word = first_word(payload); word < end_of(payload); word += kWord) {
    const Slice part = slice(payload, word, true);
    if (part.lanes != 0 && part.entry == nullptr) {
      return tlm::TLM_ADDRESS_ERROR_RESPONSE;
    }
    if (part.lanes != 0 && !ignored && part.entry->declaration.access == forbidden) {
      return tlm::TLM_COMMAND_ERROR_RESPONSE;
    }
  }
  return tlm::TLM_OK_RESPONSE;
}

void RegisterBank::read(const Slice& slice, unsigned char* data) {
  const Entry& entry = *slice.entry;
  const std::uint64_t value =
      entry.words != nullptr ? entry.words[slice.index] : std::get<Reader>(entry.behaviour)(slice.index);
  for (unsigned lane = 0; lane < kWord; ++lane) {
    if ((slice.lanes >> lane & 1U) != 0) {
      data[slice.start + lane] = static_cast<unsigned char>(value >> (8 * lane));
    }
  }
}

void RegisterBank::write(const Slice& slice, const unsigned char* data, Cycles at) {
  Entry& entry = *slice.entry;
  std::uint64_t& value = entry.words != nullptr ? entry.words[slice.index] : entry.upper;
  for (unsigned lane = 0; lane < kWord; ++lane) {
    if ((slice.lanes >> lane & 1U) != 0) {
      value = (value & ~(0xffULL << (8 * lane))) | std::uint64_t{data[slice.start + lane]} << (8 * lane);
    }
  }
  const Action* written = std::get_if<Action>(&entry.behaviour);
  if (written != nullptr && entry.words != nullptr) {
    (*written)(value, at);
  } else if (written != nullptr && (slice.lanes & 1U) != 0) {
    (*written)(std::exchange(entry.upper, 0), at);
  }
}

void RegisterBank::transport(tlm::tlm_generic_payload& payload, sc_core::sc_time& delay) {
  payload.set_response_status(check(payload));
  if (!payload.is_response_ok() || payload.get_command() == tlm::TLM_IGNORE_COMMAND) {
    return;
  }
  for (Address word = first_word(payload); word < end_of(payload); word += kWord) {
    const Slice part = slice(payload, word, true);
    if (part.lanes != 0 && payload.is_read()) {
      read(part, payload.get_data_ptr());
    } else if (part.lanes != 0) {
      write(part, payload.get_data_ptr(), clock_.now(delay));
    }
  }
}

unsigned RegisterBank::debug(tlm::tlm_generic_payload& payload) {
  if (!addressable(payload) || payload.get_command() == tlm::TLM_IGNORE_COMMAND) {
    return 0;
  }
  Address word = first_word(payload);
  for (; word < end_of(payload); word += kWord) {
    const Slice part = slice(payload, word, false);
    if (part.entry == nullptr) {
      break;
    }
    if (payload.is_read() && part.entry->declaration.access != hal::Access::kWrite) {
      read(part, payload.get_data_ptr());
    } else if (payload.is_write() && std::holds_alternative<std::monostate>(part.entry->behaviour)) {
      write(part, payload.get_data_ptr(), {});
    } else {
      break;
    }
  }
  return static_cast<unsigned>(std::clamp<Address>(word, payload.get_address(), end_of(payload)) -
                               payload.get_address());
}

}  // namespace systole
