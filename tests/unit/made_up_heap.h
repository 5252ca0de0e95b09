/* A small V8 heap and stack, laid out as in Node 22, for tests to read and to damage. */
#pragma once

#include "cli/target/v8/frames.h"
#include "cli/target/v8/progress.h"

enum {
    HEAP_BASE = 0x100000,
    HEAP_WORDS = 1024,
};

static const struct v8_layout made_up_layout = {
    .function_type = 2066,
    .shared_type = 274,
    .shared_wrapper_type = 195,
    .script_type = 167,
    .debug_info_type = 154,
    .scope_info_type = 272,
    .code_type = 206,
    .instruction_stream_type = 210,
    .bytecode_type = 205,
    .interpreter_data_type = 207,
    .context_cell_type = -1,
    .weak_list_type = 287,
    .first_context_type = 190,
    .last_context_type = 199,
    .map_instance_type = 12,
    .map_native_context = 32,
    .context_embedder_data = 48,
    .function_shared = 32,
    .function_context = 40,
    .shared_name = 16,
    .shared_script = 32,
    .scope_first_variable_index = 3,
    .script_name = 16,
    .script_source = 8,
    .bytecode_data = 64,
    .bytecode_wrapper = 16,
    .code_wrapper = 24,
    .code_flags = 48,
    .code_start = 40,
    .code_size = 52,
    .instruction_stream_header = 32,
    .deopt_literals_index = 2,
    .deopt_shared_index = 6,
    .deopt_inlining_index = 7,
    .baseline_kind = 10,
    .wasm_frame = 4,
    .builtin_exit_frame = 26,
    .api_exit_frame = 27,
};

struct made_up_heap {
    uint64_t words[HEAP_WORDS];
    size_t used;
    struct machine_frame frames[2]; /* optimized code with an inlined call, then baseline code */
    v8_value closure;
};

#define SMI(value) ((uint64_t)(value) << 32)
#define PLACE(heap, ...) place_words(heap, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}) / 8)
#define OBJECT(heap, type, ...) (PLACE(heap, made_up_map(heap, type), __VA_ARGS__) + 1)

static inline uint64_t place_words(struct made_up_heap *heap, const uint64_t *words, size_t count)
{
    memcpy(heap->words + heap->used, words, count * sizeof *words);
    heap->used += count;
    return HEAP_BASE + (heap->used - count) * sizeof *words;
}

static inline uint64_t *word_at(struct made_up_heap *heap, uint64_t address)
{
    return &heap->words[(address - HEAP_BASE) / V8_WORD];
}

static inline v8_value made_up_map(struct made_up_heap *heap, int type)
{
    return PLACE(heap, 1, SMI(type), 0, 0, 0) + 1;
}

/* A byte array, or a string of one-byte characters. */
static inline v8_value made_up_bytes(struct made_up_heap *heap, int type, const void *bytes, size_t size)
{
    v8_value object = OBJECT(heap, type, SMI(size));
    memcpy(heap->words + heap->used, bytes, size);
    heap->used += size / V8_WORD + 1;
    return object;
}

static inline v8_value made_up_string(struct made_up_heap *heap, const char *text)
{
    return made_up_bytes(heap, 8, text, strlen(text));
}

static inline v8_value made_up_script(struct made_up_heap *heap)
{
    static const char first[] = "function inner() {\r\n  spin();\n}\n",
                      second[] = "..outer = () => inner();\n";
    uint64_t characters = made_up_string(heap, first) - 1 + V8_ARRAY_HEADER;
    v8_value external = OBJECT(heap, 42, SMI(strlen(first)), 0, characters);
    v8_value sliced = OBJECT(heap, 43, SMI(strlen(second) - 2), made_up_string(heap, second), SMI(2));
    v8_value source = OBJECT(heap, 41, SMI(strlen(first) + strlen(second) - 2), external, sliced);
    v8_value name = OBJECT(heap, 45, SMI(20), made_up_string(heap, "file:///a%20b.js?v=2"));
    return OBJECT(heap, 167, source, name, 0, 0, 0, 0, 0, SMI(7), 0, 0, 0, name, 0, 0,
                  made_up_string(heap, "a.map"));
}

static inline v8_value made_up_function(struct made_up_heap *heap, v8_value script, v8_value bytecode,
                                        const char *name, const char *inferred, int start)
{
    v8_value scope = OBJECT(heap, 272, 0, 0, SMI(1), made_up_string(heap, "local"), 0,
                            made_up_string(heap, name), 0, made_up_string(heap, inferred), SMI(start));
    return OBJECT(heap, 274, bytecode, scope, 0, script);
}

/* Returns where its 64 bytes of instructions start. */
static inline uint64_t made_up_code(struct made_up_heap *heap, int kind, v8_value data, v8_value table)
{
    v8_value code = OBJECT(heap, 206, data, table, 0, 0, 0, SMI(64) | kind), map = made_up_map(heap, 210);
    heap->used += -heap->used % 4;
    uint64_t start = PLACE(heap, map, code, 0, 0) + 32;
    *word_at(heap, code - 1 + 40) = start;
    heap->used += 8;
    return start;
}

static inline void made_up_heap_build(struct made_up_heap *heap)
{
    *heap = (struct made_up_heap){};
    uint64_t root = PLACE(heap, 0); /* the isolate is at HEAP_BASE */
    v8_value script = made_up_script(heap);
    /* Bytecodes 0 and 4 stand at offsets 46 and 48 in the source; the first has a prefix. */
    v8_value positions = made_up_bytes(heap, 212, (uint8_t[]){2, 0xbc, 1, 8, 8}, 5);
    v8_value bytecode = OBJECT(heap, 205, SMI(6), 0, positions, 0, 0, 0, 0, 0x0200000200);
    v8_value inner = made_up_function(heap, script, 0, "inner", "", 14);
    v8_value outer = made_up_function(heap, script, bytecode, "", "outer", 40);
    *word_at(heap, script - 1 + 88) = OBJECT(heap, 247, SMI(2), inner | 2, outer | 2);
    *word_at(heap, root) = OBJECT(heap, 287, SMI(2), SMI(2), 3, script | 2);

    /* All of the code is at offset 22 of the first inlined function, which is called at offset 46. */
    v8_value inlined = made_up_bytes(heap, 212, (uint8_t[]){2, 0xdc, 0x80, 0x80, 0x80, 0x10}, 6);
    v8_value inlinings = made_up_bytes(heap, 212, (uint64_t[]){47 << 1, 0}, 16);
    v8_value data = OBJECT(heap, 211, SMI(14), 0, SMI(1), OBJECT(heap, 247, SMI(1), inner), 0, 0, 0,
                           OBJECT(heap, 195, outer), inlinings, 0, 0, 0, SMI(0), 0, SMI(60));
    uint64_t optimized = made_up_code(heap, 11, data, inlined);
    PLACE(heap, SMI(1), 1 | 1 << 4 | 1 << 7, 21 | 1 << 8 | 61 << 16); /* one safepoint */
    uint64_t baseline = made_up_code(heap, 10, bytecode, made_up_bytes(heap, 212, (uint8_t[]){8, 10, 20}, 3));

    v8_value environment = PLACE(heap, HEAP_BASE, 4, 0, HEAP_BASE, HEAP_BASE, 3, 0, HEAP_BASE);
    v8_value embedder = OBJECT(heap, 256, SMI(33), [2 + 32] = environment);
    v8_value context = OBJECT(heap, 195, SMI(5), 0, 0, 0, 0, embedder, HEAP_BASE);
    *word_at(heap, *word_at(heap, context - 1) - 1 + 32) = context;
    v8_value closure = heap->closure = OBJECT(heap, 2066, 0, 0, 0, outer, context);
    v8_value moved_closure = PLACE(heap, closure - 1) + 1;

    uint64_t sp = PLACE(heap, moved_closure, context, 0, 0);
    heap->frames[0] = (struct machine_frame){optimized + 20, sp, sp + 16};
    sp = PLACE(heap, 0, bytecode, 0, closure, context, 0, 0);
    heap->frames[1] = (struct machine_frame){baseline + 20, sp, sp + 40};
}

static inline bool is_made_up(void *, uint64_t address)
{
    return address - HEAP_BASE < HEAP_WORDS * V8_WORD;
}

static inline void keep_frame(void *sample, const struct stack_frame *frame, const struct v8_script *)
{
    stack_sample_add(sample, frame);
}

static inline struct stack_sample *made_up_heap_sample(const struct made_up_heap *heap,
                                                       const struct v8_layout *layout)
{
    static const uint8_t bytecode_sizes[] = {1, 1, 2, 1, 1, 3, 1, 1, 5};
    struct stack_sample *sample = stack_sample_new();
    struct stack_copy memory = stack_copy_of(HEAP_BASE, heap->words, sizeof heap->words, NULL);
    struct v8_build build = {.bytecode_sizes = {bytecode_sizes, 3}};
    struct v8_code_hints hints = {};
    struct registers registers = {};
    struct v8_owner_hints owners = {};
    struct v8_walk walk = {.build = &build,
                           .heap = {layout, &memory.memory},
                           .scripts = v8_scripts_new(),
                           .hints = &hints,
                           .owners = &owners,
                           .isolate = HEAP_BASE,
                           .stack = &memory.memory,
                           .registers = &registers,
                           .is_generated = is_made_up,
                           .emit = keep_frame,
                           .context = sample};
    for (size_t i = 0; i < G_N_ELEMENTS(heap->frames); i++)
        v8_name_frame(&walk, &heap->frames[i]);
    struct progress_counters counters = {};
    if (progress_find(&walk.heap, HEAP_BASE, walk.outermost_closure, &counters))
        sample->progress = progress_read(&memory.memory, &counters);
    v8_scripts_free(walk.scripts);
    return sample;
}
