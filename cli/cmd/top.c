#include <errno.h>
#include <sys/wait.h>

#include "cli/base/clock.h"
#include "cli/cmd/monitor_options.h"
#include "cli/view/top/line.h"
#include "cli/view/top/screen.h"

enum {
    STALLS_RECALLED = 5
};

static constexpr uint64_t SHORTEST_INTERVAL_NS = 50 * NS_PER_MS;
static constexpr uint64_t LOOK_EVERY_NS = 100 * NS_PER_MS;
static constexpr uint64_t FIRST_SCREEN_NS = 300 * NS_PER_MS;

struct top {
    struct recorder_part part;
    struct session *session;
    struct board *board;
    struct console console;
    bool has_screen;
    uint64_t interval_ns, duration_ns;
    uint64_t start_ns, next_interval_ns, next_look_ns;
    uint64_t stalls_shown;
    int signal_sent; /* the last one that asked the command to end; else 0 */
    int write_error;
};

/* A launched command ends with the view, and gets the time that it needs unless the user insists. */
static void quit(struct top *top, int signal)
{
    const struct launch *launch = &top->session->launch;
    top->duration_ns = 0;
    if (!top->session->options.command) {
        recorder_stop(top->session->recorder, ENDING_INTERRUPTED);
    } else if (!launch->has_ended) {
        top->signal_sent = top->signal_sent ? SIGKILL : signal;
        kill(top->has_screen ? -launch->pid : launch->pid, top->signal_sent);
    }
}

static const char *footer_for(const struct top *top)
{
    return top->signal_sent                ? "Waiting for the command to end; q again kills it."
           : top->session->options.command ? "q ends the command.  DELAY: the longest.  POOL: running+queued."
                                           : "q quits.  DELAY: the longest.  POOL: running+queued.";
}

static void update_screen(struct top *top, uint64_t now_ns, bool is_stale)
{
    top->next_look_ns = now_ns + LOOK_EVERY_NS;
    enum screen_request request = screen_read_keys();
    if (request == SCREEN_QUIT || request == SCREEN_INTERRUPT)
        quit(top, request == SCREEN_QUIT ? SIGTERM : SIGINT);
    is_stale |= board_look(top->board, now_ns);
    if (is_stale || request != SCREEN_NOTHING || top->console.has_news ||
        top->stalls_shown != top->board->stall_count)
        screen_draw(top->board, &top->console, footer_for(top));
    top->console.has_news = false;
    top->stalls_shown = top->board->stall_count;
}

static void print_line(struct top *top, uint64_t now_ns)
{
    if (top->write_error)
        return;
    board_look(top->board, now_ns);
    line_write(top->board, top->board->stall_count - top->stalls_shown, stdout);
    top->stalls_shown = top->board->stall_count;
    if (ferror(stdout)) {
        top->write_error = errno;
        clearerr(stdout);
        quit(top, SIGTERM);
    }
}

static void on_cycle(struct recorder_part *part, uint64_t horizon_ns)
{
    struct top *top = (struct top *)part;
    board_advance(top->board, horizon_ns);
    bool is_first = !top->start_ns;
    if (is_first) {
        top->start_ns = horizon_ns;
        top->next_interval_ns =
            horizon_ns + MIN(top->interval_ns, top->has_screen ? FIRST_SCREEN_NS : UINT64_MAX);
    }
    bool is_due = horizon_ns >= top->next_interval_ns;
    if (is_due) {
        top->next_interval_ns +=
            ((horizon_ns - top->next_interval_ns) / top->interval_ns + 1) * top->interval_ns;
        board_measure(top->board, horizon_ns);
    }
    if (top->has_screen && (is_due || horizon_ns >= top->next_look_ns))
        update_screen(top, horizon_ns, is_due || is_first);
    else if (is_due)
        print_line(top, horizon_ns);
    if (top->duration_ns && horizon_ns - top->start_ns >= top->duration_ns)
        quit(top, SIGTERM);
}

static void on_stopped(struct recorder_part *part, enum trace_ending, uint64_t end_ns)
{
    struct top *top = (struct top *)part;
    model_finish(recorder_model(top->session->recorder), end_ns);
    /* A last, short interval gets a line only if it is the only one, or has a stall to tell of. */
    bool is_first_interval = top->next_interval_ns == top->start_ns + top->interval_ns;
    if (!top->has_screen && (is_first_interval || top->stalls_shown != top->board->stall_count)) {
        board_measure(top->board, end_ns);
        print_line(top, end_ns);
    }
}

/* The screen leaves nothing behind, so the last stalls are told again. */
static void recall_stalls(struct board *board)
{
    for (guint i = MIN(board->stalls.length, STALLS_RECALLED); i-- > 0;) {
        const struct finding *finding = g_queue_peek_nth(&board->stalls, i);
        g_autofree char *text = board_stall_text(finding);
        printf("%s pid %u: %s\n", board_stall_time(finding).text, finding->pid, text);
    }
    fflush(stdout);
}

static void on_free(struct recorder_part *part)
{
    struct top *top = (struct top *)part;
    /* The session passed the signal to the command alone, and its children have no terminal to get it from.
     */
    if (top->has_screen && top->session->options.command && top->session->was_interrupted)
        kill(-top->session->launch.pid, SIGHUP);
    if (top->has_screen) {
        screen_close();
        console_close(&top->console);
        recall_stalls(top->board);
    }
    board_free(top->board);
}

static int exit_status(const struct top *top, const GError *error)
{
    const struct session *session = top->session;
    if (error)
        command_failure(error);
    if (top->write_error && top->write_error != EPIPE) {
        notice("cannot write the output: %s", g_strerror(top->write_error));
        return EXIT_FAILURE;
    }
    if (!error && session->options.pids && session->ending != ENDING_INTERRUPTED)
        notice("the process has ended");
    int status = session->launch.status;
    if (WIFSIGNALED(status) && WTERMSIG(status) == top->signal_sent && top->signal_sent != SIGINT)
        return EXIT_SUCCESS;
    return session_exit_status(session, !error);
}

static int run(const struct command *command, int argc, char **argv)
{
    g_autofree char *interval = NULL;
    const GOptionEntry own[] = {
        TEXT_OPTION("interval", 'i', &interval, "What the figures are measured over (default 1)", "SECONDS"),
        {0}};
    struct session_options options = monitor_options_parse(command, own, argc, argv);
    struct top top = {.part = {.cycle = on_cycle, .stopped = on_stopped, .free = on_free},
                      .interval_ns = value_duration(command, "--interval", interval, NS_PER_S, NS_PER_S),
                      .duration_ns = options.duration_ns};
    if (top.interval_ns < SHORTEST_INTERVAL_NS)
        return command_usage_error(command, "--interval must be at least 50ms");

    /* The session would stop reading, and wait for a command whose output nobody takes any more. */
    options.duration_ns = 0;
    top.has_screen = screen_open();
    options.prepare_child = top.has_screen ? console_adopt_command : NULL;
    options.child_context = &top.console;
    g_autoptr(Session) session = top.session = session_new(&options);
    g_autoptr(GError) error = NULL;
    if (top.has_screen && !console_open(&top.console, session->recorder, &error)) {
        screen_close();
        return command_failure(error);
    }
    top.board = board_new(recorder_model(session->recorder), options.threshold_ms);
    recorder_add(session->recorder, &top.part);
    session_run(session, &error);
    g_clear_pointer(&session->recorder, recorder_free);
    return exit_status(&top, error);
}

DEFINE_COMMAND(top, .rank = 60, .summary = "Show event loops and their stalls live",
               .arguments = "(-p PID... | --all | -- CMD...)",
               .details =
                   "q or Ctrl-C quits. A command ends with the view; its output is shown in a pane, and\n"
                   "printed afterwards. Off a terminal, it prints one line an interval.\n\n"
                   "Examples:\n"
                   "  uvtrace top -- node server.js\n"
                   "  uvtrace top -p 4121\n"
                   "  uvtrace top --all -i 10 >>loops.log\n",
               .run = run);
