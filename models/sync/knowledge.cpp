#include <algorithm>
#include <functional>
#include <systole/sync/knowledge.hpp>

namespace systole {
namespace {

void raise_steps(std::vector<std::uint64_t>& steps, const std::vector<std::uint64_t>& others) {
  steps.resize(std::max(steps.size(), others.size()));
  for (std::size_t agent = 0; agent < others.size(); ++agent) {
    steps[agent] = std::max(steps[agent], others[agent]);
  }
}

bool covers_steps(const std::vector<std::uint64_t>& steps, const std::vector<std::uint64_t>& others) {
  return others.size() <= steps.size() && std::equal(others.begin(), others.end(), steps.begin(), std::less_equal<>());
}

}  // namespace

std::uint64_t Knowledge::of(std::size_t core, std::size_t agent) const {
  const Steps* steps = cores_ && core < cores_->size() ? (*cores_)[core].get() : nullptr;
  return steps != nullptr && agent < steps->size() ? (*steps)[agent] : 0;
}

void Knowledge::learn(std::size_t agent, std::uint64_t steps) {
  steps_.resize(std::max(steps_.size(), agent + 1));
  steps_[agent] = std::max(steps_[agent], steps);
}

void Knowledge::learn(const Knowledge& other) {
  raise_steps(steps_, other.steps_);
  if (!cores_) {
    cores_ = other.cores_;
  } else if (other.cores_ && other.cores_ != cores_) {
    learn_of_cores(other.cores_);
  }
}

Knowledge::SharedSteps Knowledge::joined(const SharedSteps& one, const SharedSteps& other) {
  if (!other || one == other || (one && covers_steps(*one, *other))) {
    return one;
  }
  if (!one || covers_steps(*other, *one)) {
    return other;
  }
  Steps both = *one;
  raise_steps(both, *other);
  return std::make_shared<const Steps>(std::move(both));
}

void Knowledge::learn_of_cores(const std::shared_ptr<const Cores>& theirs) {
  Cores both = *cores_;
  both.resize(std::max(both.size(), theirs->size()));
  for (std::size_t core = 0; core < theirs->size(); ++core) {
    if (both[core] != (*theirs)[core]) {
      both[core] = joined(both[core], (*theirs)[core]);
    }
  }
  if (both != *cores_) {
    cores_ = both == *theirs ? theirs : std::make_shared<const Cores>(std::move(both));
  }
}

Knowledge Knowledge::moved(std::size_t here, std::size_t there) const {
  if (here == there) {
    return *this;
  }
  Cores cores = cores_ ? *cores_ : Cores{};
  cores.resize(std::max({cores.size(), here + 1, there + 1}));
  Knowledge result;
  if (cores[there]) {
    result.steps_ = *cores[there];
  }
  cores[there] = nullptr;
  cores[here] = std::make_shared<const Steps>(steps_);
  result.cores_ = std::make_shared<const Cores>(std::move(cores));
  return result;
}

}  // namespace systole
