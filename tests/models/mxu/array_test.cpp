#include <gtest/gtest.h>

#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/mxu/array.hpp>
#include <systole/numerics/passes.hpp>

#include "models/numerics/samples.hpp"

namespace systole {
namespace {

using namespace samples;
using enum Dataflow;

constexpr std::array kDataflows{kWeightStationary, kOutputStationary, kInputStationary};
constexpr std::array kFidelities{Fidelity::kTile, Fidelity::kPe};
constexpr std::array<std::array<unsigned, 2>, 7> kGeometries{
    {{1, 1}, {1, 8}, {8, 1}, {3, 5}, {12, 14}, {4, 16}, {5, 35}}};

Fold fold_of(Dataflow dataflow, std::size_t rows, std::size_t cols, std::size_t steps) {
  if (dataflow == kOutputStationary) {
    return {.m = rows, .n = cols, .k = steps};
  }
  return dataflow == kWeightStationary ? Fold{.m = steps, .n = cols, .k = rows}
                                       : Fold{.m = cols, .n = steps, .k = rows};
}

/// A fold, with the buffers that it will point to.
struct Job {
  Fold fold;
  Cycles gap{};  ///< From the start before it until it is offered.
  Packed a{};
  Packed b{};
  bool adds_to_previous = false;
};

struct Outcome {
  std::vector<std::uint64_t> starts;
  std::vector<std::uint64_t> retirements;
  std::vector<Packed> sums;  ///< As stored when the last fold that adds to them retired.
};

/// Offers the jobs in order, and looks at the array only when next_change says to.
Outcome run(const ArrayConfig& config, const std::vector<Job>& jobs) {
  std::vector<Packed> sums(jobs.size());
  std::vector<Fold> folds;
  for (const Job& job : jobs) {
    Fold fold = job.fold;
    if (!job.a.empty()) {
      fold.a = job.a;
      fold.b = job.b;
      sums[folds.size()].resize(fold.m * fold.n * 4);
      fold.sums = job.adds_to_previous ? folds.back().sums : sums[folds.size()];
    }
    folds.push_back(fold);
  }
  const auto array = make_array(config);
  Outcome outcome;
  Cycles now;
  Cycles offered = jobs.front().gap;
  while (now != Cycles::max()) {
    array->run_to(now);
    while (array->retire()) {
      const std::size_t done = outcome.retirements.size();
      outcome.retirements.push_back(now.count());
      if (done + 1 == jobs.size() || !jobs.at(done + 1).adds_to_previous) {
        outcome.sums.push_back(stored(folds[done].type, folds[done].sums));
      }
    }
    const std::size_t next = outcome.starts.size();
    if (next == jobs.size()) {
      now = array->next_change(nullptr);
    } else if (now < offered) {
      now = std::min(offered, array->next_change(nullptr));
    } else if (array->accepts(folds[next])) {
      array->start(folds[next]);
      outcome.starts.push_back(now.count());
      offered = now + jobs[(next + 1) % jobs.size()].gap;
    } else {
      now = array->next_change(&folds[next]);
    }
  }
  EXPECT_EQ(outcome.retirements.size(), jobs.size());
  return outcome;
}

template <class Formula>
void expect_cycles(unsigned buffers, const Formula& formula) {
  for (const Fidelity fidelity : kFidelities) {
    for (const Dataflow dataflow : kDataflows) {
      for (const auto [rows, cols] : kGeometries) {
        for (const std::uint64_t steps : {1U, 3U, 12U, 40U}) {
          const std::vector<Job> jobs(5, Job{fold_of(dataflow, rows, 1, steps)});
          const Outcome outcome = run({rows, cols, dataflow, buffers, 1, fidelity}, jobs);
          for (std::uint64_t folds = 1; folds <= jobs.size(); ++folds) {
            ASSERT_EQ(outcome.retirements.at(folds - 1), formula(std::uint64_t{rows}, cols, steps, folds))
                << rows << "x" << cols << ", " << steps << " steps, " << folds << " folds";
          }
        }
      }
    }
  }
}

TEST(Array, WithOneBufferFoldsDoNotOverlap) {
  expect_cycles(1, [](auto r, auto c, auto t, auto f) { return f * (2 * r + c + t - 2); });
}

TEST(Array, ASecondBufferHidesTheLoadOrTheDrain) {
  expect_cycles(2, [](auto r, auto c, auto t, auto f) { return 2 * r + c + t - 2 + (f - 1) * std::max(t, r); });
}

TEST(Array, RatesDivideTheLoadAndTheStreamRoundingUp) {
  for (const Fidelity fidelity : kFidelities) {
    for (const Dataflow dataflow : kDataflows) {
      Job job{fold_of(dataflow, 8, 4, 9)};
      job.fold.rate = 2;
      // 3 cycles to load, 5 to stream and 10 to cross.
      EXPECT_EQ(run({8, 4, dataflow, 2, 3, fidelity}, {job, job}).retirements, (std::vector<std::uint64_t>{18, 23}));
    }
  }
}

TEST(Array, AShortOutputStationaryFoldWaitsForTheDrainAhead) {
  const auto job = [](std::size_t steps) { return Job{fold_of(kOutputStationary, 8, 4, steps)}; };
  for (const Fidelity fidelity : kFidelities) {
    EXPECT_EQ(run({8, 4, kOutputStationary, 2, 1, fidelity}, {job(20), job(3), job(20)}).starts,
              (std::vector<std::uint64_t>{0, 25, 28}));
  }
}

TEST(Array, AnEmptyArrayJumpsAnyDistance) {
  constexpr std::uint64_t kFar = 1ULL << 50U;
  const Job job{{1, 1, 1}, Cycles{kFar}};
  for (const Fidelity fidelity : kFidelities) {
    EXPECT_EQ(run({2, 2, kWeightStationary, 2, 1, fidelity}, {job, job}).retirements,
              (std::vector<std::uint64_t>{kFar + 5, 2 * kFar + 5}));
  }
}

ArrayConfig random_config(std::mt19937_64& random) {
  const auto [rows, cols] = kGeometries.at(random() % kGeometries.size());
  return {rows, cols, kDataflows.at(random() % 3), random() % 4 == 0 ? 1U : 2U,
          random() % 2 == 0 ? 1U : static_cast<unsigned>(1 + random() % 13)};
}

Job random_job(const ArrayConfig& config, DataType type, Values kind, std::mt19937_64& random) {
  const auto up_to = [&](std::size_t most) { return random() % 3 == 0 ? most : 1 + random() % most; };
  const std::size_t rows = up_to(config.rows);
  const std::size_t cols = up_to(config.cols);
  Job job{fold_of(config.dataflow, rows, cols, up_to(random() % 16 == 0 ? 150 : 1 + random() % 24))};
  job.fold.type = type;
  job.fold.pass = static_cast<unsigned>(random() % passes_of(type));
  job.fold.rate = random() % 2 == 0 ? 1 : static_cast<unsigned>(1 + random() % 4);
  job.fold.b_transposed = random() % 2 == 0;
  job.gap = Cycles{random() % 3 == 0 ? random() % 60 : 0};
  job.a = random_elements(type, job.fold.m * job.fold.k, kind, random);
  job.b = random_elements(type, job.fold.k * job.fold.n, kind, random);
  return job;
}

std::vector<Job> random_jobs(const ArrayConfig& config, std::mt19937_64& random) {
  std::vector<Job> jobs;
  while (jobs.size() < 24) {
    const DataType type = kOperandTypes.at(random() % kOperandTypes.size());
    Job job = random_job(config, type, static_cast<Values>(random() % 3), random);
    if (random() % 10 == 0) {
      job.a = job.b = {};
    }
    jobs.push_back(job);
    while (random() % 3 == 0) {
      job.adds_to_previous = true;
      job.fold.pass = (job.fold.pass + 1) % passes_of(type);
      job.fold.rate = static_cast<unsigned>(1 + random() % 3);
      jobs.push_back(job);
    }
  }
  return jobs;
}

TEST(Array, PeAndTileAgreeInBitsAndCycles) {
  std::mt19937_64 random(4);
  on_every_target([&] {
    for (int trial = 0; trial < 100; ++trial) {
      ArrayConfig config = random_config(random);
      const std::vector<Job> jobs = random_jobs(config, random);
      const Outcome tile = run(config, jobs);
      config.fidelity = Fidelity::kPe;
      const Outcome pe = run(config, jobs);
      ASSERT_EQ(pe.starts, tile.starts) << "trial " << trial;
      ASSERT_EQ(pe.retirements, tile.retirements) << "trial " << trial;
      ASSERT_TRUE(pe.sums == tile.sums) << "trial " << trial;
    }
  });
}

TEST(Array, TimingOnlyFoldsTakeTheSameCycles) {
  std::mt19937_64 random(5);
  for (std::size_t trial = 0; trial < 60; ++trial) {
    ArrayConfig config = random_config(random);
    config.fidelity = kFidelities.at(trial % 2);
    std::vector<Job> jobs = random_jobs(config, random);
    const Outcome with_values = run(config, jobs);
    for (Job& job : jobs) {
      job.a = job.b = {};
    }
    ASSERT_EQ(run(config, jobs).retirements, with_values.retirements);
  }
}

void expect_near_f64(const Job& job, const Packed& result) {
  const Fold& fold = job.fold;
  const auto a = unpack(fold.type, job.a);
  const auto b = unpack(fold.type, job.b);
  const auto sums = unpack(hal::sum_type(fold.type), result);
  const double rounding = static_cast<double>(fold.k + passes_of(fold.type)) * 0x1p-24;
  const double tolerance = fold.type == DataType::kI8 ? 0 : product_error(fold.type) + 1.02 * rounding;
  ASSERT_EQ(sums.size(), fold.m * fold.n);
  for (std::size_t i = 0; i < sums.size(); ++i) {
    double exact = 0;
    double magnitude = 0;
    for (std::size_t k = 0; k < fold.k; ++k) {
      const std::size_t col = i % fold.n;
      const double product = a[i / fold.n * fold.k + k] * b[fold.b_transposed ? col * fold.k + k : k * fold.n + col];
      exact += product;
      magnitude += std::abs(product);
    }
    ASSERT_NEAR(sums[i], exact, tolerance * magnitude) << name_of(fold.type);
  }
}

TEST(Array, AllPassesTogetherMatchAnF64Product) {
  std::mt19937_64 random(6);
  for (std::size_t trial = 0; trial < 240; ++trial) {
    ArrayConfig config = random_config(random);
    config.fidelity = kFidelities.at(trial % 2);
    const DataType type = kOperandTypes.at(trial / 2 % kOperandTypes.size());
    std::vector<Job> jobs(passes_of(type), random_job(config, type, Values::kOrdinary, random));
    for (unsigned pass = 0; pass < jobs.size(); ++pass) {
      jobs[pass].fold.pass = pass;
      jobs[pass].adds_to_previous = pass > 0;
    }
    expect_near_f64(jobs.front(), run(config, jobs).sums.at(0));
  }
}

TEST(Array, TheEndOfAFoldThatIsNotAwaitedIsAChangeOnlyIfItIsTheLast) {
  const auto array = make_array({.rows = 4, .cols = 4, .buffers = 2});
  const Fold fold{.m = 5, .n = 4, .k = 4, .awaited = false};
  const Cycles one_fold{4 + 5 + 4 + 4 - 2};
  array->start(fold);
  EXPECT_EQ(array->next_change(nullptr), one_fold);
  array->run_to(5_cycles);
  array->start(fold);
  EXPECT_EQ(array->next_change(nullptr), 5_cycles + one_fold);
  array->run_to(5_cycles + one_fold);
  EXPECT_TRUE(array->retire() && array->retire());
}

TEST(Array, ImpossibleConfigsAreRefused) {
  EXPECT_THROW(make_array({.rows = 0}), InputError);
  EXPECT_THROW(make_array({.cols = kMaxArraySide + 1}), InputError);
  EXPECT_THROW(make_array({.buffers = 3}), InputError);
  EXPECT_THROW(make_array({.load_rate = 0}), InputError);
}

TEST(Array, MalformedAndUnacceptedFoldsAreRefused) {
  Packed bytes(4);
  for (const Fidelity fidelity : kFidelities) {
    const auto array = make_array({.rows = 2, .cols = 3, .fidelity = fidelity});
    EXPECT_THROW(array->start({0, 1, 1}), InputError);
    EXPECT_THROW(array->start({1, 4, 1}), InputError);
    EXPECT_THROW(array->start({1, 1, 3}), InputError);
    EXPECT_THROW(array->start({.m = 1, .n = 1, .k = 1, .type = DataType::kI32}), InputError);
    EXPECT_THROW(array->start({.m = 1, .n = 1, .k = 1, .pass = 1}), InputError);
    EXPECT_THROW(array->start({.m = 1, .n = 1, .k = 1, .rate = 0}), InputError);
    EXPECT_THROW(array->start({.m = 2, .n = 1, .k = 1, .a = bytes, .b = bytes, .sums = bytes}), InputError);
    array->start({1, 3, 2});
    EXPECT_THROW(array->start({1, 3, 2}), InputError);
  }
}

}  // namespace
}  // namespace systole
