// Asks the processor which builds of the kernels it can run.
#include "kernels/api.h"

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace bagmix {

extern const Kernels baseline_kernels, avx2_kernels, avx512_kernels, avx512vnni_kernels, neondot_kernels;

const Kernels* const* usable_kernels() {
    static const Kernels* usable[5] = {&baseline_kernels};
#if defined(__x86_64__)
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return usable;
    usable[1] = &avx2_kernels;
    if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw") ||
        !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512vl"))
        return usable;
    usable[2] = &avx512_kernels;
    if (__builtin_cpu_supports("avx512vnni")) usable[3] = &avx512vnni_kernels;
#elif defined(__aarch64__) && defined(__linux__)
    if (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) usable[1] = &neondot_kernels;
#elif defined(__aarch64__) && defined(__APPLE__)
    usable[1] = &neondot_kernels;
#endif
    return usable;
}

}  // namespace bagmix
