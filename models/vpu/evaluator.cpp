#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <systole/numerics/convert.hpp>
#include <systole/numerics/widen.hpp>
#include <systole/vpu/evaluator.hpp>

namespace systole::vpu {
namespace {

constexpr std::size_t kBatchRows = 32;
constexpr std::size_t kLeastWidth = 512;

constexpr auto kIndices = [] {
  std::array<std::uint32_t, 4096 + kPadding> indices{};
  std::iota(indices.begin(), indices.end(), 0U);
  return indices;
}();

void widen_words(DataType type, const std::byte* from, std::size_t count, std::uint32_t* to) {
  if (hal::size_of(type) == 4) {
    std::memcpy(to, from, 4 * count);
  } else if (hal::is_float(type)) {
    widen({type, Term::kWhole, from, count}, {.rows = 1, .cols = count}, reinterpret_cast<float*>(to), count);
  } else if (type == DataType::kI8) {
    std::transform(from, from + count, to,
                   [](std::byte b) { return (std::to_integer<std::uint32_t>(b) ^ 128U) - 128U; });
  } else if (type == DataType::kU8) {
    std::transform(from, from + count, to, [](std::byte b) { return std::to_integer<std::uint32_t>(b); });
  } else {
    std::transform(from, from + count, to, [](std::byte b) { return b != std::byte{} ? 1U : 0U; });
  }
}

void narrow_words(DataType type, const std::byte* from, std::size_t count, std::byte* to) {
  const auto* words = reinterpret_cast<const std::uint32_t*>(from);
  if (hal::is_float(type)) {
    convert(DataType::kF32, {from, 4 * count}, type, {to, count * hal::size_of(type)});
  } else if (hal::size_of(type) == 4) {
    std::memcpy(to, from, 4 * count);
  } else if (type == DataType::kBool) {
    std::transform(words, words + count, to, [](std::uint32_t word) { return static_cast<std::byte>(word != 0); });
  } else {
    std::transform(words, words + count, to, [](std::uint32_t word) { return static_cast<std::byte>(word); });
  }
}

Kernel kernel_of(Op op) {
  const Kernel kernel = arithmetic_kernel(op);
  return kernel != nullptr ? kernel : function_kernel(op);
}

Source splat(std::uint32_t* words, std::uint32_t value) {
  std::fill_n(words, kPadding, value);
  return {words, 0};
}

}  // namespace

Evaluator::Evaluator(const Code& code, unsigned lanes)
    : code_(code), lanes_(lanes), width_(round_up(kLeastWidth, lanes)) {
  const std::size_t wide = round_up(std::max(width_, std::bit_ceil(lanes_)), kPadding) + kPadding;
  const std::size_t each = wide + kPadding * kBatchRows;
  const std::size_t words = 1 + std::max<std::size_t>(code.sections.back().steps.back().word,
                                                      code.scalars.empty() ? 0 : code.scalars.back().word);
  storage_.resize(words * each + wide);
  scratch_ = &storage_[words * each];
  for (std::size_t i = 0; i < words; ++i) {
    values_[i].wide = &storage_[i * each];
    values_[i].per_row = values_[i].wide + wide;
  }
  for (const Section& section : code.sections) {
    std::vector<std::uint8_t>& inputs = inputs_.emplace_back();
    for (const Step& step : section.steps) {
      std::ranges::copy_if(step.sources, std::back_inserter(inputs), [&](std::uint8_t source) {
        return source < section.steps.front().word &&
               std::ranges::count(code.scalars, source, &Step::word) + std::ranges::count(inputs, source) == 0;
      });
    }
  }
  bind_kernels();
}

void Evaluator::bind_kernels() {
  for (const Section& section : code_.sections) {
    for (const Step& step : section.steps) {
      Value& value = values_[step.word];
      if (step.op == Op::kAccumulate) {
        value.kernel = kernel_of(static_cast<Op>(step.immediate));
        value.identity = *identity_of(static_cast<Op>(step.immediate));
      } else {
        value.kernel = kernel_of(step.op == Op::kColumn ? Op::kAdd : step.op);
      }
    }
  }
}

void Evaluator::run(const hal::VpuCommand& command, const Rows& rows) {
  command_ = &command;
  rows_ = rows;
  for (const Step& step : code_.scalars) {
    Value& value = values_[step.word];
    value.view = splat(value.wide, step.op == Op::kConstant ? step.immediate : command.parameters[step.immediate].bits);
  }
  for (std::size_t row = 0; row < rows.count; row += kBatchRows) {
    const std::size_t count = std::min(kBatchRows, rows.count - row);
    for (std::size_t i = 0; i < code_.sections.size(); ++i) {
      const Section& section = code_.sections[i];
      if (!section.loop) {
        std::ranges::for_each(inputs_[i], [&](std::uint8_t input) { values_[input].view = {values_[input].per_row}; });
        run_straight(section, row, count);
        continue;
      }
      for (std::size_t batch_row = 0; batch_row < count; ++batch_row) {
        for (const std::uint8_t input : inputs_[i]) {
          values_[input].view = splat(values_[input].wide, values_[input].per_row[batch_row]);
        }
        run_loop(section, row + batch_row, batch_row);
      }
      reduce_batch(section, count);
    }
  }
}

std::byte* Evaluator::element(unsigned operand, std::size_t row, std::size_t column) const {
  const hal::VpuOperand& its = command_->operands[operand];
  return rows_.data[operand] + ((its.stride == 0 ? 0 : row * its.cols()) + column) * hal::size_of(its.type());
}

const std::byte* Evaluator::bytes_of(Source source, std::size_t count) {
  if (source.mask == 0) {
    std::fill_n(scratch_, count, source.words[0]);
  }
  return reinterpret_cast<const std::byte*>(source.mask == 0 ? scratch_ : source.words);
}

void Evaluator::apply(const Step& step, Word* out, std::size_t count) {
  std::array<Source, 3> sources;
  std::ranges::transform(step.sources, sources.begin(), [&](std::uint8_t source) { return values_[source].view; });
  values_[step.word].kernel(out, sources.data(), count);
}

void Evaluator::run_straight(const Section& section, std::size_t row, std::size_t count) {
  for (const Step& step : section.steps) {
    Word* out = values_[step.word].per_row;
    values_[step.word].view = {out};
    if (step.op == Op::kLoad) {
      const hal::VpuOperand& operand = command_->operands[step.immediate];
      widen_words(operand.type(), element(step.immediate, row, 0), operand.stride == 0 ? 1 : count, out);
      std::fill_n(out, operand.stride == 0 ? count : 0, Word{out[0]});
    } else if (step.op == Op::kStore) {
      run_step(step, {row, 0, count});
    } else if (step.op == Op::kRow) {
      std::iota(out, out + count, static_cast<Word>(rows_.first + row));
    } else if (step.op == Op::kReduce) {
      std::copy_n(values_[step.sources[0]].per_row, count, out);
    } else {
      apply(step, out, count);
    }
  }
}

void Evaluator::run_loop(const Section& section, std::size_t row, std::size_t batch_row) {
  const std::size_t cols = command_->operands[*section.loop].cols();
  for (std::size_t column = 0; column < cols; column += width_) {
    for (const Step& step : section.steps) {
      run_step(step, {row, column, std::min(width_, cols - column)});
    }
  }
  for (const Step& step : section.steps) {
    if (step.op == Op::kAccumulate) {
      reduce_row(values_[step.word], batch_row);
    }
  }
}

void Evaluator::run_step(const Step& step, Span span) {
  Value& value = values_[step.word];
  value.view = {value.wide};
  switch (step.op) {
    case Op::kLoad:
      return load(step, span);
    case Op::kStore:
      return narrow_words(command_->operands[step.immediate].type(),
                          bytes_of(values_[step.sources[0]].view, span.count), span.count,
                          element(step.immediate, span.row, span.column));
    case Op::kRow:
      value.view = splat(value.wide, static_cast<Word>(rows_.first + span.row));
      return;
    case Op::kColumn:
      if (span.column == 0) {
        value.view = {kIndices.data()};
      } else {
        const std::array sources{Source{kIndices.data()}, splat(scratch_, static_cast<Word>(span.column))};
        value.kernel(value.wide, sources.data(), span.count);
      }
      return;
    case Op::kAccumulate:
      if (span.column == 0) {
        const std::array sources{splat(scratch_, value.identity), Source{scratch_, 0}};
        value.kernel(value.wide, sources.data(), std::bit_ceil(lanes_));
      }
      return accumulate(step, span.count);
    case Op::kRotate:
    case Op::kBroadcast:
      return permute(step, span.count);
    default:
      return apply(step, value.wide, span.count);
  }
}

void Evaluator::load(const Step& step, Span span) {
  Value& value = values_[step.word];
  const DataType type = command_->operands[step.immediate].type();
  const std::size_t size = hal::size_of(type);
  if (step.transposed) {
    auto* gathered = reinterpret_cast<std::byte*>(scratch_);
    for (std::size_t i = 0; i < span.count; ++i) {
      std::copy_n(rows_.data[step.immediate] + ((span.column + i) * rows_.count + span.row) * size, size,
                  gathered + i * size);
    }
    widen_words(type, gathered, span.count, value.wide);
  } else if (size == 4 && code_.operands[step.immediate].stores.empty()) {
    value.view = {reinterpret_cast<const Word*>(element(step.immediate, span.row, span.column))};
  } else {
    widen_words(type, element(step.immediate, span.row, span.column), span.count, value.wide);
  }
}

void Evaluator::accumulate(const Step& step, std::size_t count) {
  const Value& accumulator = values_[step.word];
  const Source x = values_[step.sources[0]].view;
  for (std::size_t at = 0; at < count; at += lanes_) {
    const std::size_t some = std::min(lanes_, count - at);
    std::array sources{Source{accumulator.wide}, Source{x.words + (at & x.mask), x.mask}};
    if (some % kPadding != 0) {
      std::memmove(scratch_, bytes_of(sources[1], some), 4 * some);
      std::fill_n(scratch_ + some, kPadding, accumulator.identity);
      sources[1] = {scratch_};
    }
    accumulator.kernel(accumulator.wide, sources.data(), some);
  }
}

void Evaluator::reduce_row(const Value& accumulator, std::size_t batch_row) const {
  std::size_t left = std::bit_ceil(lanes_);
  for (; left > kPadding; left /= 2) {
    const std::array sources{Source{accumulator.wide}, Source{accumulator.wide + left / 2}};
    accumulator.kernel(accumulator.wide, sources.data(), left / 2);
  }
  for (std::size_t lane = 0; lane < left; ++lane) {
    accumulator.per_row[lane * kBatchRows + batch_row] = accumulator.wide[lane];
  }
}

void Evaluator::reduce_batch(const Section& section, std::size_t count) const {
  for (const Step& step : section.steps) {
    const Value& value = values_[step.word];
    for (std::size_t half = std::min(std::bit_ceil(lanes_), kPadding) / 2; step.op == Op::kAccumulate && half > 0;
         half /= 2) {
      const std::array sources{Source{value.per_row}, Source{value.per_row + half * kBatchRows}};
      value.kernel(value.per_row, sources.data(), (half - 1) * kBatchRows + count);
    }
  }
}

void Evaluator::permute(const Step& step, std::size_t count) {
  const Source x = values_[step.sources[0]].view;
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t lane = i % lanes_;
    const std::size_t from =
        i - lane + (step.op == Op::kRotate ? (lane + lanes_ - step.immediate) % lanes_ : step.immediate);
    values_[step.word].wide[i] = from < count ? x.words[from & x.mask] : 0;
  }
}

}  // namespace systole::vpu
