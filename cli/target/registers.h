/* A thread's registers at one instant. Only x86-64 can be sampled. */
#pragma once

#include <stdint.h>

/* As DWARF numbers them. */
enum {
    REGISTER_FP = 6,
    REGISTER_SP = 7,
    REGISTER_BYTECODE_OFFSET = 9, /* what V8's interpreter keeps in r9 and r12 */
    REGISTER_BYTECODE = 12,
    REGISTER_COUNT = 16,
};

struct registers {
    uint64_t pc;
    uint64_t general[REGISTER_COUNT]; /* 0 where unknown */
    bool pc_is_return;                /* the pc follows a call or system call that is under way */
};
