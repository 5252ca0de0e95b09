/* Seeded properties of the codec, the file, the model and playback. */
#include <inttypes.h>

#include "cli/trace/codec.h"
#include "cli/trace/playback.h"
#include "tests/unit/made_up_trace.h"
#include "tests/unit/unit.h"

enum {
    SEEDS = 12,
    EVENTS = 6000,
    SMALL_CHUNK = 100,
    ONE_CHUNK = 1 << 20,
    SMALL_QUEUE = 16
};

static uint64_t any_size(GRand *random)
{
    return ((uint64_t)g_rand_int(random) << 32 | g_rand_int(random)) >> g_rand_int_range(random, 0, 64);
}

static void expect_next(void *cursor, const struct event *actual)
{
    const struct event *expected = (*(const struct event **)cursor)++;
    assert_true(actual->time_ns == expected->time_ns && actual->id == expected->id &&
                actual->value == expected->value);
    assert_true(actual->pid == expected->pid && actual->tid == expected->tid);
    assert_true(actual->type == expected->type && actual->kind == expected->kind &&
                actual->size == expected->size);
    assert_memory_equal(actual->data, expected->data, actual->size);
}

static void any_events_survive_a_write_and_a_read(void **)
{
    static const char text[] = "some bytes\0that an event may carry\xff";
    static struct event events[EVENTS];
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    struct event_encoder encoder = {};
    for (int round = 0; round < 2 * SEEDS; round++) {
        for (struct event *event = events; event < events + EVENTS; event++) {
            *event = (struct event){.time_ns = any_size(random),
                                    .id = any_size(random),
                                    .value = (int32_t)any_size(random),
                                    .pid = any_size(random),
                                    .tid = any_size(random),
                                    .type = g_rand_int_range(random, 1, EVENT_TYPE_LIMIT),
                                    .kind = g_rand_int_range(random, 0, EVENT_KIND_LIMIT),
                                    .data = text,
                                    .size = round % 2 ? any_size(random) % sizeof text : 0};
            encoder_add(&encoder, event);
        }
        g_autoptr(GByteArray) bytes = g_byte_array_new();
        encoder_take(&encoder, bytes);
        const struct event *next = events;
        assert_true(events_decode(bytes->data, bytes->len, expect_next, (void *)&next));
        assert_ptr_equal(next, events + EVENTS);
    }
    encoder_release(&encoder);
}

struct listing {
    GString *text;
    uint64_t from_ns, to_ns;
};

static bool list_span(void *context, const struct span *span)
{
    struct listing *listing = context;
    if (span->type == SPAN_PROCESS || span_end_ns(span) < listing->from_ns || span->start_ns > listing->to_ns)
        return true;
    g_string_append_printf(
        listing->text, "%u %s %" PRIu64 "+%" PRIu64 "%s phase %u of %" PRId64 " depth %u value %d", span->tid,
        span_type_name(span->type), span->start_ns, span->dur_ns, span->unfinished ? "?" : "", span->phase,
        span->iteration, span->depth, span->value);
    if (span->type == SPAN_OUTPUT)
        g_string_append_printf(listing->text, " '%s'", span->text.bytes);
    else if (span->type == SPAN_WORK || span->type == SPAN_CALLBACK)
        g_string_append_printf(listing->text, " %" PRId64 " %" PRId64 " %" PRId64, span->work.queued_ns,
                               span->work.ran_ns, span->work.held_ns);
    else
        g_string_append_printf(listing->text, " idle %" PRIu64, span->poll.idle_ns);
    g_string_append_c(listing->text, '\n');
    return true;
}

static char *list(const GByteArray *file, struct playback_options options, uint64_t from_ns, uint64_t to_ns)
{
    g_autoptr(TraceReader) reader = open_trace_bytes(file->data, file->len, NULL);
    struct listing listing = {g_string_new(NULL), from_ns, to_ns};
    options.consume = list_span;
    options.context = &listing;
    assert_true(trace_play(reader, &options, NULL));
    return g_string_free(listing.text, FALSE);
}

static void chunks_windows_and_a_short_queue_change_no_span(void **)
{
    for (uint32_t seed = 0; seed < SEEDS; seed++) {
        g_autoptr(GArray) events = make_up_events(seed, EVENTS);
        g_autoptr(GByteArray) whole = trace_bytes_of(events, ONE_CHUNK);
        g_autoptr(GByteArray) chunked = trace_bytes_of(events, SMALL_CHUNK);
        uint64_t third_ns = g_array_index(events, struct event, EVENTS / 3 + seed).time_ns;
        uint64_t half_ns = g_array_index(events, struct event, EVENTS / 2 + seed).time_ns;
        const uint64_t windows[][2] = {{0, UINT64_MAX}, {third_ns, half_ns}, {half_ns, UINT64_MAX}};
        for (size_t i = 0; i < G_N_ELEMENTS(windows); i++) {
            uint64_t from_ns = windows[i][0], to_ns = windows[i][1];
            g_autofree char *expected = list(whole, (struct playback_options){}, from_ns, to_ns);
            g_autofree char *actual =
                list(chunked,
                     (struct playback_options){.from_ns = from_ns, .to_ns = to_ns, .queue_size = SMALL_QUEUE},
                     0, UINT64_MAX);
            assert_true(strlen(expected) > EVENTS);
            assert_true(strcmp(actual, expected) == 0);
        }
    }
}

struct audit {
    uint64_t last_start_ns, spans;
    struct {
        struct span parents[MODEL_MAX_DEPTH];
        uint64_t first_ns, phase_total_ns;
    } loops[MADE_UP_LOOPS];
};

static bool audit_span(void *context, const struct span *span)
{
    struct audit *audit = context;
    assert_true(span->start_ns >= audit->last_start_ns);
    audit->last_start_ns = span->start_ns;
    audit->spans++;
    if (span->type == SPAN_WORK || span->type == SPAN_PROCESS)
        return true;
    typeof(&audit->loops[0]) loop = &audit->loops[span->tid - MADE_UP_PID];
    if (span->type == SPAN_PHASE) {
        loop->first_ns = loop->first_ns ? loop->first_ns : span->start_ns;
        loop->phase_total_ns += span->dur_ns;
    } else {
        const struct span *parent = &loop->parents[span->depth - 1];
        assert_true(span->start_ns >= parent->start_ns && span_end_ns(span) <= span_end_ns(parent));
        assert_true(span->phase == parent->phase && span->iteration == parent->iteration);
    }
    loop->parents[span->depth] = *span;
    return true;
}

static uint64_t audit_trace(struct trace_reader *reader)
{
    struct audit audit = {};
    assert_true(
        trace_play(reader, &(struct playback_options){.consume = audit_span, .context = &audit}, NULL));
    for (size_t i = 0; audit.spans && i < MADE_UP_LOOPS; i++)
        assert_int_equal(audit.loops[i].phase_total_ns, reader->end_ns - audit.loops[i].first_ns);
    return audit.spans;
}

static void spans_nest_and_phases_add_up_to_the_wall_time(void **)
{
    for (uint32_t seed = 0; seed < SEEDS; seed++) {
        g_autoptr(GArray) events = make_up_events(seed, EVENTS);
        g_autoptr(GByteArray) file = trace_bytes_of(events, SMALL_CHUNK);
        g_autoptr(TraceReader) reader = open_trace_bytes(file->data, file->len, NULL);
        assert_int_equal(reader->event_count, events->len);
        assert_true(audit_trace(reader) > EVENTS / 2);
    }
}

static void any_prefix_of_a_trace_opens_and_is_marked_as_cut_short(void **)
{
    g_autoptr(GArray) events = make_up_events(7, 400);
    g_autoptr(GByteArray) file = trace_bytes_of(events, SMALL_CHUNK);
    uint64_t most_spans = 0;
    for (size_t size = sizeof(struct trace_header); size <= file->len; size++) {
        g_autoptr(TraceReader) reader = open_trace_bytes(file->data, size, NULL);
        assert_non_null(reader);
        assert_int_equal(trace_cut_short_reason(reader->ending) != NULL, size < file->len);
        uint64_t spans = audit_trace(reader);
        assert_true(spans >= most_spans);
        most_spans = spans;
    }
    assert_true(most_spans > 200);
}

struct sink_tally {
    GString *lasting;
    size_t empty_count, thread_count;
};

static void tally_span(void *context, const struct model_thread *, const struct span *span)
{
    struct sink_tally *tally = context;
    if (span->dur_ns)
        list_span(&(struct listing){tally->lasting, 0, UINT64_MAX}, span);
    else
        tally->empty_count++;
}

static void tally_thread(void *tally, const struct model_thread *, uint64_t)
{
    ((struct sink_tally *)tally)->thread_count++;
}

static struct sink_tally tally_events(const GArray *events, bool ignores_empty_phases)
{
    struct sink_tally tally = {.lasting = g_string_new(NULL)};
    g_autoptr(Model) model = model_new();
    model_add_sink(model, &(struct model_sink){.context = &tally, .thread_ended = tally_thread});
    model_add_sink(model, &(struct model_sink){.context = &tally,
                                               .closed = tally_span,
                                               .ignores_empty_phases = ignores_empty_phases});
    for (guint i = 0; i < events->len; i++)
        model_feed(model, &g_array_index(events, struct event, i));
    model_finish(model, g_array_index(events, struct event, events->len - 1).time_ns);
    return tally;
}

static void a_sink_that_ignores_empty_phases_misses_nothing_else(void **)
{
    for (uint32_t seed = 0; seed < SEEDS; seed++) {
        g_autoptr(GArray) events = make_up_events(seed, EVENTS);
        struct sink_tally all = tally_events(events, false), fewer = tally_events(events, true);
        g_autoptr(GString) expected = all.lasting;
        g_autoptr(GString) actual = fewer.lasting;
        assert_true(expected->len > 0 && g_string_equal(actual, expected));
        assert_true(fewer.empty_count < all.empty_count);
        assert_int_equal(fewer.thread_count, MADE_UP_LOOPS + 1);
    }
}

static void a_flipped_bit_is_an_error_or_changes_nothing(void **)
{
    g_autoptr(GArray) events = make_up_events(9, 400);
    g_autoptr(GByteArray) file = trace_bytes_of(events, SMALL_CHUNK);
    g_autofree char *expected = list(file, (struct playback_options){}, 0, UINT64_MAX);
    for (size_t at = 0; at < file->len; at++) {
        file->data[at] ^= 1 << at % 8;
        g_autoptr(GError) error = NULL;
        g_autoptr(TraceReader) reader = open_trace_bytes(file->data, file->len, &error);
        g_autoptr(GString) text = g_string_new(NULL);
        struct listing listing = {text, 0, UINT64_MAX};
        if (reader &&
            trace_play(reader, &(struct playback_options){.consume = list_span, .context = &listing}, &error))
            assert_true(strcmp(text->str, expected) == 0);
        else
            assert_non_null(error);
        file->data[at] ^= 1 << at % 8;
    }
}

RUN_UNIT_TESTS(cmocka_unit_test(any_events_survive_a_write_and_a_read),
               cmocka_unit_test(chunks_windows_and_a_short_queue_change_no_span),
               cmocka_unit_test(spans_nest_and_phases_add_up_to_the_wall_time),
               cmocka_unit_test(a_sink_that_ignores_empty_phases_misses_nothing_else),
               cmocka_unit_test(any_prefix_of_a_trace_opens_and_is_marked_as_cut_short),
               cmocka_unit_test(a_flipped_bit_is_an_error_or_changes_nothing))
