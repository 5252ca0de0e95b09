/* Text for people. Whatever came from a traced program reaches a terminal only through text_append_safe. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <stdio.h>

/* A control character, line separator or direction override. */
bool text_steers_terminal(gunichar c);

/* Appends bytes with control characters, direction overrides and bad UTF-8 written as escapes. */
void text_append_safe(GString *out, const char *bytes, size_t size);

/* The same for a C string; free the result. */
char *text_safe(const char *string);

/* Appends text that is already safe between double quotes, with a backslash before each quote and backslash.
 */
void text_append_quoted(GString *out, const char *safe_text);

/* Columns that UTF-8 text takes on a terminal. */
size_t text_width(const char *text, size_t size);

/* A value to pass straight to printf: text_duration(ns).text */
struct short_text {
    char text[40];
};

struct short_text text_duration(uint64_t ns); /* "850 ns", "31 µs", "2.1 ms", "1.25 s" */
struct short_text text_count(uint64_t count); /* "950", "12,400", "1.9 M" */
struct short_text text_size(uint64_t bytes);  /* "3.2 MiB" */
struct short_text text_utc(int64_t unix_ns);  /* "2027-01-02T17:11:54.123Z" */

/* Escape sequences; all empty off a terminal and under NO_COLOR. */
struct palette {
    const char *reset, *bold, *dim, *red, *green, *yellow, *blue, *magenta, *cyan;
};

const struct palette *palette_for(FILE *stream);
