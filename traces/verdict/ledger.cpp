#include <algorithm>
#include <array>
#include <systole/verdict/ledger.hpp>

namespace systole::verdict {

void SiteTotals::add(std::size_t site, Cycles cycles) {
  for (Entry& entry : recent_) {
    if (entry.site == site) {
      entry.cycles += cycles;
      return;
    }
  }
  if (recent_.size() == recent_.capacity()) {
    older_ = std::make_shared<std::vector<Cycles>>(all());
    recent_.clear();
  }
  recent_.push_back({site, cycles});
}

std::vector<Cycles> SiteTotals::all() const {
  std::vector<Cycles> totals = older_ ? *older_ : std::vector<Cycles>{};
  for (const Entry& entry : recent_) {
    totals.resize(std::max(totals.size(), entry.site + 1));
    totals[entry.site] += entry.cycles;
  }
  return totals;
}

Ledger::Extension::Extension(Ledger& ledger, const Chain& from, Cycles to)
    : ledger_(ledger), chain_(std::make_shared<Chain>(from)), length_(to - std::min(to, from.end)), left_(length_) {
  chain_->end += length_;
}

void Ledger::Extension::give(Role role, Cause cause, Cycles cycles) {
  cycles = std::min(cycles, left_);
  if (cycles == Cycles{}) {
    return;
  }
  auto& accounts = ledger_.accounts_;
  const auto account = static_cast<std::size_t>(std::ranges::find(accounts, std::pair(role, cause)) - accounts.begin());
  if (account == accounts.size()) {
    accounts.emplace_back(role, cause);
  }
  if (account >= chain_->by_cause.size()) {
    chain_->by_cause.resize(account + 1);
  }
  chain_->by_cause[account] += cycles;
  left_ -= cycles;
}

void Ledger::Extension::credit(std::string_view kind, hal::Site site) {
  auto& sites = ledger_.sites_;
  if (sites.size() >= kMostSites && !sites.contains({site.line, site.file, kind})) {
    site = {};
  }
  chain_->by_site.add(sites.try_emplace({site.line, site.file, kind}, sites.size()).first->second, length_);
}

SharedChain Ledger::Extension::give_rest(Role role, Cause cause) {
  give(role, cause, left_);
  return std::move(chain_);
}

Ledger::Role Ledger::role(const std::string& name) {
  if (std::ranges::count(roles_, name) == 0) {
    roles_.push_back(name);
  }
  return static_cast<Role>(std::ranges::find(roles_, name) - roles_.begin());
}

Verdict Ledger::draft(const Chain& chain, const SiteNamer& place) const {
  constexpr std::array kCauseNames{"busy",    "padding", "fill",      "throttle", "hazard",
                                   "startup", "launch",  "bandwidth", "latency"};
  Verdict verdict;
  for (std::size_t i = 0; i < chain.by_cause.size(); ++i) {
    const auto [role, cause] = accounts_[i];
    verdict.shares.push_back({roles_[role], kCauseNames[static_cast<std::size_t>(cause)], chain.by_cause[i]});
  }
  const std::vector<Cycles> totals = chain.by_site.all();
  for (const auto& [site, number] : sites_) {
    const auto& [line, file, kind] = site;
    if (number < totals.size()) {
      verdict.chain.push_back({command_name(kind, {file, line}, place), totals[number]});
    }
  }
  return verdict;
}

}  // namespace systole::verdict
