#include <systole/mxu/array.hpp>
