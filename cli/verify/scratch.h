/* The folders that examples run in. */
#pragma once

#include <glib.h>

/* Copies the contents of `from` into an existing folder. node_modules is linked, not copied. */
bool scratch_copy(const char *from, const char *to, GError **error);

/* `name` may hold folders, which are made. */
bool scratch_write(const char *folder, const char *name, const char *text, GError **error);

/* Removes a file or a whole tree, and follows no link. */
void scratch_remove(const char *path);
