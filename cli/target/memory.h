/* Another process's memory. It changes while it is read, and may be hostile. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct memory {
    /* All of the bytes, or false. */
    bool (*read)(struct memory *memory, uint64_t address, void *out, size_t size);
};

/* 0 if it cannot be read. */
static inline uint64_t memory_word(struct memory *memory, uint64_t address)
{
    uint64_t word;
    return memory->read(memory, address, &word, sizeof word) ? word : 0;
}

/* Reads as far as the mapping goes, with no cache. Returns the count, or -1 with errno set. */
ssize_t memory_copy(pid_t pid, uint64_t address, void *out, size_t size);

/* Remembers what it has read, since nearby reads follow each other. Free it with g_free. */
struct memory *process_memory_new(void);

/* Forgets what was read, and turns to this process. */
void process_memory_reset(struct memory *memory, pid_t pid);

/* A thread's stack as it was copied at one instant. */
struct stack_copy {
    struct memory memory;
    uint64_t address;
    const uint8_t *bytes;
    size_t size;
    struct memory *beyond; /* serves the outer frames that the copy lacks; may be NULL */
};

struct stack_copy stack_copy_of(uint64_t address, const void *bytes, size_t size, struct memory *beyond);
