#include "cli/target/v8/progress.h"

enum {
    ENVIRONMENT_INDEX = 32, /* in a context's embedder data */
    ENVIRONMENT_WORDS = 512,
    FINISHED_MICROTASKS = 40, /* in V8's MicrotaskQueue */
};

/* Node's arrays that are shared with JS, in the order in which its Environment holds them, by their lengths.
 */
enum {
    ASYNC_ID_FIELDS = 4,
    IMMEDIATE_FIELDS = 3,
    TIMEOUT_FIELDS = 1,
};

enum {
    EXECUTION_ASYNC_ID = 0,
    ASYNC_ID_COUNTER = 2,
};

/* Each starts with the isolate, its length, an offset of 0 and its address. Returns that, for the next one.
 */
static uint64_t next_shared_array(const uint64_t *words, size_t *at, uint64_t isolate, uint64_t length)
{
    for (size_t i = *at; i + 3 < ENVIRONMENT_WORDS; i++)
        if (words[i] == isolate && words[i + 1] == length && words[i + 2] == 0) {
            *at = i + 4;
            return words[i + 3];
        }
    return 0;
}

bool progress_find(const struct v8_heap *heap, uint64_t isolate, v8_value closure,
                   struct progress_counters *counters)
{
    const struct v8_layout *layout = heap->layout;
    v8_value context = v8_field(heap, closure, layout->function_context);
    v8_value native = v8_field(heap, v8_field(heap, context, 0), layout->map_native_context);
    int type = v8_type(heap, native);
    if (type < layout->first_context_type || type > layout->last_context_type)
        return false;
    uint64_t environment =
        v8_element(heap, v8_field(heap, native, layout->context_embedder_data), ENVIRONMENT_INDEX);
    uint64_t words[ENVIRONMENT_WORDS];
    for (size_t i = 0; i < ENVIRONMENT_WORDS; i++)
        words[i] = memory_word(heap->memory, environment + i * V8_WORD);

    size_t at = 0;
    counters->async_ids = next_shared_array(words, &at, isolate, ASYNC_ID_FIELDS);
    counters->immediates = next_shared_array(words, &at, isolate, IMMEDIATE_FIELDS);
    counters->timers = next_shared_array(words, &at, isolate, TIMEOUT_FIELDS);
    /* The queue's address follows the last slot of the context. */
    int64_t slots = v8_integer(v8_field(heap, native, V8_WORD));
    uint64_t queue = v8_field(heap, native, V8_ARRAY_HEADER + slots * V8_WORD);
    counters->microtasks = queue && queue % V8_WORD == 0 ? queue + FINISHED_MICROTASKS : 0;
    return counters->async_ids && counters->microtasks;
}

static uint64_t whole_number(double value)
{
    return value >= 0 && value < 0x1p63 ? (uint64_t)value : 0;
}

static uint64_t read_count(struct memory *memory, uint64_t address)
{
    int32_t count;
    return memory->read(memory, address, &count, sizeof count) && count > 0 ? count : 0;
}

struct js_progress progress_read(struct memory *memory, const struct progress_counters *counters)
{
    double ids[ASYNC_ID_FIELDS];
    uint64_t microtasks;
    if (!memory->read(memory, counters->async_ids, ids, sizeof ids) ||
        !memory->read(memory, counters->microtasks, &microtasks, sizeof microtasks))
        return (struct js_progress){};
    return (struct js_progress){
        .known = true,
        .async_id = whole_number(ids[EXECUTION_ASYNC_ID]),
        .async_ids_made = whole_number(ids[ASYNC_ID_COUNTER]),
        .microtasks = microtasks,
        .timers = read_count(memory, counters->timers),
        .immediates = read_count(memory, counters->immediates),
    };
}
