/* The values of options. Each parser exits with a usage error on a bad one, and takes NULL for "not given".
 */
#pragma once

#include <stdint.h>

#include "cli/cmd/command.h"

/* "1.5s", "250ms", "40us", "2m", "1h", or a number of `bare_unit_ns`. */
uint64_t value_duration(const struct command *command, const char *option, const char *text,
                        uint64_t bare_unit_ns, uint64_t otherwise);

/* "512k", "64MiB", "2G", or a number of bytes. */
uint64_t value_size(const struct command *command, const char *option, const char *text, uint64_t otherwise);

/* A positive whole number, such as a pid. */
uint32_t value_number(const struct command *command, const char *option, const char *text,
                      uint32_t otherwise);

/* The index of the text in a NULL-terminated list, in any letter case. */
int value_choice(const struct command *command, const char *option, const char *text,
                 const char *const *choices, int otherwise);

/* For an option whose text is parsed by one of the above. */
#define TEXT_OPTION(name, letter, variable, help, placeholder)                                               \
    {name, letter, 0, G_OPTION_ARG_FILENAME, variable, help, placeholder}
#define LIST_OPTION(name, letter, variable, help, placeholder)                                               \
    {name, letter, 0, G_OPTION_ARG_FILENAME_ARRAY, variable, help, placeholder}
#define FLAG_OPTION(name, letter, variable, help) {name, letter, 0, G_OPTION_ARG_NONE, variable, help, NULL}

/* Every item of a repeatable option whose values may also be joined by commas; free it with g_strfreev. */
char **value_items(char **texts);
