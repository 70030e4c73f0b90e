#pragma once

#include <systole/config/schema.hpp>

namespace systole {

/// Appends the `energy.*` and `area.*` tables for the schema's kind of platform.
Schema with_cost_settings(Schema schema);

}  // namespace systole
