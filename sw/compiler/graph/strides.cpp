#include <systole/compiler/graph/strides.hpp>

namespace systole::compiler {

Strides Strides::dense(const Shape& shape) {
  Strides strides{0, std::vector<std::int64_t>(shape.size())};
  std::uint64_t step = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides.steps[axis] = static_cast<std::int64_t>(step);
    step *= shape[axis];
  }
  return strides;
}

bool Strides::is_dense(const Shape& shape) const {
  const Strides row_major = dense(shape);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && steps[axis] != row_major.steps[axis]) {
      return false;
    }
  }
  return offset == 0;
}

}  // namespace systole::compiler
