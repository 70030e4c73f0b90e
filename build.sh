#!/usr/bin/env bash
# Builds Systole in build/, first installing what is missing. Run it with --help for the choices.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")"

usage() {
  cat <<'TEXT'
./build.sh          build build/bin/systole and the libraries
./build.sh demo     build, run a matmul, and write its report and waveforms to build/demo
./build.sh test     build, and run the tests
./build.sh lint     check formatting and run clang-tidy; add files or folders to check only those
./build.sh sanitize build with the address and undefined-behaviour sanitizers, and run the tests
./build.sh fuzz     build likewise, and fuzz each reader; add --seconds N or targets' names
./build.sh bench    build, and run each benchmark beside its peer
./build.sh package  build, and make a .deb and a tarball in build/packages

JOBS sets how many compilers run at once. SYSTOLE_WERROR=ON makes warnings errors.
SYSTOLE_JOIN=OFF compiles each source alone, not in groups: slower from cold, quicker after an edit.
SYSTOLE_QUICK=ON, as in CI, optimises less.
TEXT
}

build_packages=(g++ cmake ninja-build pkg-config ccache python3 clang-19 lld-19 libsystemc-dev libboost-dev
  libboost-filesystem-dev libboost-program-options-dev libfmt-dev libyaml-cpp-dev nlohmann-json3-dev
  libelf-dev libdw-dev libhwy-dev libjs-chart.js)
cpack_packages=(dpkg-dev file)
test_packages=("${cpack_packages[@]}" git verilator libgtest-dev libgmock-dev python3-pytest python3-numpy python3-yaml
  gdb-multiarch chromium slurmctld slurmd slurm-client munge)
bench_packages=(libbenchmark-dev libopenblas-dev verilator time)
sanitizer_packages=(libclang-rt-19-dev llvm-19)
lint_packages=(clang-format-19 clang-tidy-19)

install_missing() {
  if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
    echo "This system has no apt, so nothing is installed for you. Systole needs what Debian calls: $*" >&2
    return
  fi
  local missing=() package
  for package in "$@"; do
    [[ $(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  echo "Installing with apt: ${missing[*]}" >&2
  local as_root=()
  if (($(id -u) != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "That needs root, and there is no sudo. As root, run: apt-get install ${missing[*]}" >&2
      exit 1
    fi
    as_root=(sudo)
  fi
  "${as_root[@]}" apt-get update -qq || echo "Some package lists could not be updated; trying with the rest." >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# Arguments are CMake options.
configure() {
  cmake -S . -B "$folder" -G Ninja --log-level=WARNING -DSYSTOLE_WERROR="${SYSTOLE_WERROR:-OFF}" \
    -DSYSTOLE_JOIN="${SYSTOLE_JOIN:-ON}" -DSYSTOLE_QUICK="${SYSTOLE_QUICK:-OFF}" "$@"
  if [[ ${SYSTOLE_JOIN:-ON} == ON ]]; then
    python3 -B .ci/join.py "$folder"
    cmake --log-level=WARNING "$folder"
  fi
}

# Arguments are targets.
build() { cmake --build "$folder" --parallel "$jobs" --target "$@"; }

jobs=${JOBS:-$(nproc)}
folder=build
case "${1:-build}" in
  build | demo)
    install_missing "${build_packages[@]}"
    configure
    build systole_installed
    if [[ ${1:-} == demo ]]; then
      mkdir -p build/demo
      (set -x && build/bin/systole run matmul -p tpu-v5e --m 1024 --n 1024 --k 1024 --check \
        --vcd build/demo/run.vcd --json build/demo/report.json)
      echo "To see the waveforms, install gtkwave and run: gtkwave build/demo/run.vcd build/demo/run.gtkw"
    fi
    ;;
  test)
    install_missing "${build_packages[@]}" "${test_packages[@]}"
    configure -DSYSTOLE_TESTS=ON
    build systole_installed plain_tests systemc_tests
    ctest --test-dir build --parallel "$jobs" --output-on-failure --no-tests=error
    ;;
  sanitize | fuzz)
    install_missing "${build_packages[@]}" "${test_packages[@]}" "${sanitizer_packages[@]}"
    folder=build/sanitized
    # SystemC's switches of stack confuse both of these checks.
    export ASAN_OPTIONS=detect_stack_use_after_return=0:detect_leaks=0
    configure -DCMAKE_CXX_COMPILER=clang++-19 -DSYSTOLE_SANITIZE=ON -DSYSTOLE_TESTS=ON
    if [[ $1 == fuzz ]]; then
      build systole_installed fuzzer
      /usr/bin/python3 -B tests/fuzz/run.py "${@:2}"
    else
      build systole_installed plain_tests systemc_tests
      SYSTOLE_SANITIZED=1 ctest --test-dir "$folder" --parallel "$jobs" --output-on-failure --no-tests=error "${@:2}"
    fi
    ;;
  lint)
    install_missing "${build_packages[@]}" "${test_packages[@]}" "${bench_packages[@]}" "${lint_packages[@]}"
    configure -DSYSTOLE_TESTS=ON -DSYSTOLE_BENCHMARKS=ON
    if (($# == 1)); then
      build all
      cmake -DBUILD=build -P cmake/build_examples.cmake
      python3 -B .ci/test_lint.py
    fi
    python3 -B .ci/lint.py --jobs "$jobs" "${@:2}"
    ;;
  bench)
    install_missing "${build_packages[@]}" "${bench_packages[@]}"
    configure -DSYSTOLE_BENCHMARKS=ON
    build systole_installed micro_benchmarks
    cmake -DBUILD=build -DSIDE=32 -P cmake/build_examples.cmake
    python3 tests/bench/run.py "${@:2}"
    ;;
  package)
    install_missing "${build_packages[@]}" "${cpack_packages[@]}"
    configure
    build systole_installed
    cpack --config build/CPackConfig.cmake -B build/packages
    ;;
  -h | --help) usage ;;
  *)
    usage >&2
    exit 2
    ;;
esac
