#include "cli/verify/sandbox.h"

#include "cli/base/clock.h"
#include "cli/base/error.h"
#include "cli/record/session.h"
#include "cli/record/trace_output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STATUS_CANNOT_RUN = 127,
    STATUS_SIGNALLED = 128,
    TRACE_SIZE_LIMIT = 32 << 20,
};

static volatile sig_atomic_t caught_signal;

static void note_signal(int number)
{
    caught_signal = number;
}

void sandbox_catch_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        struct sigaction before;
        sigaction(numbers[i], NULL, &before);
        if (before.sa_handler != SIG_IGN)
            sigaction(numbers[i], &(struct sigaction){.sa_handler = note_signal}, NULL);
    }
    signal(SIGCHLD, SIG_DFL); /* if it came to us ignored, no child could be waited for */
}

void sandbox_raise_caught_signal(void)
{
    if (caught_signal) {
        signal(caught_signal, SIG_DFL);
        raise(caught_signal);
    }
}

static int shell_status(int wait_status)
{
    return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : STATUS_SIGNALLED + WTERMSIG(wait_status);
}

static void redirect_output(void *output)
{
    dup2(GPOINTER_TO_INT(output), STDOUT_FILENO);
    dup2(GPOINTER_TO_INT(output), STDERR_FILENO);
}

/* The recorder's own notices go nowhere: the trace holds them too. */
static int record_command(const struct job *job, int output)
{
    environ = job->environment;
    g_autoptr(Session) session =
        session_new(&(struct session_options){.command = job->argv,
                                              .backend = BACKEND_PRELOAD,
                                              .js_detail = true,
                                              .capture_output = true,
                                              .threshold_ms = DEFAULT_THRESHOLD_MS,
                                              .skips_stacks = true,
                                              .prepare_child = redirect_output,
                                              .child_context = GINT_TO_POINTER(output)});
    bool recorded =
        trace_output_new(session->recorder, job->trace_path, TRACE_SIZE_LIMIT, DEFAULT_THRESHOLD_MS, NULL) &&
        session_run(session, NULL);
    return recorded ? shell_status(session->launch.status) : STATUS_CANNOT_RUN;
}

static G_NORETURN void become_command(const struct job *job, int output)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    /* A session of its own keeps it from the terminal, and its process.kill(0) from us. */
    setsid();
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    int nowhere = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(nowhere, fd);
    if (chdir(job->folder) == 0) {
        if (job->trace_path)
            _exit(record_command(job, output));
        redirect_output(GINT_TO_POINTER(output));
        execve(job->argv[0], job->argv, job->environment);
    }
    dprintf(output, "cannot run %s: %s\n", job->argv[0], g_strerror(errno));
    _exit(STATUS_CANNOT_RUN);
}

static void kill_children(void)
{
    g_autoptr(GDir) processes = g_dir_open("/proc", 0, NULL);
    for (const char *name; processes && (name = g_dir_read_name(processes));) {
        pid_t pid = (pid_t)strtol(name, NULL, 10);
        /* Only a child of ours can be waited for, and its id is not reused until it has been. */
        if (pid > 0 && waitid(P_PID, pid, &(siginfo_t){}, WEXITED | WNOHANG | WNOWAIT) == 0)
            kill(pid, SIGKILL);
    }
}

/* Orphans become our children, even those that left the group, so this reaches every descendant. */
static void end_descendants(void)
{
    for (pid_t reaped; (reaped = waitpid(-1, NULL, WNOHANG)) >= 0;) {
        if (reaped == 0) {
            kill_children();
            waitpid(-1, NULL, 0);
        }
    }
}

/* A process of its own, so that the example is ended even if uvtrace is killed outright. */
static G_NORETURN void supervise(const struct job *job, int output, pid_t parent)
{
    setsid();
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    pid_t command = getppid() == parent ? fork() : -1;
    if (command < 0)
        _exit(STATUS_CANNOT_RUN);
    if (command == 0)
        become_command(job, output);

    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGCHLD);
    sigaddset(&wanted, SIGTERM);
    siginfo_t ended = {};
    while (!ended.si_pid && sigwaitinfo(&wanted, NULL) != SIGTERM)
        waitid(P_PID, command, &ended, WEXITED | WNOHANG | WNOWAIT);
    kill(-command, SIGKILL);
    kill(command, SIGKILL);
    int status = 0;
    waitpid(command, &status, 0);
    end_descendants();
    _exit(shell_status(status));
}

/* The supervisor holds the pipe open, so its end is the end of every process. */
static enum ending collect_output(int pipe, int64_t time_limit_ns, GString *output)
{
    int64_t deadline = (int64_t)monotonic_ns() + time_limit_ns;
    while (output->len <= SANDBOX_OUTPUT_LIMIT) {
        int64_t left_ms = (deadline - (int64_t)monotonic_ns()) / NS_PER_MS;
        int ready = poll(&(struct pollfd){.fd = pipe, .events = POLLIN}, 1, (int)CLAMP(left_ms, 0, 1000));
        if ((ready == 0 && left_ms <= 0) || caught_signal)
            return ENDED_AT_TIME_LIMIT;
        if (ready <= 0)
            continue;
        char piece[65536];
        ssize_t size = read(pipe, piece, sizeof piece);
        if (size == 0)
            return ENDED_BY_ITSELF;
        g_string_append_len(output, piece, MAX(size, 0));
    }
    const char *last_line_end = memrchr(output->str, '\n', SANDBOX_OUTPUT_LIMIT);
    g_string_truncate(output, last_line_end ? last_line_end - output->str : SANDBOX_OUTPUT_LIMIT);
    return ENDED_AT_OUTPUT_LIMIT;
}

bool sandbox_run(const struct job *job, struct run *run, GError **error)
{
    *run = (struct run){.output = g_string_new(NULL)};
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return fail_errno(error, "cannot make a pipe");
    /* A full pipe would make Node queue its writes, and so change the run. */
    fcntl(ends[0], F_SETPIPE_SZ, SANDBOX_OUTPUT_LIMIT);

    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    pid_t parent = getpid(), supervisor = fork();
    if (supervisor == 0)
        supervise(job, ends[1], parent);
    bool started = supervisor > 0 || fail_errno(error, "cannot start a process");
    sigprocmask(SIG_SETMASK, &before, NULL);
    close(ends[1]);
    if (started) {
        run->ending = collect_output(ends[0], job->time_limit_ns, run->output);
        kill(supervisor, SIGTERM);
        int status = 0;
        while (waitpid(supervisor, &status, 0) < 0 && errno == EINTR)
            continue;
        run->status = shell_status(status);
    }
    close(ends[0]);
    return started && (!caught_signal || fail_with(error, "interrupted"));
}

void run_clear(struct run *run)
{
    if (run->output)
        g_string_free(run->output, TRUE);
    run->output = NULL;
}
