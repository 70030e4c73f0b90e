"""Systole as another project takes it in: installed, packaged, or as a subproject."""

import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest
from harness import ROOT, SANITIZED, SYSTOLE, systole

pytestmark = pytest.mark.skipif(SANITIZED, reason="a user's program cannot link the sanitized libraries")

BUILD = SYSTOLE.parents[1]
PREFIX = BUILD / "examples/prefix"
EXAMPLES = BUILD / "examples/build"
MATMUL = "run matmul -p tpu-v5e --m 40 --n 30 --k 20 --check"


def run(*command, succeeds=True):
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert (done.returncode == 0) == succeeds, done.stdout[-6000:]
    return done.stdout


def cache_of(build):
    return dict(re.findall(r"^([\w-]+):\w+=(.*)$", (Path(build) / "CMakeCache.txt").read_text(), re.M))


def configure(body, *options, build="build", succeeds=True):
    """A project in the scratch folder, with the compiler and the SystemC that Systole was built with."""
    Path("CMakeLists.txt").write_text(f"cmake_minimum_required(VERSION 3.16)\nproject(user CXX)\n{body}")
    same = [f"-D{key}={cache_of(BUILD)[key]}" for key in ("CMAKE_CXX_COMPILER", "SystemCLanguage_DIR")]
    return run("cmake", "-S", ".", "-B", build, "-G", "Ninja", *same, *options, succeeds=succeeds)


def works_where_it_lies(prefix):
    systole(MATMUL, program=prefix / "bin/systole")
    Path("kernel.cpp").write_text("#include <systole/hal/kernel.hpp>\nvoid nothing() {}\nSYSTOLE_KERNEL(nothing);\n")
    systole("cc kernel.cpp -o kernel.elf", program=prefix / "bin/systole")
    assert Path("kernel.elf").read_bytes().startswith(b"\x7fELF")


@pytest.fixture(scope="module")
def installed():
    run("cmake", f"-DBUILD={BUILD}", "-P", ROOT / "cmake/build_examples.cmake")


def test_a_moved_install_runs_and_compiles_kernels(installed):
    works_where_it_lies(PREFIX)


def test_nothing_installed_leads_back_to_the_checkout(installed):
    has_debug_info = cache_of(BUILD)["CMAKE_BUILD_TYPE"] != "Release"
    for path in PREFIX.rglob("*"):
        assert not path.is_symlink(), path
        if path.is_file() and not (has_debug_info and path.parent.name in ("bin", "lib")):
            assert not [place for place in (ROOT, BUILD) if bytes(place) + b"/" in path.read_bytes()], path


def test_an_install_without_kernels_runs_a_bare_array_and_says_why_not_a_tpu(installed):
    shutil.copytree(PREFIX, "bare", ignore=shutil.ignore_patterns("kernels", "firmware", "lib", "include"))
    systole("run matmul -p array --m 8 --n 8 --k 8 --check", program="bare/bin/systole")
    Path("kernel.cpp").touch()
    for command in (MATMUL, "cc kernel.cpp -o kernel.elf"):
        assert "built without kernels" in systole(command, status=2, program="bare/bin/systole").stderr


@pytest.mark.parametrize("name", ["one_mxu", "soc", "rtl_array"])
def test_an_example_checks_itself_and_takes_the_same_cycles_at_any_resolution(installed, name):
    outputs = [re.findall(r".*cycles.*", run(EXAMPLES / name / name, femtoseconds)) for femtoseconds in ("1", "1000", "10000")]
    assert outputs[0] and outputs[0] == outputs[1] == outputs[2]


def test_cores_that_share_a_dram_take_as_long_as_their_bytes_need(installed):
    output = run(EXAMPLES / "soc/soc")
    alone, together = ([int(n) for n in re.findall(rf"{how}: (\d+)", output)] for how in ("alone", "beside the other"))
    one_core = 128 * 128 * (1 + 1 + 4) / 16e9 * 1.5e9
    assert len(alone) == 2 and all(one_core < cycles < 2 * one_core for cycles in alone)
    assert 2 * one_core < max(together) < sum(alone)


def test_one_vcd_holds_the_hosts_signals_and_ours(installed):
    run(EXAMPLES / "soc/soc")
    scopes, values = [], {}
    header, body = Path("soc.vcd").read_text().split("$enddefinitions")
    changes = re.findall(r"^(?:b([01]+) |([01]))(\S+)$", body, re.M)
    for words in filter(None, map(str.split, header.splitlines())):
        if words[0] == "$scope":
            scopes.append(words[2])
        elif words[0] == "$upscope":
            scopes.pop()
        elif words[0] == "$var":
            values[".".join([*scopes[1:], words[4]])] = [int(a or b, 2) for a, b, code in changes if code == words[3]]
    assert set(values["soc.bus.initiator"]) == {0, 1, 2}
    assert values["soc.irq"].count(1) == 3  # Once for each run of the driver.
    assert values["soc.core1.mxu0.busy"] == [0, 1, 0, 1, 0]
    assert 1 in values["soc.core0.dma0.busy"] and 1 in values["soc.dram.busy"]


def test_a_shared_library_takes_in_every_layer_and_finds_what_is_shipped(installed):
    Path("plugin.cpp").write_text("""
        #include <systole/host/shipped.hpp>
        unsigned mxus() {
          systole::shipped_kernel("matmul");
          return std::get<systole::TpuConfig>(systole::shipped_platform("tpu-v5e", {"mxu.count=2"})).core.mxu_count;
        }""")
    Path("main.cpp").write_text('unsigned mxus();\nextern "C" int sc_main(int, char**) { return mxus() == 2 ? 0 : 1; }')
    configure("""
        find_package(systole 0.1 REQUIRED)
        find_package(systole REQUIRED)
        file(GLOB archives ${CMAKE_PREFIX_PATH}/lib/*.a)
        add_library(plugin SHARED plugin.cpp)
        target_link_libraries(plugin PRIVATE -Wl,--whole-archive ${archives} -Wl,--no-whole-archive
                              systole::host systole::platforms systole::models systole::traces systole::hal)
        add_executable(user main.cpp)
        target_link_libraries(user plugin systole::systemc)""", f"-DCMAKE_PREFIX_PATH={PREFIX}")
    run("cmake", "--build", "build", "--parallel", "1")
    run("build/user")


def test_the_users_own_systemc_comes_first_and_must_be_the_one_built_for(installed):
    Path("sysc/kernel").mkdir(parents=True)
    Path("sysc/kernel/sc_ver.h").write_text("int sc_api_version_9_9_9_cxx201703L;\nint main() {}\n")
    output = configure("""
        add_library(SystemC::systemc INTERFACE IMPORTED)
        target_include_directories(SystemC::systemc INTERFACE ${CMAKE_SOURCE_DIR})
        find_package(systole REQUIRED)""", f"-DCMAKE_PREFIX_PATH={PREFIX}", succeeds=False)
    assert "sc_api_version_9_9_9_cxx201703L" in output and cache_of(BUILD)["SYSTOLE_SYSTEMC_API"] in output


def test_a_later_version_is_not_promised(installed):
    output = configure("find_package(systole 99 REQUIRED)", f"-DCMAKE_PREFIX_PATH={PREFIX}", succeeds=False)
    assert "considered but not accepted" in output


def as_a_subproject(take_in, *options):
    """The enclosing project must stay as it was. Returns what configuring printed and whether it would build kernels."""
    Path("user.cpp").write_text("#include <systole/hal/drivers.hpp>\nint main() {}\n")
    configure("include(FetchContent)\nenable_testing()", build="without")
    output = configure(f"""
        include(FetchContent)
        enable_testing()
        {take_in}
        add_executable(user user.cpp)
        target_link_libraries(user systole::hal)
        add_executable(everything EXCLUDE_FROM_ALL user.cpp)
        target_link_libraries(everything systole::host systole::traces)""", *options)

    def global_settings(build):
        return {key: value for key, value in cache_of(build).items()
                if re.match("CMAKE_|BUILD_|CPACK_|.*OUTPUT_PATH", key) and not re.match("CMAKE_(CACHEFILE|HAVE|NUMBER|FIND_PACKAGE_REDIRECTS)", key)}

    assert global_settings("build") == global_settings("without")
    assert run("ninja", "-C", "build").count("Building") == 1
    run("build/user")
    assert "Total Tests: 0" in run("ctest", "--test-dir", "build", "-N")
    run("cmake", "--install", "build", "--prefix", "prefix")
    assert not Path("prefix").exists() and not Path("build/compile_commands.json").exists()
    commands = run("ninja", "-C", "build", "-t", "commands", "everything").splitlines()
    assert all(" -O2 " in line and " -fPIC " in line for line in commands if "/systole_" in line and " -c " in line)
    assert any("tile_product.cpp" in line for line in commands)
    assert not any(re.search(" -[OW]", line) for line in commands if line.endswith("user.cpp"))
    return output, any("matmul.elf" in line for line in commands)


def test_add_subdirectory_needs_no_clang_and_says_so_once():
    output, has_kernels = as_a_subproject(f"add_subdirectory({ROOT} systole)", "-DSYSTOLE_CLANG=OFF")
    assert output.count("without clang") == 1 and not has_kernels


def test_fetch_content_takes_a_git_url_and_builds_the_kernels():
    shutil.copytree(ROOT, "origin", ignore=lambda folder, names: [
        name for name in names if name == ".git" or Path(folder, name, "CMakeCache.txt").exists()])
    for command in ("init -b main", "add .", "-c user.name=a -c user.email=a@example.org -c commit.gpgsign=false commit -m a"):
        run("git", "-C", "origin", *command.split())
    output, has_kernels = as_a_subproject(f"""
        FetchContent_Declare(systole GIT_REPOSITORY {Path("origin").resolve().as_uri()} GIT_TAG main)
        FetchContent_MakeAvailable(systole)""")
    assert "without clang" not in output and has_kernels


@pytest.mark.skipif(not Path("/etc/debian_version").exists(), reason="only Debian and its kin make a .deb")
def test_the_deb_and_the_tarball_hold_the_install(installed):
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", Path.cwd())
    (deb,), (tarball,) = Path().glob("*.deb"), Path().glob("*.tar.gz")
    depends = run("dpkg-deb", "--field", deb, "Depends")
    for package in ("clang", "lld", "libc6", "libfmt[0-9]", "libsystemc-dev", "libhwy-dev"):
        assert re.search(rf"(^|, ){package}", depends), depends
    run("dpkg-deb", "--extract", deb, "root")
    works_where_it_lies(Path("root/usr").resolve())

    def files(folder):
        return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}

    with tarfile.open(tarball) as archive:
        packed = {Path(*Path(member.name).parts[1:]) for member in archive if member.isfile()}
    assert packed == files(Path("root/usr")) == files(PREFIX)
