#include <algorithm>
#include <cmath>
#include <systole/common/errors.hpp>
#include <systole/mxu/mxu.hpp>
#include <systole/numerics/sums.hpp>

namespace systole {
namespace {

constexpr std::uint64_t kRestUnit = 1U << 20U;

/// The accumulator has two banks: one strip may be on its way out while the next is summed.
constexpr unsigned kAccumulatorBanks = 2;

std::unique_ptr<Array> build_array(const MxuConfig& config, const char* who) {
  check_array(config.array);
  std::unique_ptr<Array> array = config.array_factory ? config.array_factory(config.array) : make_array(config.array);
  require(array != nullptr, who, "array_factory must return an array");
  return array;
}

}  // namespace

Mxu::Mxu(const sc_core::sc_module_name& name, const Config& config, SharedClock clock)
    : CommandUnit(name, "mxu", config.clock, std::move(clock), config.port, {config.queue_depth, hal::mxu::kFields},
                  {State::kSemaphore, State::kMemory, State::kHazard, State::kThrottle}),
      config_(config),
      array_(build_array(config, this->name())),
      operand_pool_(config.values),
      strip_pool_(config.values) {
  require(config.bf16_rate >= 1 && config.bf16_rate <= kMaxFoldRate, this->name(), "bf16_rate must be from 1 to 64");
  require(std::max(config.int8_rate, config.fp8_rate) <= kMaxFoldRate, this->name(),
          "int8_rate and fp8_rate must be at most 64");
  require(config.accumulator_rows >= 1, this->name(), "accumulator_rows must be at least 1");
  require(config.sustained >= 0.01 && config.sustained <= 1, this->name(), "sustained must be from 0.01 to 1");
  rest_scale_ = static_cast<std::uint64_t>(std::llround(kRestUnit / config.sustained));

  bank().constant(hal::mxu::kRows, config.array.rows);
  bank().constant(hal::mxu::kCols, config.array.cols);
  bank().constant(hal::mxu::kDataflow, static_cast<std::uint64_t>(config.array.dataflow));
  declare_counter("folds", [this] { return folds_; });
  declare_counter("stream_cycles", [this] { return stream_cycles_.count(); });
  declare_counter("multiply_adds", [this] { return multiply_adds_; });
  declare_counter("padded_multiply_adds", [this] { return padded_multiply_adds_; });
  declare_counter("flops", [this] { return flops_; });
  declare_counter("ideal_pe_cycles", [this] { return ideal_pe_cycles_; });
  declare_counter("multiply_adds_8bit", [this] { return multiply_adds_8bit_; });
}

ProbeSet& Mxu::probes() {
  // Four for each PE are too many to declare before someone asks.
  if (!pe_probes_ && array_->pe_view() != nullptr && config_.values) {
    pe_probes_.emplace(config_.array, *array_->pe_view(), CommandUnit::probes());
  }
  return CommandUnit::probes();
}

std::optional<std::string> Mxu::decode(Command& command) const {
  if (auto problem = decode_product(command)) {
    return problem;
  }
  const DataType type = command.as<hal::MxuCommand>().type;
  if (hal::is_float(type) && !config_.floats) {
    return "this MXU multiplies only i8, not " + std::string(name_of(type));
  }
  return std::nullopt;
}

bool Mxu::depends(const Command& next, const Command& running) const {
  // Addends are read, and results written, in order at the far end, so only a and b can come too early.
  return shared_address(next.reads[0], running.writes[0]) || shared_address(next.reads[1], running.writes[0]);
}

double Mxu::load(const UnitRecord& record, Cycles end) const {
  return (record.cycles_in(State::kBusy) + record.cycles_in(State::kThrottle)).real() / end.real();
}

State Mxu::work(Cycles now) {
  array_->run_to(now);
  if (pe_probes_) {
    pe_probes_->sample(now);
  }
  retire_folds();
  write_back(now);
  fetch_fold(now);
  std::optional<State> stall;
  if (next_ && array_->accepts(next_->fold)) {
    stall = obstacle(now);
    if (!stall) {
      start_fold(now);
      fetch_fold(now);
    } else if (now < rested_) {
      alarm().wake_at(rested_);
    }
  }
  const Fold* waiting = next_ ? &next_->fold : nullptr;
  if (!next_ && blocked() == State::kHazard) {
    // The blocked command is not cut into folds yet, so it stalls the array once a fold like the last could enter.
    waiting = inside_.empty() ? nullptr : &inside_.back().fold;
    if (waiting == nullptr || array_->accepts(*waiting)) {
      stall = State::kHazard;
    }
  }
  alarm().wake_at(array_->next_change(stall ? nullptr : waiting));
  if (stall) {
    return *stall;
  }
  if (!inside_.empty()) {
    return State::kBusy;
  }
  return strips_.empty() ? blocked() : State::kMemory;
}

void Mxu::retire_folds() {
  while (!inside_.empty() && array_->retire()) {
    Operands& operands = inside_.front();
    operand_pool_.give_back(operands.b);
    operand_pool_.give_back(operands.a);
    if (operands.closes != nullptr) {
      operands.closes->stage = Strip::Stage::kSummed;
      ++strips_summed_;
    }
    inside_.pop_front();
  }
}

void Mxu::write_back(Cycles now) {
  while (strips_summed_ > 0) {
    Strip& strip = strips_.front();
    if (strip.stage == Strip::Stage::kSummed) {
      if (strip.ranges.addend) {
        strip.staging = strip_pool_.take(strip.ranges.sums);
        strip.ticket = port().read(*strip.ranges.addend, strip.staging.bytes(), strip.command);
      }
      strip.stage = Strip::Stage::kAdding;
    }
    if (strip.stage == Strip::Stage::kAdding && port().done(strip.ticket)) {
      if (strip.ranges.addend) {
        add_sums(strip.sum_type, strip.staging.bytes(), strip.sums.bytes());
        strip_pool_.give_back(strip.staging);
      }
      const bool in_place = strip.sum_type == DataType::kF32 && strip.out_type == DataType::kF32;
      if (!in_place) {
        strip.staging = strip_pool_.take(strip.ranges.c.size());
      }
      const std::span<std::byte> c = (in_place ? strip.sums : strip.staging).bytes();
      store_sums(strip.sum_type, strip.sums.bytes(), strip.out_type, c);
      strip.ticket = port().write(strip.ranges.c, c, strip.command);
      strip.stage = Strip::Stage::kWriting;
    }
    if (!port().done(strip.ticket)) {
      return;
    }
    strip_pool_.give_back(strip.sums);
    strip_pool_.give_back(strip.staging);
    if (strip.ranges.ends_command) {
      finish(now);
    }
    strips_.pop_front();
    --strips_summed_;
  }
}

void Mxu::fetch_fold(Cycles now) {
  if (next_) {
    return;
  }
  const bool opens_command = !walk_ || walk_->done();
  if (opens_command) {
    walked_ = take(now);
    if (walked_ == nullptr) {
      return;
    }
    const auto product = walked_->as<hal::MxuCommand>();
    walk_.emplace(config_, product);
    flops_ += 2 * product.m * product.n * product.k;
    ideal_pe_cycles_ += ceil_div(product.m * product.n * product.k, std::uint64_t{config_.rate(product.type)});
  }
  FoldWalk::Step step = walk_->step();
  if (step.opens_strip) {
    const DataType out_type = walked_->as<hal::MxuCommand>().out_type;
    Strip& strip = strips_.emplace_back(Strip{walk_->strip(), walked_->id, hal::sum_type(step.fold.type), out_type});
    strip.sums = strip_pool_.take(strip.ranges.sums);
  }
  walk_->advance();

  Buffer a = operand_pool_.take(step.a.size());
  Buffer b = operand_pool_.take(step.b.size());
  step.fold.a = a.bytes();
  step.fold.b = b.bytes();
  step.fold.sums = strips_.back().sums.bytes();
  step.fold.awaited = step.closes_strip;
  port().read_unawaited(step.b, b.bytes(), walked_->id);
  const MemoryPort::Ticket fetched = port().read(step.a, a.bytes(), walked_->id);
  next_ = {step.fold,     std::move(a),    std::move(b), fetched, step.closes_strip ? &strips_.back() : nullptr,
           opens_command, step.opens_strip};
}

std::optional<State> Mxu::obstacle(Cycles now) const {
  if (!port().done(next_->fetched) || strips_summed_ >= kAccumulatorBanks) {
    return State::kMemory;
  }
  return now < rested_ ? std::optional(State::kThrottle) : std::nullopt;
}

void Mxu::start_fold(Cycles now) {
  const Fold& fold = next_->fold;
  if (next_->opens_strip) {
    std::ranges::fill(fold.sums, std::byte{});  // No sooner, so that the product finds them in the host's cache.
  }
  array_->start(fold);
  if (next_->opens_command && now > walked_->started && state() != State::kMemory) {
    hold(walked_->id);
  }
  const std::uint64_t steps = streamed_steps(config_.array.dataflow, {fold.m, fold.n, fold.k});
  const Cycles stream{ceil_div(steps, fold.rate)};
  const std::uint64_t rest = stream.count() * rest_scale_ + rest_fraction_;
  rested_ = now + Cycles{rest / kRestUnit};
  rest_fraction_ = rest % kRestUnit;

  ++folds_;
  stream_cycles_ += stream;
  multiply_adds_ += fold.m * fold.n * fold.k;
  multiply_adds_8bit_ += size_of(fold.type) == 1 ? fold.m * fold.n * fold.k : 0;
  padded_multiply_adds_ += stream.count() * fold.rate * config_.array.rows * config_.array.cols;
  inside_.push_back(std::move(*next_));
  next_.reset();
}

void Mxu::drop_work() {
  array_ = build_array(config_, name());
  if (pe_probes_) {
    pe_probes_->restart(*array_->pe_view(), clock().now());
  }
  walk_.reset();
  next_.reset();
  inside_.clear();
  strips_.clear();
  strips_summed_ = 0;
  rested_ = {};
  rest_fraction_ = 0;
}

}  // namespace systole
