#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <systole/common/errors.hpp>
#include <systole/common/text.hpp>
#include <systole/host/gpu/parameters.hpp>
#include <systole/host/gpu/tensor_maps.hpp>

namespace systole {
namespace {

using Parameter = ptx::Kernel::Parameter;

/// An argument as C would hold it.
struct Packed {
  std::vector<std::byte> bytes;
  std::uint64_t alignment = 1;
  std::string wording;
  bool is_float = false;
};

std::vector<std::byte> first_bytes(const void* value, std::size_t size) {
  const auto* bytes = static_cast<const std::byte*>(value);
  return {bytes, bytes + size};
}

std::string declaration_of(const Parameter& parameter) {
  const std::uint32_t element = std::max(ptx::bits_of(parameter.type) / 8, 1U);
  return fmt::format(".{}{}", ptx::name_of(parameter.type),
                     parameter.is_array ? fmt::format("[{}]", parameter.size / element) : "");
}

/// An argument that the parameter would take.
std::string example_for(const Parameter& parameter) {
  if (parameter.is_array || parameter.size > sizeof(Address)) {
    return fmt::format("{}a list of members that fill {} bytes",
                       parameter.size == sizeof(ptx::TensorMap) ? "a tensor map, or " : "", parameter.size);
  }
  const unsigned bits = 8 * parameter.size;
  if (ptx::is_float(parameter.type)) {
    return fmt::format("{{f{}: 0.5}}", bits);
  }
  return fmt::format("{}{{i{}: 1}}", parameter.size == sizeof(Address) ? "a buffer or " : "", bits);
}

class Packer {
 public:
  Packer(const Parameter& parameter, std::span<const Buffer> buffers, const GpuRank& rank)
      : parameter_(parameter), buffers_(buffers), rank_(rank) {}

  Packed pack(const GpuArgument& argument) const { return std::visit(*this, argument.value); }

  Packed operator()(const NumberArgument& number) const {
    const std::uint64_t bits =
        std::array<std::uint64_t, 3>{number.bits, rank_.rank, rank_.ranks}.at(static_cast<std::size_t>(number.source));
    return {first_bytes(&bits, number.size()), number.size(), fmt::format("a number of type {}", number.type_name()),
            number.is_float()};
  }

  Packed operator()(const BufferArgument& argument) const {
    const Buffer& buffer = buffer_named(buffers_, argument.buffer);
    if (argument.offset > buffer.size().count()) {
      throw InputError(
          fmt::format("the offset is {} bytes, but {} has {}", argument.offset, buffer.name, buffer.size().count()));
    }
    if (argument.peer.kind == Peer::Kind::kEach) {
      return addresses_on_all(buffer, argument);
    }
    const Address address = rank_.address_on(argument.peer, buffer.address + argument.offset);
    return {first_bytes(&address, sizeof address), sizeof address, "the address of " + buffer.name};
  }

  Packed operator()(const TensorMapArgument& argument) const {
    const std::string wording = "the tensor map of " + argument.buffer;
    ptx::TensorMap map =
        in_context(wording, [&] { return encode_tensor_map(argument, buffer_named(buffers_, argument.buffer)); });
    map.base = rank_.address_on(argument.peer, map.base);
    // CUDA 12 aligns the type to 64 bytes, and CUDA 13 to 128.
    return {first_bytes(&map, sizeof map),
            std::clamp<std::uint64_t>(parameter_.alignment, ptx::TensorMap::kAlignment, sizeof map), wording};
  }

  Packed operator()(const StructArgument& argument) const {
    Packed whole{{}, 1, "a struct"};
    for (const GpuArgument& member : argument.members) {
      const Packed part = pack(member);
      whole.bytes.resize(round_up(whole.bytes.size(), part.alignment));
      whole.bytes.insert(whole.bytes.end(), part.bytes.begin(), part.bytes.end());
      whole.alignment = std::max(whole.alignment, part.alignment);
    }
    whole.bytes.resize(round_up(whole.bytes.size(), whole.alignment));
    return whole;
  }

 private:
  /// The peer's number, unless it is 0, is the length of the array. Null pointers make up the rest.
  Packed addresses_on_all(const Buffer& buffer, const BufferArgument& argument) const {
    std::vector<Address> addresses(argument.peer.number != 0 ? static_cast<std::size_t>(argument.peer.number)
                                                             : rank_.ranks);
    if (addresses.size() < rank_.ranks) {
      throw InputError(
          fmt::format("it has room for {} addresses, but there are {} GPUs", addresses.size(), rank_.ranks));
    }
    for (unsigned owner = 0; owner < rank_.ranks; ++owner) {
      addresses[owner] = rank_.address_on({Peer::Kind::kRank, owner}, buffer.address + argument.offset);
    }
    return {first_bytes(addresses.data(), addresses.size() * sizeof(Address)), sizeof(Address),
            fmt::format("an array of {} addresses of {}", addresses.size(), buffer.name)};
  }

  const Parameter& parameter_;
  std::span<const Buffer> buffers_;
  const GpuRank& rank_;
};

std::vector<std::byte> bytes_for(const ptx::Kernel& kernel, const Parameter& parameter, const GpuArgument& argument,
                                 std::span<const Buffer> buffers, const GpuRank& rank) {
  Packed packed = Packer(parameter, buffers, rank).pack(argument);
  if (std::holds_alternative<StructArgument>(argument.value) && parameter.is_array) {
    packed.bytes.resize(std::max<std::size_t>(
        packed.bytes.size(),
        std::min<std::size_t>(round_up(packed.bytes.size(), parameter.alignment), parameter.size)));
  }
  const std::string declared =
      fmt::format("{} is {} ({}:{})", parameter.name, declaration_of(parameter), kernel.file, parameter.line);
  const bool typed = !parameter.is_array && parameter.type > ptx::Type::kB128;
  if (packed.bytes.size() != parameter.size || (typed && packed.is_float != ptx::is_float(parameter.type))) {
    throw InputError(fmt::format("it is {}, of {} bytes, but {}; give {}", packed.wording, packed.bytes.size(),
                                 declared, example_for(parameter)));
  }
  if (packed.alignment >= ptx::TensorMap::kAlignment && parameter.alignment < packed.alignment) {
    throw InputError(fmt::format("a tensor map must be aligned to {} bytes, but {}, with .align {}", packed.alignment,
                                 declared, parameter.alignment));
  }
  return std::move(packed.bytes);
}

}  // namespace

const Buffer& buffer_named(std::span<const Buffer> buffers, std::string_view name) {
  const auto found = std::ranges::find(buffers, name, &Buffer::name);
  if (found == buffers.end()) {
    throw InputError(fmt::format("the job has no buffer \"{}\"", name));
  }
  return *found;
}

std::vector<std::byte> pack_parameters(const ptx::Kernel& kernel, std::span<const GpuArgument> arguments,
                                       std::span<const Buffer> buffers, std::string_view origin, const GpuRank& rank) {
  if (arguments.size() != kernel.parameters.size()) {
    std::vector<std::string> wanted(kernel.parameters.size());
    std::ranges::transform(kernel.parameters, wanted.begin(), declaration_of);
    throw InputError(fmt::format(
        "{}: there are {} args, but {} ({}:{}) takes {}", origin, arguments.size(), kernel.name, kernel.file,
        kernel.line, wanted.empty() ? "none" : fmt::format("{}: {}", wanted.size(), list_of(wanted, ", "))));
  }
  std::vector<std::byte> bytes(kernel.parameter_size.count());
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Parameter& parameter = kernel.parameters[i];
    const std::string_view place = arguments[i].origin.empty() ? origin : arguments[i].origin;
    std::ranges::copy(in_context(fmt::format("{}: argument {}", place, i + 1),
                                 [&] { return bytes_for(kernel, parameter, arguments[i], buffers, rank); }),
                      bytes.begin() + parameter.offset);
  }
  return bytes;
}

}  // namespace systole
