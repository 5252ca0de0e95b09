#include "cli/model/stack.h"
#include "cli/target/demangle.h"
#include "tests/unit/unit.h"

static GByteArray *encoded(const struct stack_sample *sample)
{
    GByteArray *bytes = g_byte_array_new();
    stack_sample_encode(sample, bytes);
    return bytes;
}

static GByteArray *example(void)
{
    g_autoptr(StackSample) sample = stack_sample_new();
    sample->time_ns = UINT64_MAX;
    sample->state = THREAD_IN_SYSCALL;
    sample->descriptor = "pipe:[7]";
    sample->progress.microtasks = 300;
    stack_sample_add(sample, &(struct stack_frame){});
    stack_sample_add(
        sample, &(struct stack_frame){FRAME_JS, 1, {"bad\xff", "a.ts", 3, 4}, {"a", "a.js", 1, 900}, 1, 880});
    return encoded(sample);
}

static void a_sample_survives_being_stored(void **)
{
    g_autoptr(GByteArray) bytes = example();
    g_autoptr(StackSample) sample = stack_sample_decode(bytes->data, bytes->len);
    assert_true(sample->time_ns == UINT64_MAX && sample->progress.microtasks == 300 && !sample->problem);
    assert_string_equal(sample->descriptor, "pipe:[7]");
    assert_int_equal(sample->frames->len, 2);
    assert_string_equal(stack_sample_frame(sample, 1)->at.function, "bad\uFFFD");
    assert_int_equal(stack_sample_frame(sample, 1)->generated.column, 900);
}

/* These bytes must mean the same to every later version. */
static void fields_and_values_of_a_later_version_are_skipped(void **)
{
    static const uint8_t bytes[] = {100, 9, 101, 2, 'h', 'i', 14, 99, 6, 42, 1, 5, 0, 1, 5, 1, 'f'};
    g_autoptr(StackSample) sample = stack_sample_decode(bytes, sizeof bytes);
    assert_int_equal(sample->state, THREAD_NOT_SEEN);
    assert_int_equal(sample->tid, 42);
    assert_int_equal(stack_sample_frame(sample, 0)->kind, FRAME_JS);
    assert_string_equal(stack_sample_frame(sample, 0)->at.function, "f");
}

static void damaged_bytes_are_refused_or_give_a_sample_that_can_be_stored_again(void **)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(11);
    int refused = 0;
    for (int round = 0; round < 5000; round++) {
        g_autoptr(GByteArray) bytes = example();
        bytes->data[g_rand_int_range(random, 0, bytes->len)] = g_rand_int(random);
        size_t size = g_rand_int_range(random, 1, bytes->len + 1);
        g_autofree void *exact = g_memdup2(bytes->data, size);
        g_autoptr(StackSample) sample = stack_sample_decode(exact, size);
        refused += !sample;
        if (!sample)
            continue;
        g_autoptr(GByteArray) first = encoded(sample);
        g_autoptr(StackSample) again = stack_sample_decode(first->data, first->len);
        g_autoptr(GByteArray) second = encoded(again);
        assert_int_equal(first->len, second->len);
        assert_memory_equal(first->data, second->data, first->len);
    }
    assert_in_range(refused, 1, 4999);
}

static void frames_past_the_limit_mark_the_sample(void **)
{
    g_autoptr(StackSample) sample = stack_sample_new();
    for (int i = 0; i <= STACK_MAX_FRAMES; i++) {
        assert_false(sample->truncated);
        stack_sample_add(sample, &(struct stack_frame){});
    }
    assert_true(sample->truncated && sample->frames->len == STACK_MAX_FRAMES);
}

static void native_names_are_demangled_and_short(void **)
{
    static const char *const cases[][2] = {
        {"uv__io_poll.part.0", "uv__io_poll"},
        {"_ZN4node2fsL4ReadERKN2v820FunctionCallbackInfoINS1_5ValueEEE", "node::fs::Read"},
        {"_ZN2v88internal12_GLOBAL__N_16InvokeEPNS0_7IsolateE.cold", "v8::internal::Invoke"},
        {"_ZN1a3getIiEEPcT_", "a::get"},
        {"_ZNK1aIiE4sizeEv", "a::size"},
        {"_ZN1alsEi", "a::operator<<"},
        {"_ZZ3runvENKUliE_clEi", "run::{lambda#1}::operator()"},
        {"_Znwm", "operator new"},
        {"_Zbroken", "_Zbroken"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *name = demangle(cases[i][0]);
        assert_string_equal(name, cases[i][1]);
    }
}

RUN_UNIT_TESTS(cmocka_unit_test(a_sample_survives_being_stored),
               cmocka_unit_test(fields_and_values_of_a_later_version_are_skipped),
               cmocka_unit_test(damaged_bytes_are_refused_or_give_a_sample_that_can_be_stored_again),
               cmocka_unit_test(frames_past_the_limit_mark_the_sample),
               cmocka_unit_test(native_names_are_demangled_and_short))
