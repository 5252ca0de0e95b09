#include "cli/diagnose/summary.h"

#include "cli/base/clock.h"
#include "cli/model/observations.h"
#include "cli/trace/codec.h"

enum {
    SUMMARY_VERSION = 2,
    DENSE_EVENTS = 16384, /* fewer decode in no time */
    /* The records are coded as events: those that the meter passes on, and these. */
    RECORD = EVENT_TYPE_LIMIT - 1,
};

enum record_kind {
    RECORD_WINDOW,
    RECORD_STATE,
    RECORD_TOTALS,
    RECORD_CALLBACKS, /* value: their kind */
    RECORD_KINDS,
};

static const size_t RECORD_SIZE[RECORD_KINDS] = {sizeof(struct window), sizeof(struct meter_state),
                                                 sizeof(struct loop_totals), sizeof(struct histogram)};

/* Anything shorter is not measured, so a reader that cares about it must decode. */
static constexpr uint64_t SHORTEST_NOTICED_NS = 200 * NS_PER_US;

struct summary_head {
    uint64_t version;
    uint64_t longest_stall_ns; /* that ended in the chunk */
    uint64_t longest_other_ns; /* of pool requests, and of the stretches that go on after it */
};

struct summary_writer {
    struct meter *meter;
    struct summary_head head;
    struct event_encoder records;
    bool is_eventful;
};

static void add_record(struct summary_writer *writer, const struct metered_loop *loop, enum record_kind kind,
                       int32_t value, const void *data)
{
    encoder_add(&writer->records, &(struct event){.data = data,
                                                  .size = RECORD_SIZE[kind],
                                                  .value = value,
                                                  .pid = loop->stats.pid,
                                                  .tid = loop->stats.tid,
                                                  .type = RECORD,
                                                  .kind = kind});
}

static void on_loop_began(void *writer, struct metered_loop *)
{
    ((struct summary_writer *)writer)->is_eventful = true;
}

static void on_loop_ended(void *writer, struct metered_loop *loop, uint64_t)
{
    on_loop_began(writer, loop);
}

static void on_rare_span(void *writer, const struct span *)
{
    on_loop_began(writer, NULL);
}

static void keep_longest(uint64_t *longest_ns, uint64_t dur_ns)
{
    *longest_ns = MAX(*longest_ns, dur_ns);
}

static void on_stretch_ended(void *writer, struct metered_loop *loop, uint64_t end_ns, bool)
{
    keep_longest(&((struct summary_writer *)writer)->head.longest_stall_ns,
                 time_since(loop->state.stretch.start_ns, end_ns));
}

static void on_wait_ended(void *writer, struct metered_loop *, const struct span *wait)
{
    keep_longest(&((struct summary_writer *)writer)->head.longest_stall_ns,
                 wait_overrun_ns(wait, wait->dur_ns));
}

static void on_work_ended(void *writer, const struct model_process *, const struct span *request)
{
    keep_longest(&((struct summary_writer *)writer)->head.longest_other_ns,
                 request->work.queued_ns < 0 ? UINT64_MAX : request->dur_ns);
}

static void on_window_ended(void *writer, struct metered_loop *loop, const struct window *window)
{
    add_record(writer, loop, RECORD_WINDOW, 0, window);
}

static void on_event(void *context, struct metered_loop *, const struct event *event)
{
    struct summary_writer *writer = context;
    writer->is_eventful |= event->type == EVENT_CPU && event->kind & CPU_IS_STOPPED;
    if (event->type != EVENT_SUBMIT_CAPTURE)
        encoder_add(&writer->records, event);
}

struct summary_writer *summary_writer_new(struct model *model)
{
    struct summary_writer *writer = g_new0(struct summary_writer, 1);
    writer->meter = meter_new(model, &(struct meter_listener){.context = writer,
                                                              .long_ns = SHORTEST_NOTICED_NS,
                                                              .loop_began = on_loop_began,
                                                              .stretch_ended = on_stretch_ended,
                                                              .wait_ended = on_wait_ended,
                                                              .work_ended = on_work_ended,
                                                              .window_ended = on_window_ended,
                                                              .event = on_event,
                                                              .rare_span = on_rare_span,
                                                              .loop_ended = on_loop_ended});
    return writer;
}

void summary_writer_free(struct summary_writer *writer)
{
    if (!writer)
        return;
    meter_free(writer->meter);
    encoder_release(&writer->records);
    g_free(writer);
}

/* The writer's totals are those since the last cut. */
static void take_totals(struct summary_writer *writer, struct metered_loop *loop)
{
    static const struct loop_totals NOTHING;
    add_record(writer, loop, RECORD_STATE, 0, &loop->state);
    if (memcmp(&loop->stats.totals, &NOTHING, sizeof NOTHING) != 0)
        add_record(writer, loop, RECORD_TOTALS, 0, &loop->stats.totals);
    loop->stats.totals = NOTHING;
    for (int kind = 0; kind < EVENT_KIND_LIMIT; kind++) {
        struct histogram *times = loop->stats.callbacks[kind];
        if (times && times->count) {
            add_record(writer, loop, RECORD_CALLBACKS, kind, times);
            *times = NOTHING.delay;
        }
    }
}

void summary_write(void *context, uint32_t event_count, GByteArray *out)
{
    struct summary_writer *writer = context;
    for (guint i = 0; i < writer->meter->loops->len; i++) {
        struct metered_loop *loop = writer->meter->loops->pdata[i];
        keep_longest(&writer->head.longest_other_ns,
                     time_since(loop->state.stretch.start_ns, loop->thread->last_event_ns));
        take_totals(writer, loop);
    }
    guint start = out->len;
    writer->head.version = SUMMARY_VERSION;
    g_byte_array_append(out, (const uint8_t *)&writer->head, sizeof writer->head);
    encoder_take(&writer->records, out);
    if (writer->is_eventful || event_count < DENSE_EVENTS)
        g_byte_array_set_size(out, start);
    writer->head = (struct summary_head){};
    writer->is_eventful = false;
}

struct replay {
    struct meter *meter;
    bool is_sound;
};

static void check_record(void *context, const struct event *record)
{
    struct replay *replay = context;
    replay->is_sound &= meter_find(replay->meter, record->tid) &&
                        (record->type != RECORD ||
                         (record->kind < RECORD_KINDS && record->size == RECORD_SIZE[record->kind]));
}

static void apply_record(void *context, const struct event *record)
{
    const struct meter *meter = context;
    struct metered_loop *loop = meter_find(meter, record->tid);
    if (record->type != RECORD) {
        meter->listener.event(meter->listener.context, loop, record);
        return;
    }
    union {
        struct window window;
        struct meter_state state;
        struct loop_totals totals;
        struct histogram times;
    } data;
    memcpy(&data, record->data, record->size);
    if (record->kind == RECORD_WINDOW)
        meter->listener.window_ended(meter->listener.context, loop, &data.window);
    else if (record->kind == RECORD_STATE)
        loop->state = data.state;
    else if (record->kind == RECORD_TOTALS)
        loop_totals_add(&loop->stats.totals, &data.totals);
    else
        histogram_merge(meter_callback_times(loop, record->value), &data.times);
}

bool summary_apply(struct meter *meter, GBytes *summary, uint64_t threshold_ns)
{
    size_t size;
    const uint8_t *bytes = g_bytes_get_data(summary, &size);
    struct summary_head head;
    if (size < sizeof head || meter->listener.long_ns < SHORTEST_NOTICED_NS)
        return false;
    memcpy(&head, bytes, sizeof head);
    struct replay replay = {meter, true};
    if (head.version != SUMMARY_VERSION || head.longest_stall_ns >= threshold_ns ||
        head.longest_other_ns >= meter->listener.long_ns ||
        !events_decode(bytes + sizeof head, size - sizeof head, check_record, &replay) || !replay.is_sound)
        return false;
    meter_suspend(meter);
    return events_decode(bytes + sizeof head, size - sizeof head, apply_record, meter);
}
