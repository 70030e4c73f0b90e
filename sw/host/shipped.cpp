#include <fmt/format.h>

#include <algorithm>
#include <systole/common/errors.hpp>
#include <systole/common/text.hpp>
#include <systole/host/shipped.hpp>

namespace systole {
namespace {

namespace fs = std::filesystem;

fs::path locate(const fs::path& data) {
  std::error_code unknown;
  const fs::path beside = data_beside_program();
  for (const fs::path& folder : {data, beside}) {
    if (!folder.empty() && fs::is_directory(folder / "presets", unknown)) {
      return folder;
    }
  }
  throw InputError(
      fmt::format("Systole's presets and kernels are in neither \"{}\" nor \"{}\"; copy its share/systole there",
                  data.string(), beside.string()));
}

fs::path kernel_file(std::string_view name, std::string_view extension, const fs::path& data) {
  const fs::path folder = locate(data) / "kernels";
  std::vector<std::string> names;
  std::error_code absent;
  for (const fs::path& path : fs::directory_iterator(folder, absent)) {
    if (path.extension() != extension) {
      continue;
    }
    if (path.stem() == name) {
      return path;
    }
    names.push_back(path.stem().string());
  }
  require(!names.empty(), folder.string(),
          "this Systole was built without kernels; install clang 18 or later with lld, and build it again");
  std::ranges::sort(names);
  throw InputError(
      fmt::format("{}: there is no kernel \"{}\"; there are {}", folder.string(), name, list_of(names, " and ")));
}

}  // namespace

fs::path data_beside_program() {
  std::error_code unknown;
  return fs::read_symlink("/proc/self/exe", unknown).parent_path().parent_path() / "share" / "systole";
}

PlatformConfig shipped_platform(std::string_view name, const std::vector<std::string>& overrides,
                                const fs::path& data) {
  return platform_config(load_description(name, overrides, platform_schemas(), locate(data) / "presets"));
}

std::shared_ptr<const Program> shipped_kernel(std::string_view name, const fs::path& data) {
  return Program::load(kernel_file(name, ".elf", data));
}

fs::path shipped_ptx(std::string_view name, const fs::path& data) { return kernel_file(name, ".ptx", data); }

}  // namespace systole
