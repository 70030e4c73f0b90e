#pragma once

#include <systole/catalog/platform_config.hpp>
#include <systole/host/job.hpp>

namespace systole {

/// Makes the job's inputs start in the host's memory and its outputs end there, and gives the platform its host.
/// A GPU's job gains steps that copy them. Throws InputError if the platform has no link to one.
void stage_on_host(Job& job, PlatformConfig& platform);

bool staged_on_host(const Job& job);

}  // namespace systole
