/* The rules of the diagnosis, on made-up events whose times are exact. */
#include "cli/diagnose/summary.h"
#include "cli/model/observations.h"
#include "cli/view/report.h"
#include "tests/unit/made_up_trace.h"
#include "tests/unit/unit.h"

enum {
    PID = MADE_UP_PID,
    THRESHOLD_MS = 100
};

struct scene {
    struct model *model;
    struct diagnosis *diagnosis;
    GPtrArray *found, *excused;
    uint64_t now_ns;
};

static void keep_found(void *scene, struct finding *finding)
{
    g_ptr_array_add(((struct scene *)scene)->found, finding);
}

static void keep_excused(void *scene, struct finding *finding)
{
    g_ptr_array_add(((struct scene *)scene)->excused, finding);
}

static void free_finding(void *finding)
{
    finding_free(finding);
}

static void feed(struct scene *scene, struct event event)
{
    event.time_ns = scene->now_ns += NS_PER_US;
    event.pid = event.tid = PID;
    model_feed(scene->model, &event);
}

static void pass_ms(struct scene *scene, uint64_t ms)
{
    scene->now_ns += ms * NS_PER_MS;
}

static void poll_once(struct scene *scene)
{
    feed(scene, (struct event){.type = EVENT_POLL});
}

static void begin_callback(struct scene *scene, enum callback_kind kind)
{
    feed(scene, (struct event){.type = EVENT_CALLBACK, .kind = kind, .fd = 20});
}

static void end_callback(struct scene *scene)
{
    feed(scene, (struct event){.type = EVENT_END, .kind = EVENT_CALLBACK});
}

static void run_callback(struct scene *scene, enum callback_kind kind, uint64_t ms)
{
    begin_callback(scene, kind);
    pass_ms(scene, ms);
    end_callback(scene);
}

static void wait_ms(struct scene *scene, int32_t timeout_ms, uint64_t ms)
{
    feed(scene, (struct event){.type = EVENT_WAIT, .timeout_ms = timeout_ms});
    pass_ms(scene, ms);
    feed(scene, (struct event){.type = EVENT_END, .kind = EVENT_WAIT});
}

/* A sample taken at this time, of one function of the program's. */
static void add_sample(struct scene *scene, uint64_t time_ns, const char *function)
{
    g_autoptr(StackSample) sample = stack_sample_new();
    sample->time_ns = time_ns;
    sample->weight_ns = 5 * NS_PER_MS;
    stack_sample_add(sample, &(struct stack_frame){.kind = FRAME_JS, .at = {function, "/app/main.js", 7, 1}});
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    stack_sample_encode(sample, bytes);
    feed(scene, (struct event){.type = EVENT_SAMPLE, .id = time_ns, .data = bytes->data, .size = bytes->len});
}

static int set_up(void **state)
{
    struct scene *scene = *state = g_new(struct scene, 1);
    *scene = (struct scene){model_new(), NULL, g_ptr_array_new_with_free_func(free_finding),
                            g_ptr_array_new_with_free_func(free_finding), NS_PER_S};
    scene->diagnosis = diagnosis_new(scene->model, &(struct diagnosis_options){.threshold_ms = THRESHOLD_MS,
                                                                               .context = scene,
                                                                               .found = keep_found,
                                                                               .excused = keep_excused});
    feed(scene, (struct event){.type = EVENT_PHASE, .kind = PHASE_MAIN});
    feed(scene, (struct event){.type = EVENT_RUN, .address = 0x1000});
    poll_once(scene);
    run_callback(scene, CALLBACK_ACCEPT, 0);
    poll_once(scene);
    return 0;
}

static int tear_down(void **state)
{
    struct scene *scene = *state;
    diagnosis_free(scene->diagnosis);
    model_free(scene->model);
    g_ptr_array_unref(scene->found);
    g_ptr_array_unref(scene->excused);
    g_free(scene);
    return 0;
}

static void finish(struct scene *scene, guint finding_count)
{
    poll_once(scene);
    model_finish(scene->model, scene->now_ns);
    assert_int_equal(scene->found->len, finding_count);
}

static const struct finding *only_finding(struct scene *scene, enum cause cause)
{
    finish(scene, 1);
    const struct finding *finding = scene->found->pdata[0];
    assert_string_equal(cause_name(finding->cause), cause_name(cause));
    return finding;
}

static void a_stall_begins_at_the_threshold(void **state)
{
    run_callback(*state, CALLBACK_TCP_READ, THRESHOLD_MS - 1);
    poll_once(*state);
    run_callback(*state, CALLBACK_TCP_READ, THRESHOLD_MS);
    const struct finding *finding = only_finding(*state, CAUSE_UNKNOWN);
    assert_int_equal(finding->dur_ns / NS_PER_MS, THRESHOLD_MS);
    assert_int_equal(finding->phase, PHASE_POLL);
}

static void a_loop_at_full_load_is_healthy(void **state)
{
    for (int i = 0; i < 100000; i++) {
        run_callback(*state, CALLBACK_TCP_READ, 0);
        poll_once(*state);
    }
    finish(*state, 0);
}

static void empty_turns_are_a_busy_loop_unless_it_rests(void **state)
{
    for (int rest_ms = 60; rest_ms >= 0; rest_ms -= 60) {
        for (int i = 1; i <= 400000; i++) {
            poll_once(*state);
            if (i % 40000 == 0)
                wait_ms(*state, -1, rest_ms);
        }
        wait_ms(*state, -1, 500);
    }
    assert_in_range(only_finding(*state, CAUSE_BUSY_LOOP)->dur_ns / NS_PER_MS, 399, 401);
}

static void late_samples_reach_their_stall(void **state)
{
    struct scene *scene = *state;
    uint64_t start_ns = scene->now_ns;
    run_callback(scene, CALLBACK_TCP_READ, 200);
    poll_once(scene);
    wait_ms(scene, -1, 300);
    diagnosis_advance(scene->diagnosis, scene->now_ns);
    for (int i = 0; i < 3; i++) {
        add_sample(scene, start_ns + (50 + i) * NS_PER_MS, "guilty");
        add_sample(scene, scene->now_ns, "innocent");
        add_sample(scene, scene->now_ns, "innocent");
    }
    assert_string_equal(only_finding(scene, CAUSE_BLOCKING_JS)->culprit->at.function, "guilty");
}

static void a_stall_is_known_while_it_goes_on(void **state)
{
    struct scene *scene = *state;
    const struct loop_stats *loop = diagnosis_loops(scene->diagnosis)->pdata[0];
    begin_callback(scene, CALLBACK_TCP_READ);
    assert_null(diagnosis_ongoing(scene->diagnosis, loop, scene->now_ns));
    for (int i = 0; i < 3; i++) {
        pass_ms(scene, 50);
        add_sample(scene, scene->now_ns, "stuck");
    }
    g_autoptr(Finding) ongoing = diagnosis_ongoing(scene->diagnosis, loop, scene->now_ns);
    assert_string_equal(ongoing->culprit->at.function, "stuck");
    struct loop_totals totals;
    diagnosis_totals(scene->diagnosis, loop, scene->now_ns, &totals);
    assert_int_equal(totals.phase_ns[PHASE_POLL] / NS_PER_MS, 150);
    end_callback(scene);
    assert_int_equal(only_finding(scene, CAUSE_BLOCKING_JS)->start_ns, ongoing->start_ns);
}

static void stall_without_cpu(struct scene *scene, uint64_t own_ms, uint64_t waiting_ms)
{
    struct cpu_interval interval = {
        .from_ns = scene->now_ns, .cpu_ns = own_ms * NS_PER_MS, .runqueue_ns = waiting_ms * NS_PER_MS};
    run_callback(scene, CALLBACK_TCP_READ, own_ms + waiting_ms);
    poll_once(scene);
    interval.to_ns = scene->now_ns;
    feed(scene, (struct event){.type = EVENT_CPU, .data = &interval, .size = sizeof interval});
}

static void code_is_blamed_only_if_it_would_stall_with_a_cpu(void **state)
{
    struct scene *scene = *state;
    stall_without_cpu(scene, 60, 60);
    stall_without_cpu(scene, 60, 200);
    stall_without_cpu(scene, 150, 200);
    finish(scene, 2);
    assert_int_equal(scene->excused->len, 1);
    assert_int_equal(((const struct finding *)scene->found->pdata[0])->cause, CAUSE_OFF_CPU);
    assert_int_equal(((const struct finding *)scene->found->pdata[1])->cause, CAUSE_UNKNOWN);
}

static void the_kernels_slack_on_a_long_timeout_is_no_stall(void **state)
{
    wait_ms(*state, 600000, 600100);
    poll_once(*state);
    wait_ms(*state, 20, 320);
    assert_int_equal(only_finding(*state, CAUSE_OFF_CPU)->dur_ns / NS_PER_MS, 300);
}

static void lost_time_is_no_stall(void **state)
{
    begin_callback(*state, CALLBACK_TCP_READ);
    feed(*state, (struct event){.type = EVENT_LOSS, .kind = LOSS_ON_THREAD, .count = 1000});
    pass_ms(*state, 500);
    finish(*state, 0);
}

static void a_callback_between_two_counted_waits_is_no_stall(void **state)
{
    const struct event waiting = {.type = EVENT_LOOP_COUNTERS, .kind = COUNTERS_WAITING};
    feed(*state, (struct event){.type = EVENT_PHASE, .kind = PHASE_UNKNOWN});
    feed(*state, waiting);
    run_callback(*state, CALLBACK_FS, 0);
    feed(*state, waiting);
    pass_ms(*state, 500);
    finish(*state, 0);
}

static void with_no_look_a_socket_gets_a_bound_from_the_next_poll_only(void **state)
{
    run_callback(*state, CALLBACK_ASYNC, 200);
    poll_once(*state);
    run_callback(*state, CALLBACK_TCP_READ, 0);
    poll_once(*state);
    run_callback(*state, CALLBACK_MESSAGE, 0);
    const GArray *victims = only_finding(*state, CAUSE_UNKNOWN)->victims;
    assert_int_equal(victims->len, 1);
    g_autofree char *text = victim_text((const struct victim *)victims->data);
    assert_string_equal(text, "tcp-read on fd 20, for at most 200 ms");
}

static void percentiles_are_within_a_sixteenth(void **)
{
    struct histogram first_half = {}, all = {};
    for (uint64_t us = 1; us <= 100000; us++)
        histogram_add(us <= 50000 ? &first_half : &all, us * NS_PER_US);
    histogram_merge(&all, &first_half);
    for (uint64_t percent = 1; percent <= 100; percent++)
        assert_in_range(histogram_percentile(&all, (double)percent / 100), percent * NS_PER_MS * 15 / 16,
                        percent * NS_PER_MS * 17 / 16);
    assert_in_range(histogram_count_up_to(&all, 10 * NS_PER_MS), 9400, 10600);
    histogram_subtract(&all, &first_half);
    assert_in_range(histogram_percentile(&all, 0.5), 70 * NS_PER_MS, 80 * NS_PER_MS);
}

static char *json_of(const GByteArray *file, uint32_t threshold_ms, bool ignores_summaries)
{
    g_autoptr(TraceReader) reader = open_trace_bytes(file->data, file->len, NULL);
    g_autoptr(Report) report =
        report_read(reader, &(struct report_options){.threshold_ms = threshold_ms,
                                                     .ignores_summaries = ignores_summaries});
    char *text;
    size_t size;
    g_autofree struct json_stream *out = g_new0(struct json_stream, 1);
    out->file = open_memstream(&text, &size);
    report_write_json(report, out);
    json_flush(out);
    fclose(out->file);
    return text;
}

static void summarize_every_chunk(void *writer, uint32_t, GByteArray *out)
{
    summary_write(writer, UINT32_MAX, out);
}

static GByteArray *summarized_trace(const GArray *events)
{
    struct trace_header header = trace_header_make(MADE_UP_START_NS, THRESHOLD_MS);
    GByteArray *file = g_byte_array_append(g_byte_array_new(), (const uint8_t *)&header, sizeof header);
    g_autoptr(Model) model = model_new();
    struct summary_writer *writer = summary_writer_new(model);
    struct chunker *chunker =
        chunker_new(&(struct chunker_options){model, append_chunk, file, .events_per_chunk = 100});
    chunker_summarize_with(chunker, summarize_every_chunk, writer);
    for (guint i = 0; i < events->len; i++) {
        chunker_add(chunker, &g_array_index(events, struct event, i));
        model_feed(model, &g_array_index(events, struct event, i));
    }
    chunker_cut(chunker, 0, ENDING_COMPLETE);
    chunker_free(chunker);
    summary_writer_free(writer);
    return file;
}

static void summaries_change_no_result(void **)
{
    static const uint32_t thresholds_ms[] = {1, 10, 60, 200, 1000};
    for (uint32_t seed = 0; seed < 20; seed++) {
        g_autoptr(GArray) events = make_up_events(seed, 20000);
        g_autoptr(GByteArray) file = summarized_trace(events);
        for (size_t i = 0; i < G_N_ELEMENTS(thresholds_ms); i++) {
            g_autofree char *fast = json_of(file, thresholds_ms[i], false),
                            *full = json_of(file, thresholds_ms[i], true);
            assert_string_equal(fast, full);
        }
    }
}

static void a_summary_stands_in_for_the_events(void **)
{
    g_autoptr(GArray) events = make_up_events(1, 2000);
    g_autoptr(GByteArray) file = summarized_trace(events);
    g_autofree char *whole = json_of(file, 60000, true);
    g_autoptr(TraceReader) reader = open_trace_bytes(file->data, file->len, NULL);
    const struct trace_chunk *chunk = &reader->chunks[reader->chunk_count / 2];
    memset(file->data + chunk->offset + sizeof chunk->header + chunk->header.sizes[SECTION_CARRY], 0,
           chunk->header.sizes[SECTION_EVENTS]);
    g_autofree char *fast = json_of(file, 60000, false), *full = json_of(file, 60000, true);
    assert_string_equal(fast, whole);
    assert_non_null(strstr(full, "is damaged"));
}

#define SCENE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

RUN_UNIT_TESTS(SCENE(a_stall_begins_at_the_threshold), SCENE(a_loop_at_full_load_is_healthy),
               SCENE(empty_turns_are_a_busy_loop_unless_it_rests), SCENE(late_samples_reach_their_stall),
               SCENE(a_stall_is_known_while_it_goes_on),
               SCENE(code_is_blamed_only_if_it_would_stall_with_a_cpu),
               SCENE(the_kernels_slack_on_a_long_timeout_is_no_stall), SCENE(lost_time_is_no_stall),
               SCENE(a_callback_between_two_counted_waits_is_no_stall),
               SCENE(with_no_look_a_socket_gets_a_bound_from_the_next_poll_only),
               cmocka_unit_test(percentiles_are_within_a_sixteenth),
               cmocka_unit_test(summaries_change_no_result),
               cmocka_unit_test(a_summary_stands_in_for_the_events))
