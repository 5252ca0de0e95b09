#include "cli/record/arena_history.h"

#include "cli/record/event_list.h"
#include "cli/record/excerpts.h"

/* Events that come before those of a ring's reader. */
struct prelude {
    struct event_stream stream;
    GArray *events;
};

static void free_prelude(void *data)
{
    g_array_unref(((struct prelude *)data)->events);
    g_free(data);
}

static void add_prelude(struct arena_history *history, GArray *events)
{
    struct prelude *prelude = g_new0(struct prelude, 1);
    prelude->events = events;
    if (events->len) {
        prelude->stream.next = (struct event *)events->data;
        prelude->stream.end = prelude->stream.next + events->len;
    }
    g_ptr_array_add(history->preludes, prelude);
}

/* The oldest blocks of a copy may be missing, as the writer took them back meanwhile. */
static uint64_t first_block_there(const struct ring_view *view, uint32_t most_blocks)
{
    uint64_t number = ring_view_oldest(view, most_blocks);
    while (number < view->head && atomic_load(&ring_view_block(view, number)->number) != number)
        number++;
    return number;
}

static void open_loop(struct arena_history *history, const struct arena_map *map, uint32_t slow_index,
                      struct ring_reader *fast)
{
    const struct event *first = ring_reader_peek(fast);
    if (!first)
        return;
    uint64_t start_ns = first->time_ns;
    if (fast->copy.first_event) {
        struct ring_view view;
        g_autofree struct ring_reader *slow =
            arena_view_ring(map, slow_index, &view) && view.ring->ring_class == RING_SLOW
                ? ring_reader_new(&view, fast->origin, first_block_there(&view, UINT32_MAX))
                : NULL;
        GArray *events = excerpts_read(slow, fast, history->gaps);
        history->whole_since_ns = MAX(history->whole_since_ns, start_ns);
        history->has_excerpts |= events->len > 0;
        if (events->len)
            start_ns = g_array_index(events, struct event, 0).time_ns;
        add_prelude(history, events);
    }
    history->start_ns = MIN(history->start_ns, start_ns);
}

static int by_start(const void *left_gap, const void *right_gap)
{
    const struct gap *left = left_gap, *right = right_gap;
    return (left->start_ns > right->start_ns) - (left->start_ns < right->start_ns);
}

/* A request that finished while some loop is unseen may have been delivered unseen: it would seem stuck. */
static void drop_unseen_work(struct arena_history *history, struct ring_reader *pool)
{
    GArray *kept = event_list_new();
    const GArray *gaps = history->gaps;
    guint next_gap = 0;
    uint64_t unseen_until_ns = 0;
    struct event start = {};
    for (const struct event *event;
         (event = ring_reader_peek(pool)) && event->time_ns < history->whole_since_ns; pool->stream.next++) {
        for (; next_gap < gaps->len && g_array_index(gaps, struct gap, next_gap).start_ns <= event->time_ns;
             next_gap++)
            unseen_until_ns = MAX(unseen_until_ns, g_array_index(gaps, struct gap, next_gap).end_ns);
        if (event->type == EVENT_WORK_FINISH && event->time_ns >= unseen_until_ns) {
            if (start.type)
                event_list_add(kept, &start);
            event_list_add(kept, event);
        }
        start = event->type == EVENT_WORK_START && !event->size ? *event : (struct event){};
    }
    if (start.type)
        event_list_add(kept, &start);
    add_prelude(history, kept);
}

struct arena_history *arena_history_new(const struct arena_map *map, const struct ring_origin *origin,
                                        uint32_t most_blocks)
{
    struct arena_history *history = g_new(struct arena_history, 1);
    *history = (struct arena_history){.readers = g_ptr_array_new_with_free_func(g_free),
                                      .start_ns = UINT64_MAX,
                                      .preludes = g_ptr_array_new_with_free_func(free_prelude),
                                      .gaps = g_array_new(FALSE, FALSE, sizeof(struct gap))};
    g_autoptr(GPtrArray) pools = g_ptr_array_new();
    struct ring_walk walk = ring_walk_start(map);
    g_ptr_array_set_size(history->readers, (int)walk.count);
    for (struct ring_view view; ring_walk_next(&walk, &view);) {
        enum ring_class ring_class = view.ring->ring_class;
        if (ring_class == RING_SLOW)
            continue;
        struct ring_reader *reader = ring_reader_new(&view, origin, first_block_there(&view, most_blocks));
        history->readers->pdata[walk.index] = reader;
        if (ring_class == RING_POOL)
            g_ptr_array_add(pools, reader);
        else if (ring_class != RING_HELPER)
            open_loop(history, map, walk.index + 1, reader);
    }
    g_array_sort(history->gaps, by_start);
    for (guint i = 0; i < pools->len; i++)
        drop_unseen_work(history, pools->pdata[i]);
    return history;
}

void arena_history_free(struct arena_history *history)
{
    if (!history)
        return;
    g_ptr_array_unref(history->readers);
    g_ptr_array_unref(history->preludes);
    g_array_unref(history->gaps);
    g_free(history);
}

void arena_history_merge(struct arena_history *history, struct recorder *recorder)
{
    for (guint i = 0; i < history->preludes->len; i++)
        recorder_merge(recorder, history->preludes->pdata[i]);
    for (guint i = 0; i < history->readers->len; i++)
        if (history->readers->pdata[i])
            recorder_merge(recorder, history->readers->pdata[i]);
}
