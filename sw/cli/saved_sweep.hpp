#pragma once

#include <filesystem>
#include <functional>

#include "sweep_rows.hpp"

namespace systole::cli {

/// Hands `keep` the rows of a saved table that need not be run again, however a spreadsheet has saved it since.
/// Throws InputError if the table is another sweep's, or holds something of the user's that a sweep would drop.
void read_saved_sweep(const std::filesystem::path& path, const SweepRows& rows,
                      const std::function<void(std::size_t, const SweepRows::Cells&)>& keep);

}  // namespace systole::cli
