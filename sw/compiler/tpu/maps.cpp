#include <algorithm>
#include <systole/compiler/tpu/map_tile.hpp>
#include <systole/compiler/tpu/maps.hpp>
#include <systole/compiler/tpu/staging.hpp>

namespace systole::compiler::tpu {
namespace {

/// Longer commands gain nothing, and keep the next step waiting for its first rows.
constexpr std::uint64_t kLargestBox = 1U << 19U;

/// Elements in a row that device memory moves at nearly its full rate.
constexpr std::uint64_t kLongRun = 512;

/// Puts the axes in the order of the result's, running forward, and joins all that can be.
void normalise(MapWork& work) {
  std::vector<Place*> all{&work.out};
  std::ranges::for_each(work.formula.places, [&](Place& place) { all.push_back(&place); });
  const std::size_t kept = work.shape.size() - work.reduced;
  Axes order = work.out.order(picked(work.shape, axes_between(0, kept)));
  std::vector groups{order.size(), work.reduced};
  groups.resize(work.reduced > 0 ? 2 : 1);
  order = end_to_end(order, axes_between(kept, work.shape.size()));
  work.shape = picked(work.shape, order);
  std::ranges::for_each(all, [&](Place* place) { *place = place->along(order); });
  for (std::size_t axis = 0; axis < order.size(); ++axis) {
    if (work.out.steps[axis] < 0) {
      std::ranges::for_each(all, [&](Place* place) { place->flip(axis, work.shape[axis]); });
    }
  }
  merge_axes(work.shape, groups, all);
  work.reduced = work.reduced > 0 ? groups[1] : 0;
}

class MapRun {
 public:
  MapRun(Emitter& emitter, MapWork work, Share share)
      : emitter_(emitter),
        work_(std::move(work)),
        share_(share),
        vpu_(emitter.core().vpu.value_or(VpuConfig{})),
        rank_(work_.shape.size()),
        kept_(rank_ - work_.reduced) {}

  MapTiles run() {
    Formula& formula = work_.formula;
    if (!emitter_.core().vpu && formula.code.size() == 1 && formula.code[0].kind == Instruction::Kind::kConstant) {
      formula = Formula::of(emitter_.programs().literal(work_.out.type, formula.code[0].bits, rank_));
    }
    if (work_.reduced > 0) {
      return reduce();
    }
    if (is_copy() && is_direct(formula.places[0])) {
      return {for_each_box(box_size(work_.shape, std::min(kLargestBox * 4, part()), kLongRun),
                           [&](const Formula& here, const Shape& size, const Place& out) {
                             emitter_.copy(here.places[0], out, size);
                           }),
              true};
    }
    return rank_ == 1 && work_.shape[0] >= 2 * std::uint64_t{vpu_.lanes} ? as_rows() : each_element();
  }

 private:
  bool is_copy() const {
    const Formula& formula = work_.formula;
    return formula.code.size() == 1 && formula.code[0].kind == Instruction::Kind::kLoad &&
           formula.places[0].type == work_.out.type;
  }

  /// Whether one DMA is the best way: it has whole runs, reads nothing twice, and the VPU could not do it at once.
  bool is_direct(const Place& from) const {
    const Place& to = work_.out;
    const bool runs = work_.shape.back() == 1 || (from.steps.back() == to.element() && to.steps.back() == to.element());
    const bool on_chip = from.in_vmem() && !from.shift && to.in_vmem() && !to.shift;
    const bool suits_vpu = on_chip && rank_ <= 2 && emitter_.core().vpu;
    return runs && (from.in_vmem() || from.extent(work_.shape) == work_.shape) && !suits_vpu;
  }

  std::uint64_t part() const { return ceil_div(element_count(work_.shape), share_.count); }

  /// The elements of a box. Each operand may be staged twice, and three boxes are under way.
  std::uint64_t most_elements() {
    std::uint64_t bytes = 4 + hal::size_of(work_.out.type);
    for (const Place* load : work_.formula.loads()) {
      bytes += hal::size_of(load->type);
    }
    return std::max<std::uint64_t>(1, std::min({emitter_.room() / (6 * bytes), kLargestBox, part()}));
  }

  /// Whole from axis `whole` on. It first fills the registers and gives long runs, then grows from the inside.
  Shape box_for(std::size_t split, std::size_t whole) {
    const Shape& shape = work_.shape;
    const std::uint64_t most = most_elements();
    Shape size = shape;
    std::fill_n(size.begin(), whole, 1);
    const auto grow = [&](std::size_t axis, std::uint64_t wanted) {
      const std::uint64_t fits = most / (element_count(size) / size[axis]);
      size[axis] = std::max(size[axis], std::min({shape[axis], wanted, fits}));
    };
    grow(rank_ - 1, kLongRun);
    if (split > 0) {
      grow(split - 1, vpu_.sublanes);
    }
    for (const Place* load : work_.formula.loads()) {
      if (const Axes order = load->order(shape); !order.empty() && !load->in_vmem()) {
        grow(order.back(), kLongRun);
      }
    }
    for (std::size_t axis = whole; axis-- > 0;) {
      grow(axis, shape[axis]);
      if (size[axis] < shape[axis]) {
        const std::uint64_t granule = axis >= split ? vpu_.lanes : vpu_.sublanes;
        size[axis] = box_size({shape[axis]}, size[axis], granule)[0];
        break;
      }
    }
    return size;
  }

  template <class Visit>
  Shape for_each_box(const Shape& size, const Visit& visit) {
    const std::vector<Box> boxes = boxes_of(work_.shape, size);
    const hal::Extent own = share_.of(boxes.size());
    for (const Box& box : std::span(boxes).subspan(own.start, own.size)) {
      visit(work_.formula.at(box.start), box.size, work_.out.at(box.start));
    }
    return size;
  }

  /// One long axis becomes rows that fill the registers, and a remainder.
  MapTiles as_rows() {
    constexpr std::uint64_t kRegistersInRow = 4;
    const std::uint64_t length = work_.shape[0];
    const std::uint64_t cols =
        vpu_.lanes * (length >= kRegistersInRow * vpu_.lanes * vpu_.sublanes ? kRegistersInRow : 1);
    MapWork rows = work_;
    rows.shape = {length / cols, cols};
    const auto fold = [&](Place& place) { place.steps = {place.steps[0] * as_signed(cols), place.steps[0]}; };
    fold(rows.out);
    std::ranges::for_each(rows.formula.places, fold);
    MapTiles tiles = MapRun(emitter_, std::move(rows), share_).each_element();
    if (const Shape done{length - length % cols}; done[0] < length && share_.index + 1 == share_.count) {
      MapRun(emitter_, {{length % cols}, 0, work_.formula.at(done), work_.out.at(done)}, {}).each_element();
    }
    return tiles;
  }

  MapTiles each_element() {
    // A very short last axis shares the lanes with those before it.
    std::size_t split = rank_ - 1;
    while (split > 1 && elements_between(work_.shape, split, rank_) * 8 < vpu_.lanes) {
      --split;
    }
    const bool by_dma = is_copy() && !emitter_.core().vpu;
    return {for_each_box(box_for(split, rank_),
                         [&](Formula here, const Shape& size, const Place& out) {
                           if (by_dma) {
                             store(emitter_, arranged(emitter_, fetched(emitter_, here.places[0], size), size), out,
                                   size);
                           } else {
                             map_tile(emitter_, std::move(here), size, split, out);
                           }
                         }),
            by_dma};
  }

  /// Whether a reduction's result is used along the row that it came from.
  bool needs_whole_rows() const {
    std::vector<bool> after_one;
    for (const Instruction& instruction : work_.formula.code) {
      const bool after = std::ranges::any_of(operands_of(instruction),
                                             [&](std::uint32_t operand) -> bool { return after_one[operand]; });
      if (after && instruction.kind == Instruction::Kind::kReduce) {
        return true;
      }
      after_one.push_back(after || instruction.kind == Instruction::Kind::kReduce);
    }
    return work_.out.varies(work_.shape, kept_, rank_);
  }

  /// A window of a few terms would leave most lanes empty, so each term becomes a pass over the results.
  bool is_window() {
    constexpr std::uint64_t kMostTerms = 32;
    const std::uint64_t terms = elements_between(work_.shape, kept_, rank_);
    const auto along_lanes = [&](const Place* load) { return load->steps[kept_ - 1] == load->element(); };
    return terms <= kMostTerms && elements_between(work_.shape, 0, kept_) >= terms * vpu_.sublanes &&
           std::ranges::any_of(work_.formula.loads(), [&](const Place* load) {
             return along_lanes(load) && load->varies(work_.shape, kept_, rank_);
           });
  }

  MapTiles reduce() {
    const bool whole_rows = needs_whole_rows();
    const bool window = !whole_rows && is_window();
    const Shape box = box_for(kept_, whole_rows || window ? kept_ : rank_);
    Shape rows = work_.shape;
    std::copy_n(box.begin(), kept_, rows.begin());
    for_each_box(rows, [&](Formula here, const Shape& size, const Place& out) {
      if (window) {
        fetch_terms(here, size);
        Shape one = size;
        std::fill(one.begin() + as_signed(kept_), one.end(), 1);
        reduce_in_parts(std::move(here), size, one, out);
      } else if (box == rows) {
        map_tile(emitter_, std::move(here), size, kept_, out);
      } else {
        reduce_in_parts(std::move(here), size, box, out);
      }
    });
    return {box};
  }

  void fetch_terms(Formula& formula, const Shape& size) {
    for (Place* load : formula.loads()) {
      *load = load->varies(work_.shape, kept_, rank_) ? fetched(emitter_, *load, size) : *load;
    }
  }

  /// Carries each reduction from part to part in a tile, and then does what follows them.
  void reduce_in_parts(Formula formula, const Shape& size, const Shape& part, const Place& out) {
    Shape results = size;
    std::fill(results.begin() + as_signed(kept_), results.end(), 1);
    std::map<std::uint32_t, Place> sums;
    for (const Box& box : boxes_of(size, part)) {
      Formula here = formula.at(box.start);
      fetch_terms(here, box.size);
      for (std::uint32_t number = 0; number < formula.code.size(); ++number) {
        const Instruction& reduction = formula.code[number];
        if (reduction.kind != Instruction::Kind::kReduce) {
          continue;
        }
        const bool one_term = box.size == results;
        Formula more = here.rooted(one_term ? reduction.operands[0] : number);
        const std::uint32_t term = more.root();
        const std::uint32_t before = sums.contains(number)
                                         ? more.load(sums[number])
                                         : more.constant(reduction.type, identity_of(reduction.op, reduction.type));
        more.apply(reduction.op, reduction.type, {term, before});
        const Place& sum = sums[number] = emitter_.tile(held_as(reduction.type), results);
        if (one_term) {
          run_map(emitter_, {results, 0, std::move(more), sum});
        } else {
          map_tile(emitter_, std::move(more), box.size, kept_, sum);
        }
      }
    }
    for (const auto& [number, sum] : sums) {
      formula.replace(number, sum);
    }
    run_map(emitter_, {results, 0, formula.rooted(formula.root()), out});
  }

  Emitter& emitter_;
  MapWork work_;
  Share share_;
  VpuConfig vpu_;
  std::size_t rank_;
  std::size_t kept_;
};

}  // namespace

MapTiles run_map(Emitter& emitter, MapWork work, Share share) {
  normalise(work);
  return MapRun(emitter, std::move(work), share).run();
}

}  // namespace systole::compiler::tpu
