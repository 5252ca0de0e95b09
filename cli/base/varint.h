/* Unsigned numbers in seven bits a byte, lowest first; the top bit says that more follow. */
#pragma once

#include <stdint.h>

enum {
    VARINT_MAX_SIZE = 10
};

/* Returns the end of what it wrote. */
static inline uint8_t *varint_put(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = value | 0x80;
    *at++ = value;
    return at;
}

/* False if the number is too long, or is cut off by `end`. */
static inline bool varint_take(const uint8_t **at, const uint8_t *end, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; shift < 64 && *at < end; shift += 7) {
        uint8_t byte = *(*at)++;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}
