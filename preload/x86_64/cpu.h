/* What the shim and the collector need to know about x86-64 at run time. */
#pragma once

#include <stdint.h>
#include <string.h>

#define CPU_CLOCK_SOURCE "tsc\n" /* the kernel's name for the counter below */

#define CPU_CACHE_LINE 64

static inline uint64_t cpu_ticks(void)
{
    return __builtin_ia32_rdtsc();
}

/* How far from an image its stubs may lie. */
#define CPU_LINK_REACH (UINT64_C(1) << 30)

/* Points the link field at `field`, which will run at address `place`, to `target`. */
static inline bool cpu_link(uint8_t *field, uint64_t place, uint64_t target)
{
    int64_t distance = (int64_t)(target - (place + 4));
    int32_t relative = (int32_t)distance;
    memcpy(field, &relative, sizeof relative);
    return relative == distance;
}
