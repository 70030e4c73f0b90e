#include <fmt/core.h>

#include <array>
#include <systole/compiler/gpu/code/warp_sums.hpp>

namespace systole::compiler::cuda {
namespace {

/// Of k, in one tensor-core instruction.
constexpr std::uint64_t kSliceBytes = 32;

/// The lanes load so many values of k at once, in a loop over runs of so many.
constexpr std::uint64_t kLanesSlice = 4;
constexpr std::uint64_t kLanesRun = 16;

Index element_in(PtxWriter& out, const TileOperand& operand, const Index& outer, const Index& k) {
  const Index own = operand.first + outer;
  return operand.k_along_lines ? operand.tile.at(out, own, k) : operand.tile.at(out, k, own);
}

Registers part_of(const Registers& registers, std::size_t first, std::size_t count) {
  const std::span part = std::span(registers).subspan(first, count);
  return {part.begin(), part.end()};
}

}  // namespace

std::string_view unit_name(MathUnit unit) {
  constexpr std::array<std::string_view, 3> kNames{"the f32 lanes", "mma", "wgmma"};
  return kNames.at(static_cast<std::size_t>(unit));
}

DataType tile_type(DataType type) { return hal::is_float(type) && hal::size_of(type) == 1 ? DataType::kF16 : type; }

WarpSums::WarpSums(KernelWriter& out, MathUnit unit, DataType type, std::uint64_t rows, std::uint64_t columns)
    : out_(out),
      unit_(unit),
      type_(type),
      down_(rows / 16),
      across_(columns / 8),
      lane_(out.thread() % 32),
      lane_row_(lane_ / 4),
      lane_column_(lane_ % 4 * 2),
      sums_(4 * down_ * across_) {
  for (Register& sum : sums_) {
    sum = out.variable(out.constant(0));
  }
  if (unit == MathUnit::kWgmma) {
    out.use_hopper();
  }
}

void WarpSums::add_on_lanes(const TileOperand& a, const TileOperand& b, const Index& k) {
  std::vector<Index> of_a;
  std::vector<Index> of_b;
  for (std::uint64_t i = 0; i < kLanesSlice; ++i) {
    for (std::size_t own = 0; own < 2 * down_; ++own) {
      of_a.push_back(element_in(out_, a, row(own), k + i));
    }
    for (std::size_t own = 0; own < 2 * across_; ++own) {
      of_b.push_back(element_in(out_, b, column(own / 2 * 4 + own % 2), k + i));
    }
  }
  const Registers left = load_elements(out_, Space::kShared, type_, of_a);
  const Registers right = load_elements(out_, Space::kShared, type_, of_b);
  for (std::uint64_t i = 0; i < kLanesSlice; ++i) {
    for (std::size_t sum = 0; sum < sums_.size(); ++sum) {
      out_.emit("fma.rn.f32", sums_[sum], left[2 * down_ * i + own_row(sum)],
                right[2 * across_ * i + sum / 4 % across_ * 2 + sum % 2], sums_[sum]);
    }
  }
}

/// Of 16 rows or columns, and one slice of k.
Registers WarpSums::fragment(const TileOperand& operand, Side side, std::uint64_t first, std::uint64_t k) {
  const Index odd = lane_ / 8 % 2;
  const Index late = lane_ / 16;
  const Index within = lane_ % 8;
  Index outer = (side == Side::kA ? odd : late) * 8;
  Index deep = (side == Side::kA ? late : odd) * (kSliceBytes / 2 / hal::size_of(type_));
  Index& line = operand.k_along_lines ? outer : deep;
  line = line + within;
  Registers words = out_.fresh(4, Width::k32);
  out_.emit(fmt::format("ldmatrix.sync.aligned.m8n8.x4{}.shared.b16", operand.k_along_lines ? "" : ".trans"), words,
            element_in(out_, operand, outer + first, deep + k).as_address());
  return words;
}

void WarpSums::add_on_mma(const std::vector<Registers>& a, const TileOperand& b, std::uint64_t k) {
  const std::string opcode =
      hal::is_float(type_) ? fmt::format("mma.sync.aligned.m16n8k16.row.col.f32.{0}.{0}.f32", systole::name_of(type_))
                           : "mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32";
  for (std::uint64_t j = 0; j < across_; j += 2) {
    const Registers right = fragment(b, Side::kB, 8 * j, k);
    for (std::uint64_t i = 0; i < 2 * down_; ++i) {
      const Registers sums = part_of(sums_, 4 * (i / 2 * across_ + j + i % 2), 4);
      out_.emit(opcode, sums, a[i / 2], part_of(right, 2 * (i % 2), 2), sums);
    }
  }
}

Register WarpSums::descriptor(const TileOperand& operand, std::uint64_t k) {
  constexpr std::uint64_t kPanel = SharedTile::kPanelWidth / 2;
  constexpr std::uint32_t kSwizzleAndStride = 1U << 30U | 8 * SharedTile::kPanelWidth / 16;
  const SharedTile& tile = operand.tile;
  const Index panel = operand.first / kPanel;
  const Index offset = operand.k_along_lines ? panel * (kPanel * SharedTile::kPanelWidth) +
                                                   (k / kPanel * tile.panel_bytes() + k % kPanel * 2)
                                             : panel * tile.panel_bytes() + k * SharedTile::kPanelWidth;
  const std::uint64_t leading = operand.k_along_lines ? 1 : tile.panel_bytes() / 16;
  const Index low = (tile.start + offset) / 16 + (leading << 16U);
  return out_.b64("mov.b64", Registers{low.low_word(out_), out_.constant(kSwizzleAndStride)});
}

void WarpSums::add_on_wgmma(const std::string& a, const std::string& a_major, const TileOperand& b, std::uint64_t k) {
  const Register of_b = descriptor(b, k);
  const Register adds = out_.predicate("setp.eq.b32", out_.constant(0), 0);
  out_.emit(fmt::format("wgmma.mma_async.sync.aligned.m64n{0}k16.f32.{1}.{1}", 8 * across_, systole::name_of(type_)),
            sums_, a, of_b, adds, fmt::format("1, 1, {}{}", a_major, b.k_along_lines ? 0 : 1));
}

void WarpSums::add_product(const TileOperand& a, const TileOperand& b, std::uint64_t depth,
                           const std::function<void()>& meanwhile) {
  const std::uint64_t slice = kSliceBytes / hal::size_of(type_);
  if (unit_ == MathUnit::kLanes) {
    meanwhile();
    repeat(out_, Index() + depth / kLanesRun, LoopMarks::kNone, [&](const Index& run) {
      for (std::uint64_t k = 0; k < kLanesRun; k += kLanesSlice) {
        add_on_lanes(a, b, run * kLanesRun + k);
      }
    });
  } else if (unit_ == MathUnit::kMma) {
    for (std::uint64_t k = 0; k < depth; k += slice) {
      std::vector<Registers> left(down_);
      for (std::uint64_t i = 0; i < down_; ++i) {
        left[i] = fragment(a, Side::kA, 16 * i, k);
      }
      add_on_mma(left, b, k);
      if (k == 0) {
        meanwhile();
      }
    }
  } else {
    out_.emit("wgmma.fence.sync.aligned");
    for (std::uint64_t k = 0; k < depth; k += slice) {
      add_on_wgmma(descriptor(a, k).name, a.k_along_lines ? "0, " : "1, ", b, k);
    }
    out_.emit("wgmma.commit_group.sync.aligned");
    meanwhile();
  }
}

void WarpSums::add_product(const Registers& a, const TileOperand& b) {
  if (unit_ == MathUnit::kWgmma) {
    out_.emit("wgmma.fence.sync.aligned");
  }
  for (std::uint64_t first = 0; first < a.size(); first += 4) {
    if (unit_ == MathUnit::kWgmma) {
      add_on_wgmma(operand_text(part_of(a, first, 4)), "", b, 4 * first);
    } else {
      add_on_mma({part_of(a, first, 4)}, b, 4 * first);
    }
  }
  if (unit_ == MathUnit::kWgmma) {
    out_.emit("wgmma.commit_group.sync.aligned");
  }
}

void WarpSums::wait(unsigned running) {
  if (unit_ == MathUnit::kWgmma) {
    out_.emit("wgmma.wait_group.sync.aligned", running);
  }
}

}  // namespace systole::compiler::cuda
