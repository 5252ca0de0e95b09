#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)

/* 0 for the clock of a process that has ended. */
static inline uint64_t clock_ns(clockid_t clock)
{
    struct timespec now = {};
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + now.tv_nsec;
}

/* The clock of every event. */
static inline uint64_t monotonic_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}
