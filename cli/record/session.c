#include "cli/record/session.h"

#include <sys/wait.h>

#include "cli/record/backends.h"
#include "cli/record/cadence.h"
#include "cli/record/observers.h"
#include "cli/record/sampler.h"

struct session *session_new(const struct session_options *options)
{
    struct session *session = g_new0(struct session, 1);
    session->options = *options;
    session->recorder = recorder_new();
    if (!options->skips_stacks)
        sampler_add(session->recorder, options->threshold_ms, options->source_maps, options->stays_on);
    cadence_add(session->recorder, options->threshold_ms, options->stays_on);
    cpu_observer_add(session->recorder, options->threshold_ms);
    waiter_observer_add(session->recorder, options->threshold_ms);
    session->launch.status = W_EXITCODE(EXIT_FAILURE, 0);
    return session;
}

void session_free(struct session *session)
{
    if (session)
        recorder_free(session->recorder);
    g_free(session);
}

static void on_signal(void *context, int)
{
    struct session *session = context;
    for (struct signalfd_siginfo signal; signals_read(&session->signals, &signal);) {
        session->was_interrupted |= signal_asks_to_stop(signal.ssi_signo);
        if (session->options.command)
            launch_handle_signal(&session->launch, &signal);
    }
    /* A launched command decides for itself what a signal means, and is recorded to its end. */
    if (session->options.command ? session->launch.has_ended : session->was_interrupted)
        recorder_stop(session->recorder, session->was_interrupted              ? ENDING_INTERRUPTED
                                         : WIFSIGNALED(session->launch.status) ? ENDING_TARGET_KILLED
                                                                               : ENDING_COMPLETE);
}

bool session_run(struct session *session, GError **error)
{
    if (!signals_take(&session->signals, error))
        return false;
    bool has_started =
        session->options.command ? backends_launch(session, error) : backends_attach(session, error);
    if (has_started) {
        recorder_watch(session->recorder, session->signals.fd, on_signal, session);
        session->ending = recorder_run(session->recorder, session->options.duration_ns);
    }
    /* Probes and arenas go now, even if the command runs on. */
    g_clear_pointer(&session->recorder, recorder_free);
    if (has_started && session->options.command)
        launch_wait(&session->launch, &session->signals);
    for (struct signalfd_siginfo stale; signals_read(&session->signals, &stale);) {
    }
    signals_restore(&session->signals);
    return has_started;
}

int session_exit_status(const struct session *session, bool has_succeeded)
{
    if (session->options.command)
        return launch_exit_status(&session->launch);
    return has_succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
