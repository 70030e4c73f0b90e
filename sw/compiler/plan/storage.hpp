#pragma once

#include <span>
#include <string>
#include <systole/compiler/plan/plan.hpp>
#include <systole/host/job.hpp>
#include <vector>

namespace systole::compiler {

/// Room that is needed from one step to another, both included.
struct Lifetime {
  Bytes size;
  std::uint32_t first_step = 0;
  std::uint32_t last_step = 0;
};

struct Packing {
  std::vector<std::uint64_t> offsets{};
  Bytes size{};
};

/// Gives each an aligned offset, so that two that are alive at once do not overlap.
Packing pack(std::span<const Lifetime> lifetimes, Bytes alignment);

/// Where a plan's buffer lies in a job's.
struct Location {
  std::size_t buffer = 0;    ///< Its index in Job::buffers.
  std::uint64_t offset = 0;  ///< Bytes.
};

/// Adds the plan's ports and constants to the job's buffers, and a workspace in which temporaries reuse one another's
/// room. Gives a location for each of the plan's buffers, but for the temporaries marked `elsewhere`. A temporary's
/// room is left alone for `slack` steps after its last, so that a step need not wait for those just before it to end.
std::vector<std::optional<Location>> add_buffers(Job& job, const Plan& plan, const std::vector<bool>& elsewhere = {},
                                                 std::uint32_t slack = 2);

}  // namespace systole::compiler
