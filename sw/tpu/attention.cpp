// o = softmax(q * k' / sqrt(dim)) * v, on one chip.
#include "attention_stream.hpp"

using namespace systole::hal;

int kernel_main() {
  const auto plan = arguments<AttentionArguments>();
  if (plan.tasks.size > 0) {
    AttentionStream<AllKeys>(plan, {}).run();
  }
  return 0;
}
