/* Regular expressions that are compiled on first use. A pattern must be a constant, and text valid UTF-8. */
#pragma once

#include <glib.h>

bool pattern_test(const char *pattern, const char *text);

/* The first group of the first match, or NULL. Free it. */
char *pattern_group(const char *pattern, const char *text);

/* The text with every match replaced. Free it. */
char *pattern_replace(const char *pattern, const char *text, const char *replacement);

/* The pieces between matches. Free them with g_strfreev. */
char **pattern_split(const char *pattern, const char *text);
