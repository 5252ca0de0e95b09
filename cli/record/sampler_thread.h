/* Samples one thread, by the gentlest means that works at the moment. */
#pragma once

#include "cli/record/sampler_perf.h"
#include "cli/record/sampler_ptrace.h"

/* What all sampled threads share. */
struct sampler_tools {
    struct stack_reader *reader;
    struct ptrace_sampler *ptrace;
    void (*deliver)(void *context, struct stack_sample *sample);
    void *context;
    uint64_t naming_ns; /* of the latest sample */
    uint8_t stack[SAMPLED_STACK_SIZE];
};

struct thread_sampler {
    struct js_thread thread;
    enum sample_reason reason;
    uint64_t interval_ns; /* 0 while paused */
    uint64_t due_ns;      /* of the next look; while paused, when to give it up */
    bool is_gone;

    struct thread_files files;
    struct perf_sampler *perf;            /* NULL if denied */
    uint64_t weight_ns;                   /* the latest interval, which outlasts a pause */
    uint64_t last_sample_ns, expected_ns; /* by perf */
    uint64_t cpu_ns, cpu_changed_ns;
    uint64_t next_stop_ns;
};

struct thread_sampler *thread_sampler_new(const struct js_thread *thread);
void thread_sampler_free(struct thread_sampler *sampler);

/* An interval of 0 pauses. */
void thread_sampler_set(struct thread_sampler *sampler, enum sample_reason reason, uint64_t interval_ns);

/* Takes the samples that perf has made, and looks at the thread if that is due. */
void thread_sampler_run(struct thread_sampler *sampler, struct sampler_tools *tools);

/* Names the frames of a capture, or says in the sample why not. False if the process has ended. */
bool sampler_name_frames(struct sampler_tools *tools, const struct js_thread *thread,
                         const struct thread_capture *capture, struct stack_sample *sample);
