/* The model's part in --detail js: names reach every span, from whichever chunk a reader starts. */
#include <inttypes.h>

#include "cli/trace/playback.h"
#include "preload/arena.h"
#include "tests/unit/made_up_trace.h"
#include "tests/unit/unit.h"

enum {
    SEEDS = 8,
    STEPS = 4000,
    SITES = 300,
    SITE_SIZE = 60,
    SMALL_CHUNK = 50,
    SMALL_QUEUE = 16
};

/* Writes as the shim does: a site is described once in each block. Odd sites are Node's. */
struct js_maker {
    struct made_up base;
    char texts[SITES][SITE_SIZE];
    uint32_t described_in[SITES], block, block_bytes, serial;
};

static js_site_id any_site(struct js_maker *maker, bool is_internal)
{
    /* Few of them are used often, so that most uses come long after the description. */
    int limit = one_in(&maker->base, 10) ? SITES / 2 : 4;
    return 2 * g_rand_int_range(maker->base.random, 1, limit) + is_internal;
}

static void describe(struct js_maker *maker, js_site_id site)
{
    if (maker->described_in[site] == maker->block)
        return;
    maker->described_in[site] = maker->block;
    maker->block_bytes += SITE_SIZE;
    struct event *event =
        make_event(&maker->base, MADE_UP_PID, EVENT_JS_SITE, site % 2 ? JS_SITE_INTERNAL : 0, site);
    event->value = site;
    event->data = maker->texts[site];
    event->size = SITE_SIZE;
    g_snprintf(maker->texts[site], SITE_SIZE, "f%u%c/%0*u", site, 0, SITE_SIZE, site);
}

static void make_call(struct js_maker *maker, enum event_type type, js_site_id site)
{
    struct js_call call = {{maker->serial, site}, {maker->serial / 2, any_site(maker, false)}};
    maker->block_bytes += 16;
    if (maker->block_bytes + 2 * SITE_SIZE > BLOCK_SIZE) {
        maker->block++;
        maker->block_bytes = 0;
    }
    describe(maker, call.run.site);
    describe(maker, call.scheduler.site);
    make_event(&maker->base, MADE_UP_PID, type, JS_TICK, js_call_id(call))->value = js_call_value(call);
}

static void make_callback(struct js_maker *maker, int depth)
{
    uint8_t type = depth ? EVENT_JS_CALL : EVENT_CALLBACK;
    bool starts_unnamed = !depth || one_in(&maker->base, 2);
    maker->serial++;
    if (depth)
        make_call(maker, type, any_site(maker, starts_unnamed));
    else
        make_event(&maker->base, MADE_UP_PID, type, CALLBACK_TCP_READ, 0);
    if (starts_unnamed)
        make_call(maker, EVENT_JS_RUNS, any_site(maker, false));
    for (int left = one_in(&maker->base, 40) ? 150 : depth < 1; left > 0 && depth < 2; left--)
        make_callback(maker, depth + 1);
    make_event(&maker->base, MADE_UP_PID, EVENT_END, type, 0);
}

static GByteArray *make_trace(uint32_t seed, uint32_t events_per_chunk)
{
    g_autofree struct js_maker *maker = g_new0(struct js_maker, 1);
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(GArray) events = g_array_new(FALSE, FALSE, sizeof(struct event));
    maker->base = (struct made_up){.random = random, .events = events, .time_ns = MADE_UP_START_NS};
    maker->block = maker->serial = 1;
    make_event(&maker->base, MADE_UP_PID, EVENT_PHASE, PHASE_MAIN, 0);
    make_call(maker, EVENT_JS_RUNS, any_site(maker, false));
    while (events->len < STEPS)
        make_callback(maker, 0);
    return trace_bytes_of(events, events_per_chunk);
}

static bool list_names(void *text, const struct span *span)
{
    if (span->type == SPAN_PROCESS)
        return true;
    assert_true(js_site_is_own(span->js.site) && span->js.scheduler);
    g_string_append_printf(text, "%" PRIu64 "+%" PRIu64 " #%u %s via %s by #%u %s\n", span->start_ns,
                           span->dur_ns, span->js.serial, span->js.site->function,
                           span->type == SPAN_JS_CALL && span->via ? span->via->function : "-",
                           span->js.scheduler_serial, span->js.scheduler->function);
    return true;
}

static char *list_second_half(uint32_t seed, uint32_t events_per_chunk, size_t queue_size)
{
    g_autoptr(GByteArray) file = make_trace(seed, events_per_chunk);
    g_autoptr(TraceReader) reader = open_trace_bytes(file->data, file->len, NULL);
    GString *text = g_string_new(NULL);
    struct playback_options options = {
        .from_ns = reader->end_ns / 2, .consume = list_names, .context = text, .queue_size = queue_size};
    assert_true(trace_play(reader, &options, NULL));
    return g_string_free(text, FALSE);
}

static void every_chunk_has_the_names_that_it_needs(void **)
{
    for (uint32_t seed = 0; seed < SEEDS; seed++) {
        g_autofree char *expected = list_second_half(seed, G_MAXUINT32, 0);
        g_autofree char *actual = list_second_half(seed, SMALL_CHUNK, SMALL_QUEUE);
        assert_non_null(strstr(expected, "via f"));
        assert_true(strcmp(actual, expected) == 0);
    }
}

#define SITE_OF(text) js_site_from(&(struct event){.data = (text), .size = sizeof(text) - 1, .value = 1})

static void a_modules_url_becomes_its_path(void **)
{
    assert_string_equal(SITE_OF("f\0file:///my%20app/a.mjs?v=2")->file, "/my app/a.mjs");
    assert_string_equal(SITE_OF("f\0/why?/100%.js")->file, "/why?/100%.js");
    assert_string_equal(SITE_OF("f\0node:fs")->file, "node:fs");
    assert_null(SITE_OF("\0")->file);
    assert_null(SITE_OF("\0")->function);
}

static void a_malformed_site_is_refused(void **)
{
    static const char too_long[JS_MAX_FUNCTION_SIZE + JS_MAX_FILE_SIZE + 2];
    assert_null(SITE_OF(""));
    assert_null(SITE_OF("no file"));
    assert_null(SITE_OF(too_long));
}

RUN_UNIT_TESTS(cmocka_unit_test(every_chunk_has_the_names_that_it_needs),
               cmocka_unit_test(a_modules_url_becomes_its_path),
               cmocka_unit_test(a_malformed_site_is_refused))
