/* Output as lines that can be compared, whether a program printed it or an article states it. */
#pragma once

#include <glib.h>

/*
 * An array of trimmed, non-empty UTF-8 lines. Left out: colours, and what differs from one machine to the
 * next around an error (stack frames, the quoted source line, Node's version).
 */
GPtrArray *printed_lines(const char *bytes, size_t size, bool keep_warnings);

int count_line_ends(const char *text, size_t size);

/* `"a", "b", "c"`, cut short if there are many. Free it. */
char *printed_summary(const GPtrArray *lines);

/* One line in quotes, cut short if it is long. */
void printed_append_quoted(GString *out, const char *line);
