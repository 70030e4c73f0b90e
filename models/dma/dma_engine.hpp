#pragma once

#include <deque>
#include <systole/common/buffer_pool.hpp>
#include <systole/common/command_unit.hpp>
#include <systole/common/known_bytes.hpp>
#include <systole/dma/dma_config.hpp>

namespace systole {

/// Copies strided blocks between memories, a chunk at a time, so that concurrent transfers share a memory fairly.
/// It reads ahead while earlier chunks are being written.
class DmaEngine : public CommandUnit {
 public:
  using Config = DmaConfig;

  DmaEngine(const sc_core::sc_module_name& name, const Config& config, SharedClock clock = {});

 private:
  struct Copy {
    std::uint64_t command;
    StridedRange source;
    StridedRange destination;
    Cycles begins;
    Bytes asked{};
  };

  struct Chunk {
    std::uint64_t command;
    StridedRange destination;
    BufferPool::Buffer data;
    MemoryPort::Ticket ticket;
    bool ends_command;
    RealBytes real{};
  };

  std::optional<std::string> decode(Command& command) const override;
  State work(Cycles now) override;
  void drop_work() override;
  double load(const UnitRecord& record, Cycles end) const override;

  bool accept_command(Cycles now);
  bool read_chunk(Cycles now);
  bool write_chunk(Cycles now);
  bool retire_chunk(Cycles now);

  Cycles startup_;
  BufferPool pool_;
  std::deque<Copy> copies_;
  std::deque<Chunk> chunks_;  ///< Those being written first, then those being read.
  std::size_t writing_ = 0;
  Bytes held_;
  Probe& source_probe_;
  Probe& destination_probe_;
};

}  // namespace systole
