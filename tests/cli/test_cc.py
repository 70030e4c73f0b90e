"""`systole cc`, the runtime that it links, and printf."""

import shutil
import subprocess
from pathlib import Path

import pytest
from harness import SYSTOLE, refusal, report, systole
from kernels import HEADER, build, failure, line_of


def printed(options=""):
    return systole(f"run k.yaml {options}").stderr


def test_sources_folders_and_macros_reach_the_compiler_with_no_shell():
    Path("my $dir").mkdir()
    Path("my $dir/twice.hpp").write_text("int twice(int);")
    Path("my $dir/a;b.cpp").write_text("int twice(int x) { return 2 * x; }")
    source = '#include <twice.hpp>\nvoid k() { printf("%d %d", twice(N), M); }\nSYSTOLE_KERNEL(k);'
    build(source, options="'my $dir/a;b.cpp' -I 'my $dir' -DN=21 -D M -O0")
    assert printed() == "42 1\n"


@pytest.mark.parametrize(
    "source, message",
    [
        ("int kernel_main() { return oops; }", "k.cpp:3:28: error"),
        ("volatile float x; int kernel_main() { x = x * 0.1; return 0; }", "no double arithmetic"),
        ("int* volatile p; int kernel_main() { p = new int; return 0; }", "no heap"),
        ("#include <no_such_header>", "no standard library"),
        ("int main() {}", "SYSTOLE_KERNEL(my_kernel)"),
        ("void k(double) {}\nSYSTOLE_KERNEL(k);", "a kernel's parameter is"),
    ],
)
def test_a_failed_compile_says_why_and_leaves_the_old_kernel(source, message):
    Path("k.cpp").write_text(HEADER + source)
    Path("k.elf").write_text("old")
    assert message in refusal("cc k.cpp -o k.elf")


def test_cc_refuses_bad_words_and_a_missing_compiler(monkeypatch):
    Path("k.cpp").write_text("int kernel_main() { return 0; }")
    assert "needs a source and an output" in refusal("cc k.cpp")
    assert "no such file" in refusal("cc other.cpp -o k.elf")
    assert "would replace this source" in refusal("cc k.cpp -o ./k.cpp")
    monkeypatch.setenv("SYSTOLE_CLANG", shutil.which("true"))
    assert "not a clang 18 or later" in refusal("cc k.cpp -o k.elf")
    monkeypatch.delenv("SYSTOLE_CLANG")
    monkeypatch.setenv("PATH", str(Path.cwd()))
    assert "no clang 18 or later is on PATH" in refusal("cc k.cpp -o k.elf")


def test_an_install_compiles_kernels_wherever_it_is_moved():
    subprocess.run(["cmake", "--install", SYSTOLE.parents[1], "--prefix", Path.cwd() / "first"], check=True)
    Path("first").rename("moved here")
    Path("k.cpp").write_text(HEADER + 'void k() { printf("hi"); }\nSYSTOLE_KERNEL(k);')
    Path("k.yaml").write_text("kernel: k.elf")
    systole("cc k.cpp -o k.elf", program="moved here/bin/systole")
    assert systole("run k.yaml", program="moved here/bin/systole").stderr == "hi\n"


def test_the_runtime_moves_overlapping_bytes_both_ways():
    build("""
char up[] = "abcdefghijklmnopqrst", down[] = "abcdefghijklmnopqrst";
struct Global { int n = strlen(up); ~Global() { n = 0; } } global;
void k() {
  memmove(up + 3, up, 17);
  memmove(down, down + 3, 17);
  printf("%s %s %d %d %d", up, down, memcmp(up, down, 9) < 0, memcmp(up + 6, down, 14), global.n);
}
SYSTOLE_KERNEL(k);""")
    assert printed() == "abcabcdefghijklmnopq defghijklmnopqrstrst 1 0 20\n"


def test_printf_formats_as_c_does():
    build(r"""
void k() {
  printf("[%d|%5d|%-5d|%+05d|%u|%x|%#lX|%hhd|%zu]\n", -7, 42, 42, 42, -1, -1, 0xabcdef0123ul, 200, ~0ul);
  printf("[%f|%8.2f|%e|%g|%c|%-4s|%.2s|%*d|%p|100%%]\n", 1.5F, -3.14159F, 1e10, 0.25F, 'x', "ab", "xyz", 4, 7, (void*)16);
}
SYSTOLE_KERNEL(k);""")
    assert printed().splitlines() == [
        "[-7|   42|42   |+0042|4294967295|ffffffff|0XABCDEF0123|-56|18446744073709551615]",
        "[1.500000|   -3.14|1.000000e+10|0.25|x|ab  |xy|   7|0x10|100%]",
    ]


def test_cores_print_whole_lines_under_their_names_in_few_cycles():
    source = """
void k(bool loud) {
  if (loud) for (int i = 0; i < 3; ++i) printf(i < 2 ? "%u " : "%u\\n", read_control(control::kCoreIndex));
}
SYSTOLE_KERNEL(k);"""
    build(source, "args: [{bool: true}]")
    assert printed("--set cores=2") == "chip0.core0: 0 0 0\nchip0.core1: 1 1 1\n"
    loud = report("k.yaml")["cycles"]
    Path("k.yaml").write_text("kernel: k.elf\nargs: [{bool: false}]")
    assert 0 < loud - report("k.yaml")["cycles"] < 3 * 25


@pytest.mark.parametrize(
    "arguments, message",
    [
        ('"%d %d", 1', "more conversions"),
        ('"%d", 1, 2', "more values"),
        ('"%d", 1.5F', "%d cannot print a float"),
        ('"%n", "x"', "unknown conversion"),
        ('"%s", (char*)8', "cannot read 0x8"),
    ],
)
def test_a_format_that_does_not_fit_its_values_is_a_diagnosis(arguments, message):
    build(f"void k() {{\n  printf({arguments});\n}}\nSYSTOLE_KERNEL(k);")
    text = failure()
    assert message in text and line_of("printf") in text
