#include "cli/base/clock.h"
#include "cli/target/v8/function.h"
#include "tests/unit/made_up_heap.h"
#include "tests/unit/unit.h"

static void assert_frame(const struct stack_sample *sample, size_t index, const char *expected)
{
    const struct stack_frame *frame = stack_sample_frame(sample, index);
    g_autofree char *actual =
        g_strdup_printf("%s %s:%d:%d named at %d:%d%s", frame->at.function, frame->at.file,
                        (int)frame->at.line, (int)frame->at.column, (int)frame->name_line,
                        (int)frame->name_column, frame->inlined ? " inlined" : "");
    assert_string_equal(actual, expected);
}

static void frames_are_named_through_every_kind_of_string_and_a_moved_closure(void **)
{
    static struct made_up_heap heap;
    made_up_heap_build(&heap);
    g_autoptr(StackSample) sample = made_up_heap_sample(&heap, &made_up_layout);
    assert_int_equal(sample->frames->len, 3);
    assert_frame(sample, 0, "inner /a b.js:2:3 named at 1:10 inlined");
    assert_frame(sample, 1, "outer /a b.js:4:15 named at 4:1");
    assert_frame(sample, 2, "outer /a b.js:4:17 named at 4:1");
    assert_true(sample->progress.known);
}

static void a_frame_whose_closure_is_gone_is_named_by_its_code(void **)
{
    static struct made_up_heap heap;
    made_up_heap_build(&heap);
    *word_at(&heap, heap.closure - 1) = 0;
    g_autoptr(StackSample) sample = made_up_heap_sample(&heap, &made_up_layout);
    assert_int_equal(sample->frames->len, 3);
    assert_frame(sample, 2, "outer /a b.js:4:17 named at 4:1");
}

static void searches_in_vain_stop_until_time_has_passed(void **)
{
    static struct made_up_heap heap;
    static struct v8_owner_hints hints;
    made_up_heap_build(&heap);
    struct stack_copy memory = stack_copy_of(HEAP_BASE, heap.words, sizeof heap.words, NULL);
    const struct v8_heap v8 = {&made_up_layout, &memory.memory};
    v8_value outer = v8_closure_shared(&v8, heap.closure), bytecode = v8_function_bytecode(&v8, outer);
    for (int i = 0; i < 200000; i++)
        assert_int_equal(v8_bytecode_owner(&v8, &hints, HEAP_BASE, bytecode + V8_WORD), 0);
    /* What they passed on the way needs no search. */
    assert_int_equal(v8_bytecode_owner(&v8, &hints, HEAP_BASE, bytecode), outer);
    memset(hints.functions, 0, sizeof hints.functions);
    assert_int_equal(v8_bytecode_owner(&v8, &hints, HEAP_BASE, bytecode), 0);
    v8_owner_hints_age(&hints, NS_PER_S);
    assert_int_equal(v8_bytecode_owner(&v8, &hints, HEAP_BASE, bytecode), outer);
}

static void damage_never_yields_a_place_outside_the_script(void **)
{
    static struct made_up_heap heap;
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    for (int round = 0; round < 3000; round++) {
        made_up_heap_build(&heap);
        /* Pointers in the wrong places make cycles and confuse types. */
        for (int i = 0; i < 4; i++)
            heap.words[g_rand_int_range(random, 0, heap.used)] =
                HEAP_BASE + g_rand_int_range(random, 0, heap.used) * V8_WORD + 1;
        g_autoptr(StackSample) sample = made_up_heap_sample(&heap, &made_up_layout);
        for (size_t i = 0; i < sample->frames->len; i++)
            assert_in_range(stack_sample_frame(sample, i)->at.line, 0, 56);
    }
}

static void a_string_that_contains_itself_is_refused(void **)
{
    static struct made_up_heap heap;
    v8_value cons = OBJECT(&heap, 41, SMI(100), 0, 0);
    *word_at(&heap, cons - 1 + 16) = *word_at(&heap, cons - 1 + 24) = cons;
    struct stack_copy memory = stack_copy_of(HEAP_BASE, heap.words, sizeof heap.words, NULL);
    assert_null(v8_string(&(struct v8_heap){&made_up_layout, &memory.memory}, cons, 1000));
}

RUN_UNIT_TESTS(cmocka_unit_test(frames_are_named_through_every_kind_of_string_and_a_moved_closure),
               cmocka_unit_test(a_frame_whose_closure_is_gone_is_named_by_its_code),
               cmocka_unit_test(searches_in_vain_stop_until_time_has_passed),
               cmocka_unit_test(damage_never_yields_a_place_outside_the_script),
               cmocka_unit_test(a_string_that_contains_itself_is_refused))
