/* The shim's environment variables. It may not print, so what is wrong with one goes into the arena. */
#pragma once

#include <stdint.h>

struct unit {
    const char *name;
    uint64_t factor;
};

struct number_setting {
    const char *name;
    uint64_t otherwise, least, most;
    const struct unit *units; /* ended by a NULL name; "" is the unit of a bare number */
    const char *expected;     /* in words */
};

bool setting_is(const char *name, const char *value);
uint64_t setting_number(const struct number_setting *setting);

void setting_complain(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* All that was wrong; empty if nothing was. */
const char *setting_complaints(void);
