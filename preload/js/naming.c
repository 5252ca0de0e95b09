#include "preload/js/naming.h"

#include <string.h>

#include "preload/js/heap.h"

/* Functions and code move only in a full collection. Every key holds this count, so one drops them all. */
static thread_local uint64_t full_collections;

static void on_full_collection(v8_isolate, unsigned, unsigned)
{
    full_collections++;
}

void naming_start(struct naming *naming, js_value hook)
{
    naming->hook_script = v8_function_script_id(hook);
    v8_add_gc_epilogue(engine.isolate, on_full_collection, V8_GC_ALL_BUT_SCAVENGES);
}

enum {
    ABOUT_FUNCTION = STACK_OUTERMOST_OWN + 1,
    ABOUT_RENAMING
};

static uint64_t key_with(uint64_t key, uint64_t word)
{
    key = (key ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return key ^ key >> 29;
}

static uint64_t key_about(int subject)
{
    return key_with(full_collections << 8, subject + 1);
}

#define ANSWER_TO(naming, key)                                                                               \
    (&(naming)->answers[(key) % (sizeof(naming)->answers / sizeof *(naming)->answers)])

static bool recall(const struct naming *naming, uint64_t key, js_site_id *site)
{
    *site = ANSWER_TO(naming, key)->site;
    return ANSWER_TO(naming, key)->key == key;
}

static js_site_id remember(struct naming *naming, uint64_t key, js_site_id site)
{
    ANSWER_TO(naming, key)->key = key;
    return ANSWER_TO(naming, key)->site = site;
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_nodes(const char *file)
{
    return starts_with(file, "node:");
}

static js_site_id add_site(struct naming *naming, js_value function_name, js_value file_name,
                           struct v8_location location, uint8_t flags)
{
    char function[JS_MAX_FUNCTION_SIZE], file[JS_MAX_FILE_SIZE];
    js_text(function_name, function, sizeof function);
    js_text(file_name, file, sizeof file);
    /* The name of such a module is its source, which a trace must not hold. */
    if (starts_with(file, "data:"))
        file[strlen("data:")] = '\0';
    return site_table_add(&naming->table,
                          &(struct site_description){function, file, location.line + 1, location.column + 1,
                                                     flags | (is_nodes(file) ? JS_SITE_INTERNAL : 0)});
}

js_site_id site_of_function(struct naming *naming, js_value function)
{
    for (; function && v8_is_function(function); function = v8_bound_target(function)) {
        int script = v8_function_script_id(function);
        if (!script)
            continue;
        uint64_t key = key_with(key_about(ABOUT_FUNCTION), heap_function_identity(function));
        js_site_id site;
        if (recall(naming, key, &site))
            return site;
        struct v8_script_origin origin = v8_function_origin(function);
        struct v8_location location = {v8_function_line(function), v8_function_column(function)};
        js_value file = origin.fields[origin.fields[0] == engine.isolate];
        uint8_t flags = script == naming->hook_script ? JS_SITE_INTERNAL : 0;
        return remember(naming, key, add_site(naming, v8_function_name(function), file, location, flags));
    }
    return JS_NO_SITE;
}

js_site_id site_of_module(struct naming *naming, js_value file)
{
    return add_site(naming, NULL, file, (struct v8_location){-1, -1}, JS_SITE_MODULE);
}

static bool is_answer(enum stack_question question, js_value frame)
{
    char file[48];
    js_text(v8_frame_file(frame), file, sizeof file);
    switch (question) {
    case STACK_SCHEDULER:
        return !starts_with(file, "node:timers") && strcmp(file, "node:internal/timers") != 0 &&
               strcmp(file, "node:internal/process/task_queues") != 0;
    case STACK_OUTERMOST_OWN:
        /* WebAssembly may as well be Node's: its HTTP client parses with it. */
        return !is_nodes(file) && !starts_with(file, "wasm:");
    default:
        return true;
    }
}

static js_site_id ask_for_stack(struct naming *naming, enum stack_question question, int depth)
{
    js_value trace = v8_stack_trace(engine.isolate, depth, V8_FRAME_NAMES_AND_PLACES);
    int count = trace ? v8_frame_count(trace) : 0;
    bool inwards = question == STACK_OUTERMOST_OWN;
    if (inwards && count == depth)
        return JS_NO_SITE;
    for (int i = 0; i < count; i++) {
        js_value frame = v8_frame(trace, engine.isolate, inwards ? count - 1 - i : i);
        if (is_answer(question, frame))
            return add_site(naming, v8_frame_function(frame), v8_frame_file(frame), v8_frame_location(frame),
                            0);
    }
    return JS_NO_SITE;
}

js_site_id site_on_stack(struct naming *naming, enum stack_question question)
{
    /* A sample has frames that a trace lacks, those of builtins and of the hook; a trace, the inlined ones.
     */
    enum {
        DEEPEST = 64
    };
    static const struct {
        size_t sample;
        int trace;
    } depths[] = {
        [STACK_INNERMOST] = {3, 1}, [STACK_SCHEDULER] = {16, 7}, [STACK_OUTERMOST_OWN] = {DEEPEST, DEEPEST}};

    /* A sample gives only addresses in code and bytecode, at a fraction of the cost of a trace. */
    void *addresses[DEEPEST];
    struct v8_sample sample;
    v8_sample_stack(engine.isolate, &(struct v8_registers){.sp = &sample}, addresses, depths[question].sample,
                    &sample);
    if (sample.frame_count == DEEPEST)
        return JS_NO_SITE;
    if (!sample.frame_count)
        return ask_for_stack(naming, question, depths[question].trace);

    uint64_t key = key_about(question);
    for (size_t i = 0; i < sample.frame_count; i++)
        key = key_with(key, (uintptr_t)addresses[i]);
    js_site_id site;
    return recall(naming, key, &site)
               ? site
               : remember(naming, key, ask_for_stack(naming, question, depths[question].trace));
}

js_site_id site_renamed(struct naming *naming, js_site_id place, js_site_id named, uint8_t flags)
{
    uint64_t key = key_with(key_about(ABOUT_RENAMING), place | (uint64_t)named << 16 | (uint64_t)flags << 32);
    js_site_id site = JS_NO_SITE;
    if (place == JS_NO_SITE || recall(naming, key, &site))
        return site;
    struct site_description description = site_table_describe(&naming->table, place);
    description.function = named == JS_NO_SITE ? "" : site_table_describe(&naming->table, named).function;
    description.flags |= flags;
    return remember(naming, key, site_table_add(&naming->table, &description));
}
