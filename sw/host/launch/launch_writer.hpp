#pragma once

#include <map>
#include <string>
#include <systole/host/gpu/binding.hpp>
#include <systole/host/job.hpp>

namespace systole {

/// A GPU's job as a launch file, which runs to the same cycles once the files that it names are beside it.
struct SavedLaunch {
  std::string yaml;
  std::map<std::string, std::string> kernels;  ///< PTX, by the name of its file.
  std::map<std::string, std::string> files;    ///< The names of .npy files, by buffer. Each holds as_stored().
};

/// Without `values`, only buffers that would keep theirs in a timing-only run, or that the plan settled, get a file.
SavedLaunch to_launch_file(const Job& job, const BoundLaunch& launch, bool values);

/// A buffer's first contents as device memory holds them: with a layout, along one axis.
Tensor as_stored(const Buffer& buffer, const Tensor& tensor);

}  // namespace systole
