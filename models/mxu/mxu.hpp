#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <systole/common/buffer_pool.hpp>
#include <systole/common/command_unit.hpp>
#include <systole/mxu/fold_walk.hpp>
#include <systole/mxu/mxu_config.hpp>
#include <systole/mxu/pe_probes.hpp>

namespace systole {

/// A systolic array with its sequencer. One command is a block product over strided operands in memory.
///
/// The sequencer fetches one fold's operands while the array works on those before it, and a fold enters only when
/// they have all arrived. A finished strip of sums takes its addend, narrows, and is written back meanwhile.
class Mxu : public CommandUnit {
 public:
  using Config = MxuConfig;

  Mxu(const sc_core::sc_module_name& name, const Config& config, SharedClock clock = {});

  ProbeSet& probes() override;

 private:
  using Buffer = BufferPool::Buffer;

  struct Strip {
    FoldWalk::Strip ranges;
    std::uint64_t command;
    DataType sum_type;
    DataType out_type;
    Buffer sums{};
    Buffer staging{};  ///< The addend, and then c.
    enum class Stage : std::uint8_t { kSumming, kSummed, kAdding, kWriting } stage = Stage::kSumming;
    MemoryPort::Ticket ticket{};
  };

  struct Operands {
    Fold fold;
    Buffer a;
    Buffer b;
    MemoryPort::Ticket fetched;
    Strip* closes;  ///< The strip whose last fold this is, if any.
    bool opens_command;
    bool opens_strip;
  };

  std::optional<std::string> decode(Command& command) const override;
  bool depends(const Command& next, const Command& running) const override;
  State work(Cycles now) override;
  void drop_work() override;
  double load(const UnitRecord& record, Cycles end) const override;

  void retire_folds();
  void write_back(Cycles now);
  void fetch_fold(Cycles now);
  std::optional<State> obstacle(Cycles now) const;
  void start_fold(Cycles now);

  Config config_;
  std::unique_ptr<Array> array_;
  std::optional<PeProbes> pe_probes_;
  BufferPool operand_pool_;
  BufferPool strip_pool_;

  const Command* walked_ = nullptr;
  std::optional<FoldWalk> walk_;
  std::optional<Operands> next_;
  std::deque<Operands> inside_;
  std::deque<Strip> strips_;
  unsigned strips_summed_ = 0;

  std::uint64_t rest_scale_;  ///< 1 / sustained, in 2^-20.
  Cycles rested_;             ///< When the next fold may enter, by the sustained rate.
  std::uint64_t rest_fraction_ = 0;

  std::uint64_t folds_ = 0;
  std::uint64_t multiply_adds_ = 0;
  std::uint64_t multiply_adds_8bit_ = 0;
  std::uint64_t padded_multiply_adds_ = 0;
  std::uint64_t flops_ = 0;            ///< As the commands ask, without padding or extra passes.
  std::uint64_t ideal_pe_cycles_ = 0;  ///< What those would take at their types' nominal rates.
  Cycles stream_cycles_;
};

}  // namespace systole
