#pragma once

#include <boost/container/small_vector.hpp>
#include <boost/container/static_vector.hpp>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <systole/report/verdict.hpp>
#include <systole/timeline/watching.hpp>
#include <tuple>
#include <vector>

namespace systole::verdict {

enum class Cause : std::uint8_t { kBusy, kPadding, kFill, kThrottle, kHazard, kStartup, kLaunch, kBandwidth, kLatency };

/// Cycles by site. A graph has thousands of sites and works on a few at a time, so copies share all but the recent
/// ones.
class SiteTotals {
 public:
  void add(std::size_t site, Cycles cycles);
  std::vector<Cycles> all() const;

 private:
  struct Entry {
    std::size_t site;
    Cycles cycles;
  };

  boost::container::static_vector<Entry, 12> recent_;
  std::shared_ptr<const std::vector<Cycles>> older_;
};

/// The chain of work that led up to a cycle. Only its totals are kept, so its size does not grow with its length.
struct Chain {
  Cycles end{};
  boost::container::small_vector<Cycles, 20> by_cause{};  ///< By the ledger's accounts. They add up to `end`.
  SiteTotals by_site{};
};

using SharedChain = std::shared_ptr<const Chain>;

/// Numbers the accounts in which chains keep their totals.
class Ledger {
 public:
  using Role = std::uint32_t;

  /// Continues a chain up to a later cycle, by giving out the cycles between.
  class Extension {
   public:
    Extension(Ledger& ledger, const Chain& from, Cycles to);

    /// Gives no more than is left.
    void give(Role role, Cause cause, Cycles cycles);

    /// Counts all the cycles between for the commands from one source line, as well.
    void credit(std::string_view kind, hal::Site site);

    SharedChain give_rest(Role role, Cause cause);

   private:
    Ledger& ledger_;
    std::shared_ptr<Chain> chain_;
    Cycles length_;
    Cycles left_;
  };

  Role role(const std::string& name);

  /// Neither merged nor sorted.
  Verdict draft(const Chain& chain, const SiteNamer& place) const;

 private:
  /// Commands from further lines are counted together, as if their line were not known.
  static constexpr std::size_t kMostSites = 1U << 14U;

  std::vector<std::string> roles_;
  std::vector<std::pair<Role, Cause>> accounts_;
  std::map<std::tuple<std::uint32_t, std::uint32_t, std::string_view>, std::size_t>
      sites_;  ///< By line, file and kind.
};

}  // namespace systole::verdict
