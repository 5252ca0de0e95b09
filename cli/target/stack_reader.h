/* Turns the registers and stack of a thread of any Node process into named frames. For one thread's use. */
#pragma once

#include <sys/types.h>

#include "cli/base/error.h"
#include "cli/model/stack.h"
#include "cli/target/registers.h"

struct stack_reader;

/* `note` is told, once each, of source maps that cannot be used. */
struct stack_reader *stack_reader_new(void (*note)(void *context, pid_t pid, const char *text),
                                      void *context);
void stack_reader_free(struct stack_reader *reader);

/* Drops what is known about a process that has ended or run exec. */
void stack_reader_forget(struct stack_reader *reader, pid_t pid);

struct js_thread {
    pid_t pid, tid;
    uint64_t loop_address; /* 0 if unknown; a worker keeps its loop on its stack */
};

struct thread_capture {
    struct registers
        registers;        /* a pc of 0 if there are none: then only a call from JS to native code is found */
    const uint8_t *stack; /* from the stack pointer up */
    size_t stack_size;
    bool is_old; /* the thread has moved on, so its present state says nothing */
};

/* Whether what a thread does now still says something about a sample from that time. */
bool sample_time_is_fresh(uint64_t time_ns);

/* Fills in the frames and what V8 and Node say of themselves. Fails if the process cannot be read at all. */
bool stack_reader_read(struct stack_reader *reader, const struct js_thread *thread,
                       const struct thread_capture *capture, struct stack_sample *sample, GError **error);

/* A word and a byte that are both 0 exactly while the thread runs JS, which makes no system calls. */
struct js_guard {
    uint64_t word, byte;
};

bool stack_reader_guard(struct stack_reader *reader, const struct js_thread *thread, struct js_guard *guard);
