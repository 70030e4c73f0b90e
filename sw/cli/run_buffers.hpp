#pragma once

#include <systole/host/host_port.hpp>
#include <systole/report/run_record.hpp>

#include "run_files.hpp"
#include "run_options.hpp"

namespace systole::cli {

/// The values of one run: from files to the platform, back again, and against what they should be.
class RunBuffers {
 public:
  RunBuffers(const RunOptions& options, const Job& job, RunFiles& files)
      : options_(options), job_(job), files_(files) {}

  /// Refuses at once what the operating system would otherwise end by killing the process.
  void require_host_memory() const;

  void upload(HostPort& host);
  void download(HostPort& host);

  bool has_checks() const { return options_.check || !files_.expected().empty(); }
  void verify(RunRecord& record) const;

 private:
  void fill(HostPort& host, const Buffer& buffer);

  const RunOptions& options_;
  const Job& job_;
  RunFiles& files_;
  Tensors tensors_;
};

}  // namespace systole::cli
