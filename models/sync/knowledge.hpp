#pragma once

#include <cstdint>
#include <memory>
#include <vector>

namespace systole {

/// A vector clock, as one core holds it: for each agent, how many of its steps are certainly over.
/// What it knows of other cores changes seldom, and is shared among its copies.
class Knowledge {
 public:
  /// Of this core's agents.
  std::uint64_t of(std::size_t agent) const { return agent < steps_.size() ? steps_[agent] : 0; }

  /// Of another core's.
  std::uint64_t of(std::size_t core, std::size_t agent) const;

  void learn(std::size_t agent, std::uint64_t steps);
  void learn(const Knowledge& other);

  /// The same knowledge, which core `here` holds, as core `there` would hold it.
  Knowledge moved(std::size_t here, std::size_t there) const;

 private:
  using Steps = std::vector<std::uint64_t>;
  using SharedSteps = std::shared_ptr<const Steps>;
  using Cores = std::vector<SharedSteps>;

  static SharedSteps joined(const SharedSteps& one, const SharedSteps& other);
  void learn_of_cores(const std::shared_ptr<const Cores>& theirs);

  Steps steps_;
  std::shared_ptr<const Cores> cores_;  ///< Null, as any entry is, if nothing is known.
};

}  // namespace systole
