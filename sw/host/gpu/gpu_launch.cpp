#include <systole/host/gpu/gpu_launch.hpp>

namespace systole {

std::string_view NumberArgument::type_name() const {
  const auto* element = std::get_if<DataType>(&type);
  return element != nullptr ? name_of(*element)
                            : kScalarTypeNames[static_cast<std::size_t>(std::get<ScalarType>(type))];
}

std::uint64_t NumberArgument::size() const {
  if (const auto* element = std::get_if<DataType>(&type)) {
    return hal::size_of(*element);
  }
  return is_float() ? 8 : 2;
}

bool NumberArgument::is_float() const {
  const auto* element = std::get_if<DataType>(&type);
  return element != nullptr ? hal::is_float(*element) : std::get<ScalarType>(type) == ScalarType::kF64;
}

}  // namespace systole
