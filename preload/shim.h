/*
 * The shim is a guest in someone else's process. Its rules:
 * - A hook takes no lock, allocates nothing, makes no system call once its thread has a ring, and keeps
 * errno.
 * - It never exits, prints, or handles a signal. Where it cannot work it stays out, and says why in the
 * arena.
 * - It exports nothing, and uses only what the libc.so.6 of glibc 2.28 has: no dlsym, pthread_* or stat.
 */
#pragma once

#include "preload/arena.h"

/* Declares a function of Node's; its address is NULL in a program that lacks it. */
#define FROM_HOST(symbol) __asm__(symbol) __attribute__((weak, visibility("default")))

struct shim {
    struct arena *arena; /* NULL while the shim is off, as in a forked child */
    uint32_t arena_blocks;
    bool uses_tsc, js_detail, captures_output, has_collector;
    bool is_on_disk; /* so the rings must get nothing that a trace may not hold */
    uint32_t threshold_ms;
    struct clock_pair start;
    struct landmarks landmarks;
};

extern struct shim shim __attribute__((visibility("hidden")));

/* Reads up to size - 1 bytes of a file and ends them with a NUL. */
bool read_small_file(const char *path, char *text, size_t size);

/* Maps a new arena into `shim`. Returns its descriptor, or -1 with errno set. */
int arena_create(void);

/* Hands the arena, or the reason why there is none, to the collector that ENV_SESSION names. */
void announce(const char *session, int arena_fd, int arena_errno);
