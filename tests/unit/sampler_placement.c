#include "cli/record/sampler_placement.h"
#include "tests/unit/unit.h"

struct step {
    cpu_set_t busy, result;
};

enum {
    STEPS = 3
};

static void *take_steps(void *steps)
{
    struct sampler_placement placement = {};
    for (struct step *step = steps; step < (struct step *)steps + STEPS; step++) {
        sampler_placement_avoid(&placement, &step->busy);
        sched_getaffinity(0, sizeof step->result, &step->result);
    }
    return NULL;
}

static void a_busy_cpu_is_avoided_unless_all_are_busy(void **)
{
    cpu_set_t all, others, after;
    assert_int_equal(sched_getaffinity(0, sizeof all, &all), 0);
    struct step steps[STEPS] = {[1].busy = all};
    CPU_SET(sched_getcpu(), &steps[0].busy);
    CPU_XOR(&others, &all, &steps[0].busy);
    g_thread_join(g_thread_new("sampler", take_steps, steps));
    assert_true(CPU_EQUAL(&steps[0].result, CPU_COUNT(&others) ? &others : &all));
    assert_true(CPU_EQUAL(&steps[1].result, &all) && CPU_EQUAL(&steps[2].result, &all));
    sched_getaffinity(0, sizeof after, &after);
    assert_true(CPU_EQUAL(&after, &all));
}

RUN_UNIT_TESTS(cmocka_unit_test(a_busy_cpu_is_avoided_unless_all_are_busy))
