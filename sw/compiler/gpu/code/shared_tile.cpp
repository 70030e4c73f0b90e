#include <systole/compiler/gpu/code/scalar_code.hpp>
#include <systole/compiler/gpu/code/shared_tile.hpp>

namespace systole::compiler::cuda {
namespace {

void copy_directly(KernelWriter& out, const Index& to, const TileSource::Spot& from, std::uint64_t bytes,
                   const Guard& guard) {
  const std::string_view opcode = bytes == kWidestAccess ? "cp.async.cg.shared.global" : "cp.async.ca.shared.global";
  if (from.inside) {
    out.emit_if(guard, opcode, to.as_address(), from.address.as_address(), bytes,
                out.b32("selp.b32", bytes, 0, *from.inside));
  } else {
    out.emit_if(guard, opcode, to.as_address(), from.address.as_address(), bytes);
  }
}

/// `loaded` has the words of one run for each position from `position` on, or just of the one run along a line.
void store_runs(KernelWriter& out, const SharedTile& tile, const TileSource& source, const Index& line,
                const Index& position, const std::vector<Registers>& loaded, const Guard& guard) {
  std::vector<Index> addresses;
  Registers elements;
  for (std::uint64_t i = 0; i < loaded.size(); ++i) {
    const Registers run = unpack(out, source.type, loaded[i], source.run);
    for (std::uint64_t j = 0; j < source.run; ++j) {
      addresses.push_back(source.across ? tile.at(out, line + j, position + i) : tile.at(out, line, position + j));
      const bool widens = hal::is_float(tile.type) && !hal::is_float(source.type);
      elements.push_back(widens ? apply_op(out, ScalarOp::kConvert, source.type, tile.type, {&run[j], 1}) : run[j]);
    }
  }
  store_elements(out, Space::kShared, tile.type, addresses, elements, std::vector<Guard>(addresses.size(), guard));
}

void complete(Arrivals& arrivals) {
  for (const auto& store : arrivals) {
    store();
  }
  arrivals.clear();
}

}  // namespace

std::uint64_t SharedTile::bytes() const {
  const std::uint64_t line = length * hal::size_of(type);
  return lines * (swizzled ? round_up(line, kPanelWidth) : line + kWidestAccess);
}

Index SharedTile::at(PtxWriter& out, const Index& line, const Index& position) const {
  const std::uint64_t size = hal::size_of(type);
  if (!swizzled) {
    return start + (line * (bytes() / lines) + position * size);
  }
  constexpr std::uint64_t kChunks = kPanelWidth / kWidestAccess;
  const Index chunk = position / (kWidestAccess / size);
  const Register own = (chunk % kChunks).low_word(out);
  const Index mixed(out, out.b32("xor.b32", own, (line % kChunks).low_word(out)), {0, kChunks - 1});
  return start + (chunk / kChunks * panel_bytes() + line * kPanelWidth + mixed * kWidestAccess +
                  position % (kWidestAccess / size) * size);
}

void fetch_tile(KernelWriter& out, const SharedTile& tile, const TileSource& source, const Guard& wanted,
                Arrivals& arrivals) {
  // A piece that is turned on its way takes enough runs to fill words.
  const std::uint64_t runs = source.across ? 4 / hal::size_of(tile.type) : 1;
  const Shape grid =
      source.across ? Shape{tile.length / runs, tile.lines / source.run} : Shape{tile.lines, tile.length / source.run};
  const std::uint64_t pieces = element_count(grid);
  const std::uint64_t bytes = source.run * hal::size_of(source.type);
  for (std::uint64_t first = 0; first < pieces; first += out.threads()) {
    const Index piece = out.thread() + first;
    const Guard exists = piece.below(out, pieces);
    const Place place = coordinates_of(piece.at_most(pieces - 1), grid);
    const Index line = source.across ? place[1] * source.run : place[0];
    const Index position = source.across ? place[0] * runs : place[1] * source.run;
    if (source.is_direct(tile.type)) {
      const TileSource::Spot spot = source.locate(line, position);
      const Index to = tile.at(out, line, position);
      copy_directly(out, to, spot, bytes, out.both(wanted, exists));
      continue;
    }
    std::vector<Registers> loaded;
    for (std::uint64_t i = 0; i < runs; ++i) {
      const TileSource::Spot spot = source.locate(line, position + i);
      loaded.push_back(load_words(out, Space::kGlobal, spot.address, bytes, out.both(wanted, spot.inside)));
    }
    arrivals.emplace_back([&out, tile, source, line, position, loaded, exists] {
      store_runs(out, tile, source, line, position, loaded, exists);
    });
  }
}

void StageRing::run(KernelWriter& out, const Index& steps, const Fetch& fetch, const Use& use,
                    Arrivals arrivals) const {
  const std::int64_t most = steps.range().most;
  const auto start = [&](const Index& step) {
    if (step.range().least < most) {
      const Guard wanted = step.below(out, steps);
      fetch(step.at_most(Index(most - 1)), step % stages * stage_bytes, wanted, arrivals);
    }
    out.emit("cp.async.commit_group");
  };
  for (std::uint64_t step = 0; step < ahead; ++step) {
    start(Index() + step);
  }
  complete(arrivals);
  repeat(out, steps, LoopMarks::kForSampling, [&](const Index& step) {
    out.emit("cp.async.wait_group", ahead - 1);
    if (for_wgmma) {
      out.emit("fence.proxy.async");
    }
    out.barrier();
    use(step, step % stages * stage_bytes, [&] { start(step + ahead); });
    complete(arrivals);
  });
  out.emit("cp.async.wait_group", 0);
}

}  // namespace systole::compiler::cuda
