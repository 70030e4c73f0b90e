// Runs a compiled graph: fetches its records a page ahead, and issues them. The compiler has settled every order.
#include <systole/hal/collective.hpp>
#include <systole/hal/kernels/graph_stream.hpp>

namespace {

using namespace systole::hal;
using namespace systole::hal::graph;

using Word [[gnu::may_alias, gnu::aligned(4)]] = uint64_t;

template <class T>
const T* at(Address address) {
  return reinterpret_cast<const T*>(address);  // NOLINT(performance-no-int-to-ptr): the stream holds addresses
}

class Player {
 public:
  Player(const Arguments& plan, CollectiveEngine* collectives) : plan_(plan), collectives_(collectives) {
    for (unsigned i = 0; i < plan.page_semaphore; ++i) {
      bases_[i] = 0;
    }
  }

  void run() {
    for (Address next = open(0);;) {
      const Record record = *at<Record>(next);
      next += sizeof record;
      if (record.kind == Kind::kCommand) {
        next = describe(record, next);
        CoreBus::write(queue::kSubmit.at(record.address), 1);
      } else if (record.kind == Kind::kEnd) {
        wait(fetched_.all());
        return;
      } else {
        next = play(record, next);
      }
    }
  }

 private:
  Address play(Record record, Address next) {
    switch (record.kind) {
      case Kind::kRepeated:
        return repeat(record.address, describe(record, next));
      case Kind::kWait:
      case Kind::kRebase:
        return wait_for_goals(record, next);
      case Kind::kJump:
        return jump(poke(record, next));
      case Kind::kNextPage:
        return open((page_ + 1) * plan_.page_bytes);
      case Kind::kStartCollective:
        next = poke(record, next);
        collectives_->start(*at<CollectiveArguments>(record.address));
        collecting_ = true;
        return next;
      default:
        collectives_->finish();
        collecting_ = false;
        return poke(record, next);
    }
  }

  [[gnu::always_inline]] static Address poke(Record record, Address next) {
    for (const Address end = next + record.pokes * sizeof(Poke); next != end; next += sizeof(Poke)) {
      CoreBus::write(at<Poke>(next)->address, *at<Word>(next + offsetof(Poke, low)));
    }
    return next;
  }

  SemaphoreCount goal_at(Address address) const {
    const SemaphoreCount goal{*at<Word>(address)};
    return {goal.word + bases_[goal.semaphore()]};
  }

  /// The room comes first, since a collective that goes on meanwhile writes the same registers.
  [[gnu::always_inline]] Address describe(Record record, Address next) {
    if (!has_room(record.address)) {
      wait_for_room(record.address, collecting_);
    }
    next = poke(record, next);
    for (unsigned i = 0; i < record.goals; ++i, next += sizeof(Word)) {
      CoreBus::write(queue::kWait.at(record.address, i), goal_at(next).word);
    }
    return next;
  }

  Address repeat(Address unit, Address next) {
    const Repeats repeats = *at<Repeats>(next);
    const Term* const terms = at<Term>(next + sizeof repeats);
    for (uint64_t i = 0; i < repeats.count; ++i) {
      if (!aim(terms, terms + repeats.terms, i)) {
        continue;
      }
      if (i != 0 && !has_room(unit)) {
        wait_for_room(unit, false);
      }
      CoreBus::write(queue::kSite.at(unit), i == 0 ? repeats.site : repeats.site & ~uint64_t{1});  // One opens.
      if (i + 1 == repeats.count) {
        CoreBus::write(queue::kSignal.at(unit), repeats.signal);
      }
      CoreBus::write(queue::kSubmit.at(unit), 1);
    }
    return next + sizeof repeats + repeats.terms * sizeof(Term);
  }

  /// Returns whether the repeat is to be submitted.
  static bool aim(const Term* term, const Term* end, uint64_t index) {
    for (uint64_t sum = 0; term != end; ++term) {
      const int64_t shift = term->cell != 0 ? *at<volatile int32_t>(term->cell + index * term->cell_step) : 0;
      if (shift < 0 && term->skips != 0) {
        return false;
      }
      sum += term->base + static_cast<uint64_t>(static_cast<int64_t>(index) * term->step + shift * term->scale);
      if (term->target != 0) {
        CoreBus::write(term->target, sum);
        sum = 0;
      }
    }
    return true;
  }

  Address wait_for_goals(Record record, Address next) {
    for (unsigned i = 0; i < record.goals; ++i, next += sizeof(Word)) {
      const SemaphoreCount goal = goal_at(next);
      wait_for(goal);
      if (record.kind == Kind::kRebase) {
        bases_[goal.semaphore()] = goal.word - goal.semaphore();
      }
    }
    return next;
  }

  Address jump(Address next) {
    const Jump jump = *at<Jump>(next);
    return jump.unless != 0 && *at<volatile uint8_t>(jump.unless) != 0 ? next + sizeof jump : open(jump.target);
  }

  /// Where that byte of the stream is, once it has arrived.
  Address open(uint64_t offset) {
    page_ = offset / plan_.page_bytes;
    fetch(page_);
    if (page_ + 1 < plan_.pages) {
      fetch(page_ + 1);
    }
    wait_for(held_[page_ % kHeldPages].arrived);
    return room_of(page_) + offset % plan_.page_bytes;
  }

  Address room_of(uint64_t page) const { return plan_.held_pages + page % kHeldPages * plan_.page_bytes; }

  void fetch(uint64_t page) {
    if (Held& held = held_[page % kHeldPages]; held.page != page) {
      wait_for_room(map::dma(plan_.page_engine), collecting_);
      dma_at(plan_.page_engine)
          .submit({plan_.stream + page * plan_.page_bytes, room_of(page), plan_.page_bytes},
                  {.signal = {fetched_.signal()}});
      held = {page, fetched_.all()};
    }
  }

  static bool has_room(Address unit) { return CoreBus::read(queue::kRoom.at(unit)) != 0; }

  [[gnu::noinline]] void wait_for_room(Address unit, bool collecting) {
    while (collecting && !has_room(unit)) {
      collecting = tend_collective();
    }
    CoreBus::write(unit::kIrqEnable.at(unit), unit::kRoom | unit::kFault);
    while (!has_room(unit)) {
      CoreBus::sleep(Interrupt::kUnits);
    }
    CoreBus::write(unit::kIrqEnable.at(unit), 0);
  }

  void wait_for(SemaphoreCount goal) {
    while (collecting_ && !CollectiveUnits::reached(goal)) {
      tend_collective();
    }
    wait(goal);
    asm volatile("" : : : "memory");
  }

  /// The core cannot sleep while a collective needs it, so it idles for a moment. Returns whether that goes on.
  bool tend_collective() {
    constexpr unsigned kIdleTurns = 200;
    collecting_ = !collectives_->poll();
    for (unsigned i = 0; i < kIdleTurns && collecting_; ++i) {
      asm volatile("");
    }
    return collecting_;
  }

  struct Held {
    uint64_t page = ~uint64_t{0};
    SemaphoreCount arrived;
  };

  const Arguments& plan_;
  CollectiveEngine* collectives_;
  bool collecting_ = false;
  uint64_t page_ = 0;
  Semaphore fetched_{plan_.page_semaphore};
  Held held_[kHeldPages];
  uint64_t bases_[kMostSemaphores];  ///< In the place that a count has in a goal's word.
};

[[gnu::noinline]] void play(const Arguments& plan, CollectiveEngine* collectives) { Player(plan, collectives).run(); }

}  // namespace

int kernel_main() {
  const auto plan = arguments<Arguments>();
  if (plan.pages == 0) {
    return 0;
  }
  CoreBus::write(plan.rank_cell, my_rank());
  if (plan.has_collectives == 0) {
    play(plan, nullptr);
    return 0;
  }
  CollectiveEngine collectives({.first_semaphore = plan.page_semaphore + 1,
                                .program = plan.collective_slot,
                                .fetch_engine = 1,
                                .store_engine = plan.page_engine});
  play(plan, &collectives);
  return 0;
}
