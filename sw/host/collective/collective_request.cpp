#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <systole/common/errors.hpp>
#include <systole/common/text.hpp>
#include <systole/config/quantity.hpp>
#include <systole/config/text_file.hpp>
#include <systole/hal/kernels/gpu_vector_tiles.hpp>
#include <systole/host/bytes_option.hpp>
#include <systole/host/collective/collective_request.hpp>
#include <systole/host/estimates.hpp>

namespace systole {
namespace {

constexpr Bytes kLargestCollective = 4096_GiB;
constexpr std::uint64_t kMostRepeats = 10'000;

/// Where the size of a piece is ours to choose, it is a multiple of this many elements. A GPU moves bytes that are not
/// aligned several times more slowly, which would pass for the cost of a skew or of an odd number of chips.
std::uint64_t grain_of(std::uint64_t piece, DataType type) {
  constexpr std::uint64_t kLargePiece = 4096;
  return piece * hal::size_of(type) < kLargePiece ? 1 : hal::kPackBytes / hal::size_of(type);
}

Reduction reduction_asked(const WorkloadRequest& request) {
  if (!request.has("reduce")) {
    return Reduction::kSum;
  }
  std::vector<std::string> names;
  for (unsigned i = 0; i <= static_cast<unsigned>(Reduction::kOr); ++i) {
    if (names.emplace_back(name_of(static_cast<Reduction>(i))) == lower_case(request.options.at("reduce"))) {
      return static_cast<Reduction>(i);
    }
  }
  throw InputError(fmt::format("--reduce {}: give {}", in_quotes(request.options.at("reduce")), list_of(names)));
}

/// Ranks that differ only along the axes named.
std::vector<Collective::Group> groups_asked(const WorkloadRequest& request) {
  if (!request.has("axes")) {
    return {};
  }
  const std::string named = lower_case(request.options.at("axes"));
  if (named.empty() || named.find_first_not_of("xyz") != std::string::npos) {
    throw InputError(fmt::format("--axes {}: give one or more of x, y and z, like xz", in_quotes(named)));
  }
  const hal::Torus& shape = request.slice.shape;
  std::map<std::uint32_t, Collective::Group> by_first;
  for (std::uint32_t rank = 0; rank < shape.count(); ++rank) {
    hal::Coordinates first = shape.coordinates(rank);
    for (const char axis : named) {
      first.at[axis - 'x'] = 0;
    }
    by_first[shape.place_at(first)].push_back(rank);
  }
  std::vector<Collective::Group> groups;
  groups.reserve(by_first.size());
  for (auto& [first, group] : by_first) {
    groups.push_back(std::move(group));
  }
  return groups;
}

/// Each member sends to the one `--shift` places on in its group.
void add_shifted_pairs(const WorkloadRequest& request, Collective& permute) {
  const std::uint64_t shift = request.size("shift", {}, 1);
  for (const Collective::Group& group : permute.groups_among(request.slice.chips())) {
    for (std::size_t member = 0; member < group.size(); ++member) {
      if (!request.has("no-wrap") || member + shift < group.size()) {
        permute.pairs.emplace_back(group[member], group[(member + shift) % group.size()]);
      }
    }
  }
}

/// The first member gets `--skew` times as much as each of the others, and what does not divide.
void skew_pieces(const WorkloadRequest& request, std::uint64_t members, Collective& exchange) {
  const double skew = in_context("--skew", [&] { return parse_ratio(request.options.at("skew")); });
  if (!(skew >= 1)) {
    throw InputError(fmt::format("--skew is {}; it must be at least 1, which is an even exchange", skew));
  }
  auto other = static_cast<std::uint64_t>(real(exchange.elements) / (skew + real(members - 1)));
  other -= other % grain_of(other, exchange.type);
  exchange.first_piece = skew > 1 && members > 1 ? exchange.elements - (members - 1) * other : 0;
}

/// One chip's row of x, from the file or from --bytes.
Shape row_asked(const WorkloadRequest& request, const Collective& collective, Job& job) {
  const unsigned ranks = request.slice.chips();
  const std::uint64_t members = collective.group_size(ranks);
  const std::uint64_t gathered = collective.kind == CollectiveKind::kAllGather ? members : 1;
  const std::optional<Bytes> asked = bytes_asked(request);
  if (const auto file = request.inputs.find("x"); file != request.inputs.end()) {
    const WorkloadRequest::InputFile& x = file->second;
    if (x.shape.empty() || x.shape[0] != ranks || element_count(x.shape) == 0) {
      throw InputError(fmt::format("{}: the shape is {}, but x must be [{}, ...], with a row for each chip of --slice",
                                   x.path, to_text(x.shape), ranks));
    }
    const Bytes size = dense_size(collective.type, x.shape) / ranks * gathered;
    if (asked && *asked != size) {
      throw InputError(fmt::format("the sizes do not match: --bytes is {}, but x ({}, {} {}) makes it {}",
                                   asked->count(), x.path, name_of(collective.type), to_text(x.shape), size.count()));
    }
    return {x.shape.begin() + 1, x.shape.end()};
  }
  if (!asked) {
    throw InputError("--bytes is missing; give it, or an input file (--in) whose shape tells it");
  }
  if (*asked == Bytes{} || *asked > kLargestCollective) {
    throw InputError(
        fmt::format("--bytes is {}; it must be from 1 to {}", asked->count(), to_text(kLargestCollective)));
  }
  const bool in_pieces = collective.kind != CollectiveKind::kAllReduce && collective.kind != CollectiveKind::kPermute;
  const std::uint64_t unit = hal::size_of(collective.type) * (in_pieces ? members : 1);
  const bool must_choose = in_pieces && asked->count() % unit != 0;
  const std::uint64_t grain = must_choose ? grain_of(asked->count() / unit, collective.type) : 1;
  const std::uint64_t bytes = round_up(asked->count(), unit * grain);
  if (bytes != asked->count()) {
    job.notes.push_back(
        fmt::format("--bytes is rounded up to {}, for whole elements{}", bytes, in_pieces ? " in equal pieces" : ""));
  }
  return {bytes / hal::size_of(collective.type) / gathered};
}

/// `row` is what a file holds for a chip, and `held` what the chip does.
Buffer rows_of_chips(std::string name, DataType type, Buffer::Role role, unsigned ranks, const Shape& row,
                     const Shape& held) {
  Buffer buffer{std::move(name), type, held, role};
  buffer.spread = Buffer::Spread::stacked(ranks, row);
  return buffer;
}

/// Pieces are stretches of a row's first axis.
void add_buffers(const WorkloadRequest& request, Collective& collective, Job& job) {
  const unsigned ranks = request.slice.chips();
  const std::uint64_t members = collective.group_size(ranks);
  const Shape row = row_asked(request, collective, job);
  Shape in = row.empty() ? Shape{1} : row;
  if (request.has("skew")) {
    collective.elements = element_count(in);
    skew_pieces(request, members, collective);
  }
  const CollectiveKind kind = collective.kind;
  const bool is_cut = kind == CollectiveKind::kReduceScatter || kind == CollectiveKind::kAllToAll;
  if (is_cut && collective.first_piece == 0 && in[0] % members != 0) {
    job.notes.push_back(fmt::format("the second axis of x is padded with zeros from {} to {}, for equal pieces", in[0],
                                    round_up(in[0], members)));
    in[0] = round_up(in[0], members);
  }
  Shape out = in;
  out[0] *= kind == CollectiveKind::kAllGather ? members : 1;
  collective.elements = element_count(out);
  out[0] /= kind == CollectiveKind::kReduceScatter ? members : 1;
  if (collective.first_piece != 0) {
    out = {collective.output_elements(ranks)};
    job.notes.push_back(
        fmt::format("a group's first chip gets {} elements from each, and every other {}; y holds them "
                    "without gaps",
                    collective.first_piece, collective.piece(ranks, 1).size));
  }
  const bool keeps_shape = kind == CollectiveKind::kAllReduce || kind == CollectiveKind::kPermute;
  job.buffers = {rows_of_chips("x", collective.type, Buffer::Role::kInput, ranks, row, in),
                 rows_of_chips("y", collective.type, Buffer::Role::kOutput, ranks, keeps_shape ? row : out, out)};
}

}  // namespace

CollectiveRequest CollectiveRequest::from(CollectiveKind kind, const WorkloadRequest& request) {
  CollectiveRequest asked{
      .collective = {.kind = kind,
                     .reduction = reduction_asked(request),
                     .type = request.type("dtype").value_or(request.type_of_files({"x"}).value_or(DataType::kBf16)),
                     .groups = groups_asked(request)},
      .repeats = request.size("repeat", {}, 1),
  };
  if (asked.repeats > kMostRepeats) {
    throw InputError(fmt::format("--repeat is {}; it must be from 1 to {}", asked.repeats, kMostRepeats));
  }
  Collective& collective = asked.collective;
  const unsigned ranks = request.slice.chips();
  add_buffers(request, collective, asked.job);
  if (kind == CollectiveKind::kPermute) {
    add_shifted_pairs(request, collective);
  }
  collective.validate(ranks);
  asked.job.name = name_of(kind);
  asked.job.summary = fmt::format(
      "{} of {}{}, among {} chip{}{}{}", approximate_size(dense_size(collective.type, {collective.elements}).real()),
      name_of(collective.type), hal::reduces(kind) ? fmt::format(", {}", name_of(collective.reduction)) : "",
      collective.group_size(ranks), collective.group_size(ranks) == 1 ? "" : "s",
      collective.groups.size() > 1 ? fmt::format(" in each of {} groups", collective.groups.size()) : "",
      asked.repeats > 1 ? fmt::format(", {} times", asked.repeats) : "");
  return asked;
}

}  // namespace systole
