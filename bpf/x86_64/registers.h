/* The registers at a probe. Their layout is the kernel's ABI. */
#pragma once

#include <stdint.h>

struct pt_regs {
    uint64_t r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di, orig_ax, ip, cs, flags, sp, ss;
};

#define SECOND_ARGUMENT(registers) ((registers)->si)
#define THIRD_ARGUMENT(registers) ((registers)->dx)
#define FIFTH_ARGUMENT(registers) ((registers)->r8)

/* Volatile, since the verifier allows no computed address of a register. */
static inline uint64_t register_value(const volatile struct pt_regs *registers, uint8_t number)
{
    uint64_t value = 0;
#define TAKE(its_number, name)                                                                               \
    ({                                                                                                       \
        uint64_t each = registers->name;                                                                     \
        value = number == (its_number) ? each : value;                                                       \
    })
    TAKE(0, ax);
    TAKE(1, cx);
    TAKE(2, dx);
    TAKE(3, bx);
    TAKE(4, sp);
    TAKE(5, bp);
    TAKE(6, si);
    TAKE(7, di);
    TAKE(8, r8);
    TAKE(9, r9);
    TAKE(10, r10);
    TAKE(11, r11);
    TAKE(12, r12);
    TAKE(13, r13);
    TAKE(14, r14);
    TAKE(15, r15);
#undef TAKE
    return value;
}

/* `condition` is the low four bits of a Jcc opcode: eight tests, each followed by its opposite. */
static inline bool condition_holds(const struct pt_regs *registers, uint8_t condition)
{
    uint64_t flags = registers->flags;
    uint64_t carry = flags & 1, parity = flags >> 2 & 1, zero = flags >> 6 & 1, sign = flags >> 7 & 1,
             overflow = flags >> 11 & 1, less = sign ^ overflow;
    uint64_t tests = overflow | carry << 1 | zero << 2 | (carry | zero) << 3 | sign << 4 | parity << 5 |
                     less << 6 | (less | zero) << 7;
    return (tests >> (condition >> 1 & 7) ^ condition) & 1;
}
