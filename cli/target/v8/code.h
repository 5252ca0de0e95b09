/* From a place in bytecode or in compiled code to a place in the source. */
#pragma once

#include "cli/target/v8/heap.h"

enum v8_code_kind {
    V8_CODE_OTHER,
    V8_CODE_REGEXP,
    V8_CODE_BASELINE,
    V8_CODE_OPTIMIZED, /* by Maglev or TurboFan */
};

struct v8_code {
    enum v8_code_kind kind;
    v8_value object;
    uint64_t start;
    v8_value bytecode; /* of baseline code */
    v8_value shared;   /* of optimized code: the outermost function */
};

/* What recent searches found; each is checked when used. Start with zeroes. */
struct v8_code_hints {
    uint64_t starts[16381]; /* of the code that last covered a stretch of addresses */
    uint64_t isolate;
    v8_value map; /* of the objects that hold instructions, in that isolate */
};

/* The compiled code around `pc`. */
bool v8_code_find(const struct v8_heap *heap, struct v8_code_hints *hints, uint64_t isolate, uint64_t pc,
                  struct v8_code *code);

/* The bytecode that this is, or that this baseline code or interpreter data holds; else 0. */
v8_value v8_bytecode_in(const struct v8_heap *heap, v8_value holder);

/* The offset in the source of the bytecode at `offset`, or -1. */
int64_t v8_bytecode_position(const struct v8_heap *heap, v8_value bytecode, int64_t offset);

/* V8's table of how long each bytecode is: `count` plain ones, then as many wide and as many extra wide. */
struct v8_bytecode_sizes {
    const uint8_t *sizes;
    size_t count;
};

/* The offset of the bytecode that baseline code runs at `pc`, or -1. */
int64_t v8_baseline_offset(const struct v8_heap *heap, const struct v8_bytecode_sizes *sizes,
                           const struct v8_code *code, uint64_t pc);

struct v8_place {
    v8_value shared;
    int64_t position; /* -1 if unknown */
};

/* The functions that optimized code runs at `pc`, innermost first. Returns how many: at least one. */
size_t v8_optimized_places(const struct v8_heap *heap, const struct v8_code *code, uint64_t pc,
                           struct v8_place *places, size_t capacity);

/*
 * The offset of the innermost function's bytecode whose call is under way at `pc`, or -1. Maglev gives most
 * of a loop's body the position of the loop's head, but must know this exactly in order to deoptimize.
 */
int64_t v8_maglev_call_offset(const struct v8_heap *heap, const struct v8_code *code, uint64_t pc);
