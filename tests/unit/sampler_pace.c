#include "cli/record/sampler_pace.h"
#include "cli/base/clock.h"
#include "tests/unit/unit.h"

enum {
    THRESHOLD_MS = 100,
    CYCLE_MS = 10
};

struct loop {
    struct sampler_pace pace;
    uint64_t now_ns, idle_ns, iterations, turns_per_ms;
};

/* Runs turns that are busy and then idle, and returns how many samples they would get. */
static double run(struct loop *loop, int turns, int busy_ms, int idle_ms)
{
    double samples = 0;
    loop->now_ns += !loop->now_ns * NS_PER_S;
    while (turns--) {
        uint64_t start_ns = loop->now_ns;
        for (int ms = 0; ms < busy_ms + idle_ms; ms++) {
            loop->now_ns += NS_PER_MS;
            loop->idle_ns += ms < busy_ms ? 0 : NS_PER_MS;
            struct loop_load load = {ms < busy_ms ? start_ns : 0, loop->idle_ns,
                                     loop->iterations += loop->turns_per_ms, false};
            if (loop->now_ns % (CYCLE_MS * NS_PER_MS) == 0)
                sampler_pace_update(&loop->pace, &load, THRESHOLD_MS * NS_PER_MS, loop->now_ns);
            samples += loop->pace.interval_ns ? (double)NS_PER_MS / (double)loop->pace.interval_ns : 0;
        }
    }
    return samples;
}

static void a_healthy_loop_is_never_sampled(void **)
{
    struct loop loop = {};
    assert_true(run(&loop, 1000, 3, 1) + run(&loop, 100, 15, 15) + run(&loop, 1, 0, 5000) == 0);
}

static void a_stall_just_over_the_threshold_gets_enough(void **)
{
    struct loop loop = {};
    assert_in_range(run(&loop, 1, 101, 100), 15, 20);
    /* Also where turns that are long, but not too long, have made the sampler wait. */
    run(&loop, 20, 40, 40);
    assert_true(run(&loop, 20, 40, 40) == 0);
    assert_in_range(run(&loop, 1, 101, 100), 8, 12);
}

static void a_long_stall_backs_off(void **)
{
    struct loop loop = {};
    assert_in_range(run(&loop, 1, 600000, 0), 500, 2000);
    assert_int_equal(loop.pace.reason, SAMPLE_STALL);
}

static void habitual_stalls_get_fewer_until_the_loop_has_been_calm(void **)
{
    struct loop loop = {};
    assert_in_range(run(&loop, 1, 300, 100), 35, 40);
    run(&loop, 10, 300, 100);
    assert_in_range(run(&loop, 1, 300, 100), 12, 16);
    assert_in_range(run(&loop, 1, 101, 100), 7, 10);
    run(&loop, 1, 0, 30000);
    assert_in_range(run(&loop, 1, 300, 100), 35, 40);
}

static void note_costs(struct loop *loop, int samples, uint64_t naming_us)
{
    while (samples--)
        sampler_pace_note_cost(&loop->pace, naming_us * NS_PER_US);
}

static void costly_samples_are_halved_once_that_is_known(void **)
{
    struct loop loop = {};
    note_costs(&loop, 20, 300);
    assert_in_range(run(&loop, 1, 101, 100), 15, 20);
    note_costs(&loop, 20, 300);
    assert_in_range(run(&loop, 1, 101, 100), 7, 10);
    run(&loop, 10, 300, 100);
    assert_in_range(run(&loop, 1, 101, 100), 3, 5);
    note_costs(&loop, 50, 60);
    note_costs(&loop, 3, 50000);
    assert_in_range(run(&loop, 1, 101, 100), 7, 10);
}

static void a_loop_that_is_full_of_real_work_is_sampled_lightly(void **)
{
    struct loop loop = {.turns_per_ms = 1};
    assert_in_range(run(&loop, 2000, 1, 0), 90, 100);
}

static void spinning_backs_off_even_if_it_comes_and_goes(void **)
{
    struct loop loop = {.turns_per_ms = 500};
    assert_in_range(run(&loop, 800, 1, 0), 300, 500);
    assert_int_equal(loop.pace.reason, SAMPLE_SATURATED);
    double samples = 0;
    for (int i = 0; i < 100; i++)
        samples = run(&loop, 500, 1, 0) + run(&loop, 1, 0, 500);
    assert_in_range(samples, 1, 10);
    assert_int_equal(loop.pace.interval_ns, 0);
}

RUN_UNIT_TESTS(cmocka_unit_test(a_healthy_loop_is_never_sampled),
               cmocka_unit_test(a_stall_just_over_the_threshold_gets_enough),
               cmocka_unit_test(a_long_stall_backs_off),
               cmocka_unit_test(habitual_stalls_get_fewer_until_the_loop_has_been_calm),
               cmocka_unit_test(costly_samples_are_halved_once_that_is_known),
               cmocka_unit_test(a_loop_that_is_full_of_real_work_is_sampled_lightly),
               cmocka_unit_test(spinning_backs_off_even_if_it_comes_and_goes))
