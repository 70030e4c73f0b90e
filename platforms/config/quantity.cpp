#include <systole/common/units.hpp>
