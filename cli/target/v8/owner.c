#include "cli/target/v8/owner.h"

#include "cli/base/clock.h"
#include "cli/target/v8/function.h"

enum {
    ROOTS_SEARCHED = 32 << 10, /* bytes at the start of an isolate */
    LIST_LENGTH = 16,
    LIST_ELEMENTS = 24,
    SCRIPT_FUNCTIONS = 88,
    FIRST_SCRIPTS = 8, /* one of them is sure to be alive */
    MAX_VISITS = 1 << 20,
    MOST_VISITS_OWED = 1 << 18,
    NS_PER_VISIT = 200 * NS_PER_US, /* about a hundred times what one takes */
};

static v8_value listed_script(const struct v8_heap *heap, v8_value list, int64_t index)
{
    return v8_expect(heap, v8_strong(v8_field(heap, list, LIST_ELEMENTS + index * V8_WORD)),
                     heap->layout->script_type);
}

static v8_value script_list_at(const struct v8_heap *heap, uint64_t address)
{
    v8_value list = v8_expect(heap, memory_word(heap->memory, address), heap->layout->weak_list_type);
    for (int64_t i = 0; list && i < MIN(v8_integer(v8_field(heap, list, LIST_LENGTH)), FIRST_SCRIPTS); i++)
        if (listed_script(heap, list, i))
            return list;
    return 0;
}

static v8_value find_script_list(const struct v8_heap *heap, struct v8_owner_hints *hints, uint64_t isolate)
{
    v8_value list = script_list_at(heap, isolate + hints->script_list);
    for (int64_t offset = 0; !list && offset < ROOTS_SEARCHED; offset += V8_WORD) {
        list = script_list_at(heap, isolate + offset);
        hints->script_list = offset;
    }
    return list;
}

void v8_owner_hints_age(struct v8_owner_hints *hints, uint64_t now_ns)
{
    hints->visits_owed -= MIN(hints->visits_owed, (now_ns - hints->repaid_ns) / NS_PER_VISIT);
    hints->repaid_ns = now_ns;
}

static v8_value bytecode_of(const struct v8_heap *heap, v8_value shared)
{
    return v8_expect(heap, shared, heap->layout->shared_type) ? v8_function_bytecode(heap, shared) : 0;
}

static v8_value *hint_for(struct v8_owner_hints *hints, v8_value bytecode)
{
    return &hints->functions[bytecode % G_N_ELEMENTS(hints->functions)];
}

v8_value v8_bytecode_owner(const struct v8_heap *heap, struct v8_owner_hints *hints, uint64_t isolate,
                           v8_value bytecode)
{
    if (bytecode_of(heap, *hint_for(hints, bytecode)) == bytecode)
        return *hint_for(hints, bytecode);
    if (hints->visits_owed > MOST_VISITS_OWED)
        return 0;
    v8_value list = find_script_list(heap, hints, isolate), owner = 0;
    int visits = 0;
    for (int64_t script = v8_integer(v8_field(heap, list, LIST_LENGTH));
         !owner && script-- > 0 && visits++ < MAX_VISITS;) {
        v8_value functions = v8_field(heap, listed_script(heap, list, script), SCRIPT_FUNCTIONS), function;
        /* To the script's end, noting each, since the other frames are likely to be in it too. */
        for (int64_t i = 0; (function = v8_element(heap, functions, i)) && visits++ < MAX_VISITS; i++) {
            v8_value shared = v8_strong(function), its_bytecode = bytecode_of(heap, shared);
            if (its_bytecode)
                *hint_for(hints, its_bytecode) = shared;
            owner = its_bytecode == bytecode ? shared : owner;
        }
    }
    hints->visits_owed += visits;
    return *hint_for(hints, bytecode) = owner;
}
