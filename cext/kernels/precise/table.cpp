// One build of the float64 kernels. Meson compiles this file once for each instruction set.
#include "kernels/precise/api.h"
#include "kernels/precise/constrain.hpp"
#include "kernels/precise/expect.hpp"
#include "kernels/precise/search.hpp"

namespace bagmix {

extern const PreciseKernels PRECISE_TABLE;
const PreciseKernels PRECISE_TABLE = {expect_scratch, expect, constrain_scratch, constrain, search_scratch, search_fit};

}  // namespace bagmix
