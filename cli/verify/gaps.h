/* What an example leaves out: an import, a file, or so much that it is a fragment. */
#pragma once

#include <glib.h>

struct builtin_import {
    char *name; /* free it */
    const char *module;
    bool whole; /* the name stands for the module, not for one of its exports */
};

/* Whether the output complains of a name that a built-in module provides. */
bool gaps_missing_import(const char *source, const char *output, struct builtin_import *import);

/* The message of the syntax error that kept the example from starting, or NULL. Free it. */
char *gaps_syntax_error(const char *output);

/* Why a run that failed shows the example to be incomplete, or NULL. Free it. */
char *gaps_fragment_reason(const char *output);

/* Adds to `names` each file that the example reads, but that neither `folder` nor its own code provides. */
void gaps_missing_files(const char *source, const char *output, const char *folder, GPtrArray *names);
