/*
 * Runs a command under a time and an output limit, and then ends every process that it started.
 * This contains accidents. It is no defence against code that means harm.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

#define SANDBOX_OUTPUT_LIMIT (1 << 20)

struct job {
    char **argv, **environment;
    const char *folder;
    const char *trace_path; /* NULL for an untraced run */
    int64_t time_limit_ns;
};

enum ending {
    ENDED_BY_ITSELF,
    ENDED_AT_TIME_LIMIT,
    ENDED_AT_OUTPUT_LIMIT,
};

struct run {
    GString *output; /* stdout and stderr, mixed as on a terminal */
    enum ending ending;
    int status; /* as a shell gives it */
};

/* Fails if no process could be started, or if a signal told uvtrace to stop. Clear the run either way. */
bool sandbox_run(const struct job *job, struct run *run, GError **error);
void run_clear(struct run *run);

/* From now on SIGINT, SIGTERM, SIGHUP and SIGPIPE make runs fail, which gives the caller time to clean up. */
void sandbox_catch_signals(void);

/* Dies of the signal that was caught, if one was. */
void sandbox_raise_caught_signal(void);
