#pragma once

#include <systole/conformance/tester.hpp>

/// The checks of a TargetBench, which audits every place after each.
namespace systole::conformance {

void check_storage(Tester& tester);
void check_read_only(Tester& tester);
void check_byte_enables(Tester& tester);
void check_streaming_width(Tester& tester);
void check_bad_addresses(Tester& tester);
void check_ignore_command(Tester& tester);
void check_extensions(Tester& tester);
void check_delay(Tester& tester);
void check_reentry(Tester& tester);
void check_phases(Tester& tester);
void check_memory_manager(Tester& tester);

/// It calls nothing but transport_dbg, so it can run before the simulation does.
void check_debug_alone(Tester& tester);
void check_debug(Tester& tester);
void check_dmi(Tester& tester);
void check_dmi_invalidation(Tester& tester);

/// Unmapped granules that a faulty decoder is likely to take: the ends of each range, and aliases of mapped addresses.
std::vector<AddressRange> bad_granules(Tester& tester);

}  // namespace systole::conformance
