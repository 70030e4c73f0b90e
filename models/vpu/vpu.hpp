#pragma once

#include <deque>
#include <map>
#include <memory>
#include <systole/common/buffer_pool.hpp>
#include <systole/common/command_unit.hpp>
#include <systole/common/known_bytes.hpp>
#include <systole/hal/vpu_registers.hpp>
#include <systole/vpu/operations.hpp>

namespace systole {

/// A VLIW vector unit. One command runs a loaded program over the rows of a few strided tiles in memory.
///
/// Its bundles take a static number of cycles. Its traffic passes in blocks of rows, alongside: a block cannot end
/// before its loads have been served, nor begin while stores are backed up.
class Vpu : public CommandUnit {
 public:
  using Config = VpuConfig;

  Vpu(const sc_core::sc_module_name& name, const Config& config, SharedClock clock = {});

 private:
  struct Program;

  /// A command whose blocks are being fetched.
  struct Walk {
    std::uint64_t id;
    hal::VpuCommand command;
    std::shared_ptr<Program> program;
    Cycles cycles;
    std::uint64_t block_rows;
  };

  struct Block {
    std::shared_ptr<const Walk> walk;
    std::uint64_t first;
    std::uint64_t rows;
    Cycles cycles;
    std::array<BufferPool::Buffer, vpu::kOperands> buffers{};
    MemoryPort::Ticket ticket{};  ///< Its last load; once it is stored, its last store.
    bool stored = false;
    std::vector<RealBytes> real{};  ///< By operand, if the program steers and the run has no values.

    RealBytes* real_of(unsigned operand) { return real.empty() ? nullptr : &real[operand]; }
  };

  std::optional<std::string> decode(Command& command) const override;
  State work(Cycles now) override;
  void drop_work() override;

  std::optional<std::string> load_program(std::uint64_t slot);
  void begin(const Command& command);
  bool fetch_block(Cycles now);
  bool run_block(Cycles now);
  bool retire_block(Cycles now);
  void store(Block& block);
  void evaluate(const Block& block, const std::array<std::byte*, vpu::kOperands>& data) const;
  void evaluate_known(Block& block) const;

  Config config_;
  std::array<std::uint64_t, 3> loader_{};  ///< code_address, code_words, code_site.
  std::array<std::shared_ptr<Program>, hal::vpu::kProgramSlots> slots_;
  std::map<std::string, std::shared_ptr<Program>> packed_;  ///< By their words, as kernels load the same ones again.
  mutable std::deque<std::shared_ptr<Program>> queued_;     ///< Of the commands decoded and not yet begun.

  BufferPool pool_;
  std::shared_ptr<const Walk> walk_;
  std::uint64_t next_row_ = 0;
  std::deque<Block> blocks_;
  std::size_t ended_ = 0;      ///< The first blocks, which wait only for their stores.
  std::optional<Cycles> due_;  ///< When the one after them has issued its last bundle, once it has begun.

  Cycles bundles_;
  vpu::PerSlot<std::uint64_t> operations_{};
};

}  // namespace systole
