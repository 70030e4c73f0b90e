#pragma once

// Include this before any Highway header. The kernels keep vectors in arrays, which scalable vectors do not allow, so
// SVE machines run the NEON code. SSSE3 would add nothing to the portable target.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
