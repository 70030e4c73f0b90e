#pragma once

#include <systole/host/collective/collective.hpp>
#include <systole/host/workload.hpp>

namespace systole {

/// What a user asked of a collective's workload, on whatever platform.
struct CollectiveRequest {
  Collective collective;
  std::uint64_t repeats = 1;
  Job job{};  ///< With its name, summary and notes, and the buffers x and y.

  /// Throws InputError for options and files that make no sense together.
  static CollectiveRequest from(CollectiveKind kind, const WorkloadRequest& request);
};

}  // namespace systole
