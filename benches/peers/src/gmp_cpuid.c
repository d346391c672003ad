/* GMP 6.3 picks its assembly from a list of CPU models, and gives a newer one slower, generic
   code. That would flatter us, in E and against cggmp24. So the linker sends GMP's questions here,
   where any CPU with MULX and ADX passes for the newest that GMP knows. */

#include <cpuid.h>

enum { ZEN_3 = 0xa00f10, SKYLAKE = 0x50654 };

long __real___gmpn_cpuid(char answer[12], int leaf);

long __wrap___gmpn_cpuid(char answer[12], int leaf) {
    long eax = __real___gmpn_cpuid(answer, leaf);
    unsigned other, features, wanted = bit_BMI2 | bit_ADX;
    if (leaf != 1 || !__get_cpuid_count(7, 0, &other, &features, &other, &other) ||
        (features & wanted) != wanted)
        return eax;
    return __builtin_cpu_is("amd") ? ZEN_3 : __builtin_cpu_is("intel") ? SKYLAKE : eax;
}
