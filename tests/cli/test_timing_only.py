"""In a timing-only run integer inputs stay real, and firmware never gets a made-up value."""

from pathlib import Path

import numpy as np
import pytest
from harness import report, systole, timing
from kernels import build, failure, line_of

SOURCE = """
int32_t local[64];

void copy(const DmaCommand& command) {
  dma_at(0).submit(command);
  dma_at(0).drain();
  asm volatile("" ::: "memory");
}

void k(Array table, Array x, int32_t* count, int32_t route) {
  const Address here = reinterpret_cast<Address>(local);
  volatile int32_t* from = local;
  if (route == 0) from = reinterpret_cast<int32_t*>(table.address) + 1;
  if (route >= 1) copy(copy_rows(table.plane().from(0, 4), {map::kVmem, 8}, table.rows, 4));
  if (route == 1) from = reinterpret_cast<int32_t*>(map::kVmem);
  if (route >= 2) copy({map::kVmem, here, 64});
  if (route >= 3) copy({x.address, here + 4, 4});
  if (route == 4 || route == 5) copy({x.address, map::kVmem, 8});
  if (route == 4) copy({map::kVmem, here, 4});
  if (route == 5) from = reinterpret_cast<int32_t*>(map::kVmem);
  if (route == 6) from = reinterpret_cast<int32_t*>(x.address);
  if (route == 7) from = local + 1;
  if (route == 8) from = local + 1, *from = 5;
  if (route == 9) {
    mxu_at(0).submit({.m = 1, .n = 1, .k = 1, .a = {map::kVmem + 64}, .b = {map::kVmem + 64}, .c = {map::kVmem}});
    mxu_at(0).drain();
    from = reinterpret_cast<int32_t*>(map::kVmem);
  }
  const int32_t value = *from;  // the load
  for (int32_t i = 0; i < value % 100; ++i) *static_cast<volatile int32_t*>(count) = i + 1 + count[1];
  printf("%d %d", *static_cast<volatile int32_t*>(count), route == 2 || route == 3 ? local[6] : 0);
}
SYSTOLE_KERNEL(k);"""


def launch(route):
    Path("k.yaml").write_text(
        "kernel: k.elf\nbuffers: {table: {file: table.npy}, x: {file: x.npy}, count: {dtype: i32, shape: [2]}}\n"
        f"args: [table, x, count, {{i32: {route}}}]"
    )


@pytest.fixture(autouse=True)
def kernel(in_scratch_folder):
    np.save("table", np.arange(10, 34, dtype=np.int32).reshape(8, 3))
    np.save("x", np.ones(4, np.float32))
    build(SOURCE)


def test_integer_inputs_keep_their_values_wherever_they_are_copied():
    for route, expected in {0: "11 0", 1: "11 0", 2: "11 20", 3: "11 20", 8: "5 0"}.items():
        launch(route)
        for options in ("", "--timing-only", "--timing-only --from-host"):
            assert systole(f"run k.yaml {options}").stderr == expected + "\n"
        assert timing(report("k.yaml --timing-only")) == timing(report("k.yaml"))


def test_a_load_of_a_tensors_bytes_stops_the_run_and_names_the_buffer():
    copied = "was copied from buffer x"
    for route, origin in {4: copied, 5: copied, 6: "is in buffer x", 7: copied, 9: "a result of an MXU"}.items():
        launch(route)
        systole("run k.yaml")
        text = failure("--timing-only")
        assert "unknown" in text and origin in text and line_of("the load") in text
