/* Picks this CPU's folder. On any other CPU the shim loads, gets an empty plan, and does nothing. */
#pragma once

#if defined(__x86_64__)
#include "preload/x86_64/cpu.h"
#else
#include <stdint.h>
#define CPU_CLOCK_SOURCE "none\n"
#define CPU_LINK_REACH 0
#define cpu_ticks() UINT64_C(0)
#define cpu_link(field, place, target) ((void)(field), (void)(place), (void)(target), false)
#endif
