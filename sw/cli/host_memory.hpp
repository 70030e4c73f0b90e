#pragma once

#include <string_view>
#include <systole/catalog/platform_config.hpp>
#include <systole/pod/slice.hpp>

namespace systole::cli {

/// In bytes: what the machine has, or what this process may map if that is less.
double host_memory();

/// How a refusal begins that a larger host would not give.
inline constexpr std::string_view kHostTooSmall = "the host is too small";

/// Throws InputError, with the nearest shapes that fit, if the host cannot hold the slice's modules.
void require_memory_for(const PlatformConfig& config, const Slice& slice);

/// Asks that a large slice, which is about to be built, lie in huge pages. Its events go from chip to chip, and with
/// small pages nearly each would miss the host's TLB. Where that cannot be had, it does nothing.
void prefer_huge_pages(const PlatformConfig& config, const Slice& slice);

}  // namespace systole::cli
