#include "cc_cuda.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iostream>
#include <systole/catalog/platform_config.hpp>
#include <systole/common/errors.hpp>
#include <systole/config/text_file.hpp>

#include "installation.hpp"

namespace systole::cli {
namespace {

using ptx::Architecture;

constexpr Architecture kAmpere = 80;
constexpr Architecture kAda = 89;
constexpr Architecture kHopper = 90;

constexpr std::string_view kOnlyKernels =
    "the file holds kernels and device functions, and a launch file takes the place of its host code";
constexpr Hint kCudaHints[] = {
    {"error: ", "cudaConfigureCall", kOnlyKernels},
    {"error: ", "identifier 'cuda", kOnlyKernels},
    {"error: ", "from __host__ function", kOnlyKernels},
    {"__cluster_dims__", "", "clang has no __cluster_dims__; give `cluster` in the launch file"},
    {"error: ", "' file not found",
     "there is no CUDA toolkit or standard library here, only the header of docs/cuda.md, which needs no #include; -I "
     "adds a folder, and PTX from nvcc runs too"},
};

/// What shows in PTX that needs a later GPU. clang does not look into inline assembly.
struct Mark {
  std::string_view text;
  Architecture least;
};

constexpr Mark kMarks[] = {
    {"wgmma.", kHopper},
    {"setmaxnreg.", kHopper},
    {"stmatrix.", kHopper},
    {"elect.sync", kHopper},
    {"griddepcontrol.", kHopper},
    {".async.bulk", kHopper},
    {"tensormap.", kHopper},
    {".tensormap", kHopper},
    {"mbarrier.try_wait", kHopper},
    {".expect_tx", kHopper},
    {".complete_tx", kHopper},
    {"fence.proxy.async", kHopper},
    {".cluster", kHopper},
    {"::cluster", kHopper},
    {"%cluster", kHopper},
    {"%ncluster", kHopper},
    {"mapa.", kHopper},
    {"getctarank.", kHopper},
    {".e4m3", kAda},
    {".e5m2", kAda},
};

const Mark* latest_mark(const std::string& ptx) {
  const Mark* mark = std::ranges::find_if(kMarks, [&](const Mark& one) { return ptx.find(one.text) != ptx.npos; });
  return mark == std::end(kMarks) ? nullptr : mark;
}

std::optional<Architecture> asked_target(const CommandLine& line) {
  require(!line.has("platform") || !line.has("arch"), "--arch", "give it or -p, not both");
  if (const auto name = line.value("platform")) {
    const PlatformConfig platform = platform_config(load_platform(*name, {}));
    const auto* gpu = std::get_if<GpuConfig>(&platform);
    require(gpu != nullptr, "-p " + *name, "CUDA needs a GPU, such as a100, h100 or rtx-4000-ada");
    return gpu->sm.architecture;
  }
  const auto name = line.value("arch");
  if (!name) {
    return std::nullopt;
  }
  for (const Architecture known : {kAmpere, Architecture{86}, kAda, kHopper}) {
    if (*name == fmt::format("sm_{}", known) || (known == kHopper && *name == "sm_90a")) {
      return known;
    }
  }
  throw InputError(fmt::format("--arch {}: try sm_80, sm_86, sm_89 or sm_90a", in_quotes(*name)));
}

ClangDriver::Result compile_for(Architecture target, const Words& users) {
  const std::filesystem::path cuda = data_directory() / "cuda";
  Words words = flags_in(cuda);
  words.insert(words.end(), {fmt::format("--cuda-gpu-arch=sm_{}{}", target, target == kHopper ? "a" : ""), "-S",
                             "-include", cuda / "include/cuda.cuh", "-idirafter", cuda / "standard"});
  if (target == kAda) {
    words.emplace_back("--cuda-feature=+ptx84");  // For mma on 8-bit floats.
  }
  words.insert(words.end(), users.begin(), users.end());
  return ClangDriver().compile(words);
}

/// A kernel that compiles only for Hopper may be using clang's built-ins for it, or testing __CUDA_ARCH__.
ClangDriver::Result compile_for_oldest(const Words& users) {
  ClangDriver::Result oldest = compile_for(kAmpere, users);
  if (oldest.succeeded) {
    const Mark* mark = latest_mark(oldest.product);
    return mark == nullptr ? oldest : compile_for(mark->least, users);
  }
  ClangDriver::Result newest = compile_for(kHopper, users);
  return newest.succeeded ? newest : oldest;
}

void check_ptx(const std::string& ptx, std::optional<Architecture> target, const std::string& source) {
  require(ptx.find(".entry ") != std::string::npos, source,
          "it has no kernel; mark one __global__, and instantiate a template explicitly");
  const Mark* mark = latest_mark(ptx);
  if (target && mark != nullptr && mark->least > *target) {
    throw InputError(fmt::format("{}: it uses {}, which needs sm_{}, but the target is sm_{}", source,
                                 in_quotes(mark->text), mark->least, *target));
  }
  const auto has = [&](std::string_view text) { return ptx.find(text) != std::string::npos; };
  if (has(".bulk.tensor") && has("__local_depot") && !has("cvta.param")) {
    std::cerr << "systole: warning: this clang takes the address of a copy of a parameter, which a TMA cannot read; "
                 "for a tensor map, use SYSTOLE_TENSOR_MAP(kernel, index)\n";
  }
}

}  // namespace

std::string compile_launched_cuda(const std::filesystem::path& source, Architecture target) {
  const std::string name = source.string();
  std::error_code unknown;
  require(std::filesystem::is_regular_file(source, unknown), name, "there is no such file");
  // clang would take these for an option, or for a file of options.
  ClangDriver::Result result =
      compile_for(target, {"-Wall", name.starts_with('-') || name.starts_with('@') ? "./" + name : name});
  std::cerr << result.messages;
  if (!result.succeeded) {
    print_hint(kCudaHints, result.messages);
    throw InputError(name + " did not compile");
  }
  check_ptx(result.product, target, name);
  return std::move(result.product);
}

ClangDriver::Result compile_cuda(const CommandLine& line, const Words& users) {
  const std::optional<Architecture> target = asked_target(line);
  ClangDriver::Result result = target ? compile_for(*target, users) : compile_for_oldest(users);
  std::cerr << result.messages;
  if (result.succeeded) {
    check_ptx(result.product, target, line.operands().front());
  } else {
    print_hint(kCudaHints, result.messages);
  }
  return result;
}

}  // namespace systole::cli
