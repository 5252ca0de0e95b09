/*
 * Finds a function by its bytecode, which seldom moves. A frame's closure is often young, and then is gone
 * from its place after a few milliseconds of allocation.
 */
#pragma once

#include "cli/target/v8/heap.h"

/* What recent searches found. Start with zeroes. */
struct v8_owner_hints {
    v8_value functions[32749]; /* by the address of their bytecode */
    int64_t script_list;       /* its offset in an isolate */
    uint64_t visits_owed, repaid_ns;
};

/* Searches are paid for in time that passes, since a slow one makes the next samples late, which need more.
 */
void v8_owner_hints_age(struct v8_owner_hints *hints, uint64_t now_ns);

/* The SharedFunctionInfo, or 0. This may have to look at every function of the isolate. */
v8_value v8_bytecode_owner(const struct v8_heap *heap, struct v8_owner_hints *hints, uint64_t isolate,
                           v8_value bytecode);
