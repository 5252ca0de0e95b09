#pragma once

/* For code on a hook's path, where a call costs as much as the work, and for eBPF programs. */
#define INLINED static inline __attribute__((always_inline))
