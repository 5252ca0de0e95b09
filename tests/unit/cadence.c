#include "cli/record/cadence.h"
#include "tests/unit/unit.h"

enum {
    PID = 100,
    START_MS = 1000
};

static void feed(struct model *model, struct event event)
{
    event.time_ns = START_MS * NS_PER_MS;
    event.pid = event.tid = PID;
    model_feed(model, &event);
}

static struct model *polling_loop(bool is_bpf)
{
    struct model *model = model_new();
    g_autoptr(GString) info = process_info_encode(&(struct process_info){.is_bpf = is_bpf});
    feed(model, (struct event){.type = EVENT_PROCESS, .data = info->str, .size = info->len});
    feed(model, (struct event){.type = EVENT_PHASE, .kind = PHASE_MAIN});
    feed(model, (struct event){.type = EVENT_RUN, .id = 0x1000});
    feed(model, (struct event){.type = EVENT_POLL});
    return model;
}

static uint64_t period_ms(const struct model *model, uint32_t threshold_ms, int elapsed_ms)
{
    return cadence_period_ns(model, threshold_ms, (START_MS + elapsed_ms) * NS_PER_MS) / NS_PER_MS;
}

static void a_busy_loop_is_looked_at_when_it_would_become_suspect(void **)
{
    g_autoptr(Model) model = polling_loop(false);
    assert_int_equal(period_ms(model, 100, 0), 20);
    assert_int_equal(period_ms(model, 100, 6), 14);
    assert_int_equal(period_ms(model, 100, 15), 10);
    assert_int_equal(period_ms(model, 100, 500), 10);
    assert_int_equal(period_ms(model, 10, 0), 10);
    assert_int_equal(period_ms(model, 1000, 100), 20);
}

static void a_waiting_loop_is_calm_until_it_oversleeps(void **)
{
    g_autoptr(Model) model = polling_loop(false);
    feed(model, (struct event){.type = EVENT_WAIT, .timeout_ms = 500});
    assert_int_equal(period_ms(model, 100, 499), 20);
    assert_int_equal(period_ms(model, 100, 530), 10);
}

static void ebpf_keeps_the_quick_pace(void **)
{
    g_autoptr(Model) model = polling_loop(true);
    assert_int_equal(period_ms(model, 100, 0), 10);
}

RUN_UNIT_TESTS(cmocka_unit_test(a_busy_loop_is_looked_at_when_it_would_become_suspect),
               cmocka_unit_test(a_waiting_loop_is_calm_until_it_oversleeps),
               cmocka_unit_test(ebpf_keeps_the_quick_pace))
