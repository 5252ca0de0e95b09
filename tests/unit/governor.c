#include "cli/record/bpf/governor.h"
#include "cli/base/clock.h"
#include "tests/unit/unit.h"

/* The level after ten seconds under a limit of 5%. Both are percentages of one core. */
static enum level level_for(double cpu_percent, double probes_percent)
{
    const uint64_t step_ns = 10 * NS_PER_MS;
    struct governor governor;
    uint64_t cost_ns[LEVEL_COUNT] = {}, cpu_ns = 0;
    enum level level = LEVEL_FULL;
    governor_start(&governor, 5, NS_PER_S);
    for (uint64_t now_ns = NS_PER_S + step_ns; now_ns < 11 * NS_PER_S && level == LEVEL_FULL;
         now_ns += step_ns) {
        cpu_ns += (uint64_t)((double)step_ns * cpu_percent / 100);
        cost_ns[LEVEL_NO_ENDS] += (uint64_t)((double)step_ns * probes_percent / 100);
        governor_weigh(&governor, cpu_ns, now_ns);
        level = governor_choose(&governor, level, cost_ns, -1, now_ns);
    }
    return level;
}

static void the_limit_follows_the_cpu_time_that_a_process_gets(void **)
{
    assert_int_equal(level_for(100, 3), LEVEL_FULL);
    assert_int_equal(level_for(50, 3), LEVEL_POOL_AND_GC);
    assert_int_equal(level_for(400, 6), LEVEL_POOL_AND_GC);
}

static void a_quiet_process_keeps_its_probes(void **)
{
    assert_int_equal(level_for(2, 0.8), LEVEL_FULL);
}

static void one_gc_in_a_burst_does_not_cost_the_gc_probes(void **)
{
    struct governor governor;
    const uint64_t cost_ns[LEVEL_COUNT] = {[LEVEL_NO_ENDS] = 20 * NS_PER_MS,
                                           [LEVEL_POOL_AND_GC] = 30 * NS_PER_US};
    governor_start(&governor, 5, NS_PER_S);
    assert_int_equal(governor_choose(&governor, LEVEL_FULL, cost_ns, -1, NS_PER_S + NS_PER_MS),
                     LEVEL_POOL_AND_GC);
}

RUN_UNIT_TESTS(cmocka_unit_test(one_gc_in_a_burst_does_not_cost_the_gc_probes),
               cmocka_unit_test(the_limit_follows_the_cpu_time_that_a_process_gets),
               cmocka_unit_test(a_quiet_process_keeps_its_probes))
