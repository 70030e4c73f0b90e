#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <systole/common/errors.hpp>
#include <systole/host/collective/collective.hpp>

namespace systole {
namespace {

/// Marks a rank as named in some role.
void take_rank(std::vector<bool>& taken, std::uint32_t rank, CollectiveKind kind, std::string_view role) {
  if (rank >= taken.size()) {
    throw InputError(fmt::format("{}: rank {} is {}, but the slice has ranks 0 to {}; use a larger --slice",
                                 name_of(kind), rank, role, taken.size() - 1));
  }
  if (taken[rank]) {
    throw InputError(fmt::format("{}: rank {} is {} twice; it may be only once", name_of(kind), rank, role));
  }
  taken[rank] = true;
}

void validate_groups(const Collective& collective, unsigned ranks) {
  std::vector<bool> taken(ranks);
  for (const Collective::Group& group : collective.groups) {
    if (group.size() * collective.groups.size() != ranks) {
      throw InputError(fmt::format("{}: one of {} groups has {} ranks, but they must share the slice's {} equally",
                                   name_of(collective.kind), collective.groups.size(), group.size(), ranks));
    }
    for (const std::uint32_t rank : group) {
      take_rank(taken, rank, collective.kind, "in a group");
    }
  }
}

}  // namespace

std::string_view name_of(CollectiveKind kind) {
  constexpr std::array<std::string_view, 5> kNames{"all-reduce", "all-gather", "reduce-scatter", "all-to-all",
                                                   "collective-permute"};
  return kNames.at(static_cast<std::size_t>(kind));
}

std::string_view name_of(Reduction reduction) {
  constexpr std::array<std::string_view, 6> kNames{"sum", "max", "min", "product", "and", "or"};
  return kNames.at(static_cast<std::size_t>(reduction));
}

void Collective::validate(unsigned ranks) const {
  if (kind == CollectiveKind::kPermute) {
    std::vector<bool> sources(ranks);
    std::vector<bool> targets(ranks);
    for (const auto& [source, target] : pairs) {
      take_rank(sources, source, kind, "a source");
      take_rank(targets, target, kind, "a target");
    }
    return;
  }
  validate_groups(*this, ranks);
  if (hal::reduces(kind) && hal::is_float(type) && reduction >= Reduction::kAnd) {
    throw InputError(
        fmt::format("{}: \"{}\" takes integers or bool, not {}", name_of(kind), name_of(reduction), name_of(type)));
  }
  const std::uint64_t members = group_size(ranks);
  const hal::Extent last = piece(ranks, members - 1);
  if (kind != CollectiveKind::kAllReduce && (first_piece > elements || last.start + last.size != elements)) {
    throw InputError(
        fmt::format("{}: {} elements do not make equal pieces for {} members", name_of(kind), elements, members));
  }
}

std::vector<Collective::Group> Collective::groups_among(unsigned ranks) const {
  if (!groups.empty()) {
    return groups;
  }
  Group all(ranks);
  std::iota(all.begin(), all.end(), 0U);
  return {all};
}

hal::Extent Collective::piece(unsigned ranks, std::uint64_t member) const {
  const std::uint64_t members = group_size(ranks);
  const std::uint64_t first = first_piece != 0 ? first_piece : elements / members;
  if (member == 0) {
    return {0, first};
  }
  const std::uint64_t other = (elements - first) / (members - 1);
  return {first + (member - 1) * other, other};
}

std::uint64_t Collective::output_elements(unsigned ranks) const {
  const std::uint64_t members = group_size(ranks);
  if (kind == CollectiveKind::kAllToAll) {
    return members * std::max(piece(ranks, 0).size, piece(ranks, members - 1).size);
  }
  return kind == CollectiveKind::kReduceScatter ? piece(ranks, 0).size : elements;
}

}  // namespace systole
