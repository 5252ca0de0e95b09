/* Failures travel up as a GError whose message is fit to show to the user. */
#pragma once

#include <glib.h>

/* Sets *error and returns false, so that `return fail_with(...)` reads well. */
bool fail_with(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* The same, with ": " and the text of errno appended. */
bool fail_errno(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Prints "uvtrace: MESSAGE" on stderr, with control characters escaped. */
void notice(const char *format, ...) G_GNUC_PRINTF(1, 2);
