#include "cli/view/top/board.h"

#include "cli/base/clock.h"
#include "cli/target/service.h"

enum {
    MOST_STALLS = 50
};

static void free_loop(void *data)
{
    struct board_loop *loop = data;
    g_clear_pointer(&loop->ongoing, finding_free);
    g_free(loop->name);
    g_free(loop);
}

static struct board_loop *loop_for(struct board *board, const struct loop_stats *stats)
{
    struct board_loop *loop = g_hash_table_lookup(board->by_stats, stats);
    if (loop)
        return loop;
    loop = g_new0(struct board_loop, 1);
    loop->stats = stats;
    loop->pid = stats->pid;
    loop->tid = stats->tid;
    g_autofree char *service = process_service(stats->pid);
    loop->name = text_safe(service);
    g_hash_table_insert(board->by_stats, (void *)stats, loop);
    g_ptr_array_add(board->loops, loop);
    return loop;
}

static void on_found(void *context, struct finding *finding)
{
    struct board *board = context;
    board->stall_count++;
    g_queue_push_head(&board->stalls, finding);
    if (board->stalls.length > MOST_STALLS)
        finding_free(g_queue_pop_tail(&board->stalls));
}

static void on_loop_ended(void *context, const struct loop_stats *stats, GBytes *)
{
    struct board *board = context;
    struct board_loop *loop = loop_for(board, stats);
    loop->final = stats->totals;
    loop->stats = NULL;
    g_hash_table_remove(board->by_stats, stats);
}

struct board *board_new(struct model *model, uint32_t threshold_ms)
{
    struct board *board = g_new(struct board, 1);
    *board = (struct board){.loops = g_ptr_array_new_with_free_func(free_loop),
                            .model = model,
                            .by_stats = g_hash_table_new(NULL, NULL),
                            .threshold_ns = threshold_ms * NS_PER_MS};
    board->diagnosis = diagnosis_new(model, &(struct diagnosis_options){.threshold_ms = threshold_ms,
                                                                        .context = board,
                                                                        .found = on_found,
                                                                        .loop_ended = on_loop_ended});
    return board;
}

void board_free(struct board *board)
{
    diagnosis_free(board->diagnosis);
    g_queue_clear_full(&board->stalls, (GDestroyNotify)finding_free);
    g_hash_table_unref(board->by_stats);
    g_ptr_array_unref(board->loops);
    g_free(board);
}

void board_advance(struct board *board, uint64_t now_ns)
{
    diagnosis_advance(board->diagnosis, now_ns);
    const GPtrArray *loops = diagnosis_loops(board->diagnosis);
    for (guint i = 0; g_hash_table_size(board->by_stats) < loops->len && i < loops->len; i++)
        loop_for(board, loops->pdata[i]);
}

static void measure_loop(struct board *board, struct board_loop *loop, uint64_t now_ns)
{
    struct loop_totals totals = loop->final;
    if (loop->stats)
        diagnosis_totals(board->diagnosis, loop->stats, now_ns, &totals);
    totals_keep_rising(&totals, &loop->before);
    loop->was_shown_ended = !loop->stats;
    /* Without probes, the totals may come less often than the intervals. */
    if (memcmp(&totals, &loop->before, sizeof totals) == 0 && !live_loop_has_phases(&loop->now))
        return;
    loop->interval = totals;
    loop_totals_subtract(&loop->interval, &loop->before);
    loop->before = totals;
    board->lost_events += loop->interval.lost_events;
}

void board_measure(struct board *board, uint64_t now_ns)
{
    for (guint i = board->loops->len; i-- > 0;) {
        struct board_loop *loop = board->loops->pdata[i];
        if (loop->was_shown_ended)
            g_ptr_array_remove_index(board->loops, i);
        else
            measure_loop(board, loop, now_ns);
    }
}

bool board_look(struct board *board, uint64_t now_ns)
{
    bool has_news = false;
    for (guint i = 0; i < board->loops->len; i++) {
        struct board_loop *loop = board->loops->pdata[i];
        has_news |= loop->ongoing || loop->now.stalled_ns;
        g_clear_pointer(&loop->ongoing, finding_free);
        loop->now = loop->stats ? live_loop_look(board->model, loop->stats, board->threshold_ns, now_ns)
                                : (struct live_loop){.level = loop->now.level};
        if (loop->stats)
            loop->ongoing = diagnosis_ongoing(board->diagnosis, loop->stats, now_ns);
        has_news |= loop->ongoing || loop->now.stalled_ns;
    }
    return has_news;
}

double board_share(const struct board_loop *loop, uint64_t ns)
{
    uint64_t all_ns = loop->interval.idle_ns;
    for (int phase = 0; phase < PHASE_COUNT; phase++)
        all_ns += loop->interval.phase_ns[phase];
    return all_ns ? MIN((double)ns / (double)all_ns, 1) : 0;
}

/* By time, not by share: a worker that lived for a moment was busy for all of it. */
static uint64_t urgency(const struct board_loop *loop)
{
    return (uint64_t)(loop->ongoing || loop->now.stalled_ns) << 63 | loop_busy_ns(&loop->interval);
}

int board_busiest_first(const void *left, const void *right)
{
    uint64_t first = urgency(*(struct board_loop *const *)left),
             second = urgency(*(struct board_loop *const *)right);
    return (first < second) - (first > second);
}

char *board_stall_text(const struct finding *finding)
{
    g_autofree char *headline = finding_headline(finding);
    g_autofree char *culprit = finding->culprit ? frame_text(finding->culprit) : NULL;
    g_autofree char *text = g_strconcat(headline, culprit ? ": " : NULL, culprit, NULL);
    return text_safe(text);
}

struct short_text board_stall_time(const struct finding *finding)
{
    return text_utc((int64_t)(clock_ns(CLOCK_REALTIME) - (monotonic_ns() - finding->start_ns)));
}
