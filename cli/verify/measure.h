/* The quantities that an `expect` block can ask about one run. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct observation;
struct scope;

enum value_type {
    VALUE_COUNT,
    VALUE_DURATION, /* in ns */
    VALUE_SHARE,    /* in millionths */
    VALUE_NAME,
};

#define DURATION_UNLIMITED INT64_MAX
#define SHARE_PER_PERCENT 10000

struct value {
    int64_t number;
    const char *name; /* interned */
};

enum operand {
    OPERAND_NONE,
    OPERAND_LINE, /* a quoted line of output */
    OPERAND_PHASE,
    OPERAND_WORK, /* a kind of pool job, such as fs or fs.open */
};

struct measure {
    const char *phrase;
    enum operand operand;
    enum value_type type;
    void (*take)(struct scope *scope);    /* called for each matching line, if its operand is one */
    bool (*knows_name)(const char *word); /* for VALUE_NAME */
    bool from_output;                     /* needs no trace, and is called once */
};

/* Ended by one with no phrase. */
extern const struct measure measures[];

struct query {
    const struct measure *measure;
    char *operand;
    char *after, *before; /* lines of output that bound it; either may be NULL */
};

enum reading {
    READING_TAKEN,
    READING_NOT_PRINTED, /* a line that the query names never appeared */
    READING_UNKNOWN,     /* the trace does not tell */
};

/* Appends at least one struct value, or else sets *why. */
enum reading query_take(const struct query *query, const struct observation *run, GArray *values, char **why);

/* The query as it is written. Free it. */
char *query_text(const struct query *query);

bool is_phase_name(const char *word);
bool is_work_name(const char *word);
