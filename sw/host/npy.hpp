#pragma once

#include <filesystem>
#include <iosfwd>
#include <memory>
#include <systole/host/tensor.hpp>

namespace systole {

/// A NumPy file or pipe. Opening is quick and checks the header and a file's length, so that bad input is refused
/// before any long work. Errors are InputErrors that name the file.
class NpyReader {
 public:
  explicit NpyReader(const std::filesystem::path& path);
  NpyReader(NpyReader&&) noexcept;
  NpyReader& operator=(NpyReader&&) noexcept;
  ~NpyReader();

  const Shape& shape() const;

  /// The type that the file counts as: f32 for f64, i32 for i16, u32 for u16, and otherwise its own.
  DataType type() const;
  bool changes_width() const;

  /// Floats are rounded once, to nearest even. A finite value that overflows `wanted`, or any value that an integer
  /// type cannot hold exactly, is refused. A pipe can be read only once.
  Tensor read(DataType wanted);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Writes what numpy.save would. bf16 and fp8 are widened to f32.
void write_npy(std::ostream& out, const Tensor& tensor);

}  // namespace systole
