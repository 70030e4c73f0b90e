#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstdio>
#include <new>
#include <ostream>
#include <system_error>
#include <systole/common/errors.hpp>
#include <systole/host/checked_cast.hpp>
#include <systole/host/npy.hpp>
#include <systole/host/npy_header.hpp>
#include <systole/host/reorder.hpp>
#include <systole/numerics/convert.hpp>

namespace systole {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::size_t kBlock = 16384;  ///< Elements converted at a time, so that each step stays in cache.
constexpr Bytes kLongestHeader = 1_MiB;

/// The index of the element that comes at `position` in memory.
Shape index_at(std::uint64_t position, const Shape& shape, bool fortran_order) {
  Shape index(shape.size());
  for (std::size_t i = 0; i < shape.size(); ++i) {
    const std::size_t axis = fortran_order ? i : shape.size() - 1 - i;
    index[axis] = position % shape[axis];
    position /= shape[axis];
  }
  return index;
}

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

[[noreturn]] void fail_to_read() {
  const std::string cause = std::generic_category().message(errno);
  throw InputError{"cannot read: " + cause};
}

}  // namespace

/// Its errors do not name the file.
struct NpyReader::State {
  std::string name;
  std::unique_ptr<std::FILE, CloseFile> file;
  NpyHeader header;
  std::uint64_t position = 0;
  std::uint64_t data_start = 0;
  std::uint64_t end = 0;

  void open() {
    file.reset(std::fopen(name.c_str(), "rbe"));
    if (!file) {
      fail_to_read();
    }
    read_header();
    data_start = position;
    // The widest type bounds the size, so the sum cannot overflow.
    end = data_start + dense_size(DataType::kU64, header.shape).count() / sizeof(std::uint64_t) * header.element_size;
    struct stat status{};
    if (::fstat(::fileno(file.get()), &status) == 0 && S_ISREG(status.st_mode)) {
      check_length(static_cast<std::uint64_t>(status.st_size));
    }
  }

  void check_length(std::uint64_t found) const {
    if (found < end) {
      throw InputError{fmt::format("truncated: expected {}{} bytes, found {}; copy or save it again",
                                   data_start == 0 ? "at least " : "", end, found)};
    }
    if (found > end) {
      throw InputError{fmt::format("more follows the {} bytes of its array; save one array to a file", end)};
    }
  }

  std::size_t read_some(void* to, std::size_t size) {
    const std::size_t got = std::fread(to, 1, size, file.get());
    if (std::ferror(file.get()) != 0) {
      fail_to_read();
    }
    position += got;
    return got;
  }

  void read_all(void* to, std::size_t size) {
    end = std::max(end, position + size);
    if (read_some(to, size) < size) {
      check_length(position);
    }
  }

  void read_header() {
    std::string magic(kNpyMagic.size(), '\0');
    magic.resize(read_some(magic.data(), magic.size()));
    if (magic.starts_with("PK\3\4") || magic.starts_with("PK\5\6")) {
      throw InputError{"is a zip archive, such as .npz; unzip it, or save each array with numpy.save"};
    }
    if (!kNpyMagic.starts_with(magic)) {
      throw InputError{"is not a .npy file; save the array with numpy.save"};
    }
    std::array<std::uint8_t, 2> version{};
    read_all(version.data(), version.size());
    if (version[0] < 1 || version[0] > 3 || version[1] != 0) {
      throw InputError{fmt::format("has .npy format {}.{}; save it as 1.0, 2.0 or 3.0", version[0], version[1])};
    }
    std::uint32_t length = 0;
    read_all(&length, version[0] == 1 ? 2 : 4);
    if (length > kLongestHeader.count()) {
      throw InputError{fmt::format("damaged header: it claims {} bytes; save it again with numpy.save", length)};
    }
    std::string dictionary(length, '\0');
    read_all(dictionary.data(), length);
    header = parse_npy_header(dictionary);
  }

  /// Leaves the elements in the host's byte order, and each bool 0 or 1.
  void read_elements(std::span<std::byte> bytes) {
    read_all(bytes.data(), bytes.size());
    if (header.big_endian) {
      swap_byte_order(bytes, header.element_size);
    }
    if (header.type == DataType::kBool) {
      for (std::byte& byte : bytes) {
        byte = std::min(byte, std::byte{1});
      }
    }
  }

  /// T is the type of the file's elements, or float for the narrower floats.
  template <class T>
  void read_converted(Tensor& tensor) {
    const std::uint64_t count = element_count(header.shape);
    CheckedCast cast{tensor.type};
    std::vector<T> values;
    std::vector<std::byte> narrow;
    for (std::uint64_t done = 0; done < count; done += values.size()) {
      values.resize(std::min<std::uint64_t>(kBlock, count - done));
      const std::span<std::byte> bytes = std::as_writable_bytes(std::span{values});
      if (header.element_size == sizeof(T)) {
        read_elements(bytes);
      } else {
        narrow.resize(values.size() * header.element_size);
        read_elements(narrow);
        convert(header.type, narrow, DataType::kF32, bytes);
      }
      if (!cast.cast<T>(values)) {
        const auto misfit = std::ranges::find_if(values, [&](const T& value) { return !cast.cast<T>({&value, 1}); });
        refuse(done + static_cast<std::uint64_t>(misfit - values.begin()), fmt::format("{}", *misfit), tensor.type);
      }
      tensor.bytes.insert(tensor.bytes.end(), cast.bytes().begin(), cast.bytes().end());
    }
  }

  [[noreturn]] void refuse(std::uint64_t element, const std::string& value, DataType wanted) const {
    const bool rounds = is_float(header.type) && is_float(wanted);
    throw InputError{fmt::format("element {} is {}, which {} cannot hold{}; {} the values, or choose another type",
                                 to_text(index_at(element, header.shape, header.fortran_order)), value, name_of(wanted),
                                 rounds ? "" : " exactly", rounds ? "scale" : "convert")};
  }

  void read_unchanged(Tensor& tensor) {
    while (position < end) {
      const std::size_t done = tensor.bytes.size();
      tensor.bytes.resize(done + std::min<std::uint64_t>(kBlock * header.element_size, end - position));
      read_elements(std::span{tensor.bytes}.subspan(done));
    }
  }

  void read_data(Tensor& tensor) {
    const std::size_t size = header.element_size;
    if (tensor.type == header.type && size == size_of(tensor.type)) {
      return read_unchanged(tensor);
    }
    switch (header.type) {
      case DataType::kI8:
        return read_converted<std::int8_t>(tensor);
      case DataType::kU8:
      case DataType::kBool:
        return read_converted<std::uint8_t>(tensor);
      case DataType::kI32:
        return size == 2 ? read_converted<std::int16_t>(tensor) : read_converted<std::int32_t>(tensor);
      case DataType::kU32:
        return size == 2 ? read_converted<std::uint16_t>(tensor) : read_converted<std::uint32_t>(tensor);
      case DataType::kI64:
        return read_converted<std::int64_t>(tensor);
      case DataType::kU64:
        return read_converted<std::uint64_t>(tensor);
      default:
        return size == 8 ? read_converted<double>(tensor) : read_converted<float>(tensor);
    }
  }

  Tensor read(DataType wanted) {
    if (position != data_start && std::fseek(file.get(), static_cast<long>(data_start), SEEK_SET) != 0) {
      throw InputError{"a pipe can be read only once; save it to a file"};
    }
    position = data_start;
    Tensor tensor{wanted, header.shape, room_for_bytes(dense_size(wanted, header.shape))};
    read_data(tensor);
    char extra = 0;
    read_some(&extra, 1);
    check_length(position);
    if (header.fortran_order) {
      from_column_major(tensor);
    }
    return tensor;
  }

  auto naming_the_file(const auto& work) const {
    try {
      return work();
    } catch (const InputError& error) {
      throw InputError{fmt::format("{}: {}", name, error.what())};
    } catch (const std::bad_alloc&) {
      throw InputError{fmt::format("{}: shape {} does not fit in this computer's memory", name, to_text(header.shape))};
    }
  }
};

NpyReader::NpyReader(const std::filesystem::path& path) : state_(std::make_unique<State>()) {
  state_->name = path.string();
  state_->naming_the_file([&] { state_->open(); });
}

NpyReader::NpyReader(NpyReader&&) noexcept = default;
NpyReader& NpyReader::operator=(NpyReader&&) noexcept = default;
NpyReader::~NpyReader() = default;

const Shape& NpyReader::shape() const { return state_->header.shape; }

DataType NpyReader::type() const { return state_->header.type; }
bool NpyReader::changes_width() const { return state_->header.element_size != size_of(type()); }

Tensor NpyReader::read(DataType wanted) {
  return state_->naming_the_file([&] { return state_->read(wanted); });
}

void write_npy(std::ostream& out, const Tensor& tensor) {
  if (tensor.bytes.size() != dense_size(tensor.type, tensor.shape).count()) {
    throw std::invalid_argument{"a tensor's bytes do not match its shape"};
  }
  const auto write = [&](std::span<const std::byte> bytes) {
    out.write(reinterpret_cast<const char*>(bytes.data()), static_cast<std::streamsize>(bytes.size()));
  };
  const DataType saved = is_float(tensor.type) && tensor.type != DataType::kF16 ? DataType::kF32 : tensor.type;
  out << npy_preamble(saved, tensor.shape);
  if (saved == tensor.type) {
    write(tensor.bytes);
    return;
  }
  const std::size_t size = size_of(tensor.type);
  std::vector<std::byte> wide;
  for (std::span<const std::byte> rest = tensor.bytes; !rest.empty();) {
    const std::size_t count = std::min(kBlock, rest.size() / size);
    wide.resize(count * size_of(saved));
    convert(tensor.type, rest.first(count * size), saved, wide);
    write(wide);
    rest = rest.subspan(count * size);
  }
}

}  // namespace systole
