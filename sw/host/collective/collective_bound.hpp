#pragma once

#include <optional>
#include <systole/gpu/gpu_config.hpp>
#include <systole/host/collective/collective.hpp>
#include <systole/host/job.hpp>
#include <systole/pod/slice.hpp>
#include <systole/tpu/tpu_config.hpp>

// The textbook's least times: bytes that must cross some links, over those links' raw bandwidth (Chan et al.,
// "Collective communication: theory, practice, and experience", 2007). There is none if nothing must cross.
namespace systole {

/// A group is taken to have the links of the axes along which its ranks differ, with none slowed or cut.
std::optional<Job::LowerBound> collective_bound(const TpuConfig& tpu, const Slice& slice, const Collective& collective);

/// For all of a cluster's GPUs as one group.
std::optional<Job::LowerBound> collective_bound(const ClusterConfig& cluster, const Collective& collective);

}  // namespace systole
