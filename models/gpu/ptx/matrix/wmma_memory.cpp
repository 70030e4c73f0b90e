#include <algorithm>
#include <map>
#include <systole/ptx/matrix/families.hpp>
#include <systole/ptx/matrix/wmma_fragments.hpp>

// wmma.load and wmma.store become address arithmetic and plain accesses, as in machine code. A line is a row of a .row
// matrix or a column of a .col one; the stride leads from one line to the next.
namespace systole::ptx::matrix {
namespace {

/// Which line each lane uses, and where in it.
struct LanePattern {
  enum class Kind : std::uint8_t {
    kAlong,   ///< Line g, at t runs.
    kAcross,  ///< Line t runs, at element g.
    kRows,    ///< For ldmatrix: the first 16 lanes take a line each, and the others the same lines 16 bytes on.
  };

  Kind kind;
  std::uint8_t run;
  std::uint16_t bits;  ///< Of an element.
  std::uint32_t first_line;
};

template <class T>
void run_lane_addresses(const Instruction& instruction, const Lanes& lanes) {
  require_whole_warp(lanes);
  const auto pattern = std::bit_cast<LanePattern>(instruction.modes);
  const T* base = lanes.at<T>(instruction.inputs[0]);
  const auto* stride = lanes.at<std::uint32_t>(instruction.inputs[1]);
  const auto* index = lanes.at<std::uint32_t>(instruction.inputs[2]);
  std::array<T, kLanes> addresses;
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    std::uint64_t line = index[lane] / 4;
    std::uint64_t element = std::uint64_t{index[lane] % 4} * pattern.run;
    if (pattern.kind == LanePattern::Kind::kAcross) {
      std::swap(line, element);
    } else if (pattern.kind == LanePattern::Kind::kRows) {
      line = index[lane] % 16;
      element = std::uint64_t{index[lane] / 16} * 8;
    }
    addresses[lane] =
        static_cast<T>(base[lane] + ((pattern.first_line + line) * stride[lane] + element) * pattern.bits / 8);
  }
  std::ranges::copy(addresses, lanes.at<T>(instruction.outputs[0]));
}

/// Joins equal parts of a word, the lowest first. With one input it is a copy.
void run_join(const Instruction& instruction, const Lanes& lanes) {
  const std::size_t bits = 32 / instruction.inputs.size();
  std::array<std::uint32_t, kLanes> words{};
  for (std::size_t i = 0; i < instruction.inputs.size(); ++i) {
    const auto* part = lanes.at<std::uint32_t>(instruction.inputs[i]);
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      words[lane] |= (part[lane] & ~0U >> (32 - bits)) << (i * bits);
    }
  }
  auto* to = lanes.at<std::uint32_t>(instruction.outputs[0]);
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    to[lane] = (lanes.active >> lane & 1U) != 0 ? words[lane] : to[lane];
  }
}

class FragmentMover {
 public:
  FragmentMover(Decoder& decoder, Role role, std::size_t address_operand) : decoder_(decoder) {
    take_aligned(decoder);
    const Shape shape = take_shape(decoder);
    by_rows_ = take_layout(decoder);
    fragment_ =
        fragment_of(decoder, role, shape, role == Role::kSums ? take_sum_type(decoder) : take_factor_type(decoder));
    bits_ = bits_of(fragment_.type);
    if (bits_ < 8 && !along()) {
      decoder.refuse("with elements of under a byte, A must be .row and B .col");
    }
    constexpr std::array kSpaces{Space::kGlobal, Space::kShared, Space::kShared, Space::kGeneric};
    address_ =
        decoder.address(address_operand, kSpaces[decoder.take_one_of({"global", "shared", "shared::cta"}).value_or(3)]);
    stride_ = decoder.operands() > 2 ? decoder.input(2, Type::kB32)
                                     : decoder.constant(Width::kNarrow, by_rows_ ? fragment_.columns : fragment_.rows);
    lane_ = decoder.special(Special::kLane);
  }

  void load() {
    const auto registers = decoder_.outputs(0, register_type(fragment_.type), fragment_.registers);
    const bool by_ldmatrix =
        bits_ == 16 && address_.space == Space::kShared && fragment_.rows >= 16 && fragment_.columns >= 16;
    if (by_ldmatrix) {
      load_blocks(registers);
    } else {
      for (std::size_t tile = 0; tile < fragment_.tiles.size(); ++tile) {
        load_tile(fragment_.tiles[tile], tile_registers(registers, tile));
      }
    }
    const std::size_t filled = fragment_.tiles.size() * fragment_.registers_per_tile();
    for (std::size_t i = filled; i < registers.size(); ++i) {
      later_.push_back(
          {.execute = run_join, .outputs = {registers[i]}, .inputs = {registers[i % filled]}, .idiom = Idiom::kMove});
    }
    finish();
  }

  void store() {
    const auto registers = decoder_.inputs(1, register_type(fragment_.type), fragment_.registers);
    for (std::size_t tile = 0; tile < fragment_.tiles.size(); ++tile) {
      store_tile(fragment_.tiles[tile], tile_registers(registers, tile));
    }
    finish();
  }

 private:
  using Kind = LanePattern::Kind;

  /// Whether a lane's run of elements lies in one line.
  bool along() const { return by_rows_ != fragment_.transposed; }

  unsigned line_of(Fragment::Corner corner) const { return by_rows_ ? corner.row : corner.column; }
  unsigned element_of(Fragment::Corner corner) const { return by_rows_ ? corner.column : corner.row; }

  Place place_of(Fragment::Corner corner) const {
    return {address_.space, address_.offset + element_of(corner) * bits_ / 8};
  }

  std::vector<Operand> tile_registers(const std::vector<Operand>& registers, std::size_t tile) const {
    const Operand* first = &registers[tile * fragment_.registers_per_tile()];
    return {first, first + fragment_.registers_per_tile()};
  }

  Operand addresses(Kind kind, unsigned line) {
    if (const auto known = addresses_.find(line); known != addresses_.end()) {
      return known->second;
    }
    const Operand result = decoder_.temporary(address_.base.width);
    const LanePattern pattern{kind, static_cast<std::uint8_t>(fragment_.run), static_cast<std::uint16_t>(bits_), line};
    const bool wide = result.width == Width::kWide;
    decoder_.emit({.execute = wide ? run_lane_addresses<std::uint64_t> : run_lane_addresses<std::uint32_t>,
                   .modes = as_modes(pattern),
                   .outputs = {result},
                   .inputs = {address_.base, stride_, lane_},
                   .cost = {.pipe = Pipe::kMultiply},
                   .company = Company::kWarp});
    return addresses_[line] = result;
  }

  void add_load(Kind kind, Fragment::Corner corner, unsigned line, unsigned bits, std::vector<Operand> to) {
    later_.push_back({.action = Load{.place = place_of(corner), .element_size = static_cast<std::uint8_t>(bits / 8)},
                      .outputs = std::move(to),
                      .inputs = {addresses(kind, line_of(corner) + line)},
                      .cost = {.pipe = Pipe::kLoadStore}});
  }

  void add_store(Kind kind, Fragment::Corner corner, unsigned line, std::vector<Operand> from) {
    from.insert(from.begin(), addresses(kind, line_of(corner) + line));
    later_.push_back(
        {.action = Store{.place = place_of(corner), .element_size = static_cast<std::uint8_t>(register_bits() / 8)},
         .inputs = std::move(from),
         .cost = {.pipe = Pipe::kLoadStore}});
  }

  unsigned register_bits() const { return std::max(32U, bits_); }

  void load_tile(Fragment::Corner corner, const std::vector<Operand>& to) {
    if (along()) {
      add_load(Kind::kAlong, corner, 0, register_bits(), to);
    } else if (bits_ == 16) {
      const Operand turned = decoder_.temporary(Width::kNarrow);
      add_load(Kind::kAlong, corner, 0, 32, {turned});
      later_.push_back(transposition(to[0], turned));
    } else if (bits_ == 8) {
      Instruction join{.execute = run_join, .outputs = to, .cost = {.count = 3, .depth = 2}};
      for (unsigned i = 0; i < 4; ++i) {
        join.inputs.push_back(decoder_.temporary(Width::kNarrow));
        add_load(Kind::kAcross, corner, i, 8, {join.inputs.back()});
      }
      later_.push_back(std::move(join));
    } else {
      for (unsigned i = 0; i < to.size(); ++i) {
        add_load(Kind::kAcross, corner, i, bits_, {to[i]});
      }
    }
  }

  void store_tile(Fragment::Corner corner, const std::vector<Operand>& from) {
    if (along()) {
      add_store(Kind::kAlong, corner, 0, from);
    } else if (bits_ == 16) {
      const Operand turned = decoder_.temporary(Width::kNarrow);
      later_.push_back(transposition(turned, from[0]));
      add_store(Kind::kAlong, corner, 0, {turned});
    } else {
      for (unsigned i = 0; i < from.size(); ++i) {
        add_store(Kind::kAcross, corner, i, {from[i]});
      }
    }
  }

  /// One ldmatrix.x4 for each 16 x 16 elements.
  void load_blocks(const std::vector<Operand>& registers) {
    for (std::size_t first = 0; first < fragment_.tiles.size(); first += 4) {
      const Fragment::Corner corner = fragment_.tiles[first];
      std::vector<Operand> outputs(4);
      for (std::size_t i = first; i < first + 4; ++i) {
        outputs[line_of(fragment_.tiles[i]) / 8 % 2 + element_of(fragment_.tiles[i]) / 8 % 2 * 2] = registers[i];
      }
      later_.push_back({.action = LoadMatrix{.place = place_of(corner), .transposed = !along()},
                        .outputs = std::move(outputs),
                        .inputs = {addresses(Kind::kRows, line_of(corner))},
                        .cost = {.pipe = Pipe::kLoadStore},
                        .company = Company::kWarp});
    }
  }

  void finish() {
    for (Instruction& instruction : later_) {
      decoder_.emit(std::move(instruction));
    }
  }

  Decoder& decoder_;
  Fragment fragment_{};
  unsigned bits_ = 0;
  bool by_rows_ = true;
  Decoder::AddressOperand address_;
  Operand stride_;
  Operand lane_;
  std::map<unsigned, Operand> addresses_;  ///< By line. One statement uses one kind of pattern.
  std::vector<Instruction> later_;  ///< Follows all addresses, since a register that is loaded may be the stride.
};

}  // namespace

void decode_wmma_load(Decoder& decoder) {
  const auto role = decoder.take_one_of({"a", "b", "c"});
  if (!role) {
    decoder.refuse("it needs .a, .b or .c");
  }
  FragmentMover(decoder, static_cast<Role>(*role), 1).load();
}

void decode_wmma_store(Decoder& decoder) {
  expect(decoder, "d");
  FragmentMover(decoder, Role::kSums, 0).store();
}

}  // namespace systole::ptx::matrix
