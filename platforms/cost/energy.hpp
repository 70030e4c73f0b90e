#pragma once

#include <span>
#include <systole/common/cost_record.hpp>
#include <systole/common/unit_record.hpp>
#include <systole/config/description.hpp>

namespace systole {

/// Prices what the units counted in a run of that length. Every chip draws static power throughout.
EnergyRecord estimate_energy(const Description& description, std::span<const UnitRecord> units, Cycles length,
                             unsigned chips = 1);

}  // namespace systole
