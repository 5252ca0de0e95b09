/* What an article says: its examples, what is stated about each, and the claims that those make up. */
#pragma once

#include <glib.h>

#define EXPECT_OPTION_HINT "`uvtrace verify example.js --expect out.txt` checks one that you supply"

enum module_type {
    MODULE_UNKNOWN,
    MODULE_COMMONJS,
    MODULE_ES,
};

/* A command line such as `NAME=value node --flag script.js argument`. Each list may be NULL. */
struct invocation {
    char **environment, **flags, **arguments;
    char *script;
};

/* A program, and one way to run it. */
struct example {
    char *source;
    int line, text_line; /* as in struct block */
    enum module_type type;
    struct invocation invocation; /* `script` is the example's file name, if it has one */
    char *path;                   /* of a script that exists as a file */
    GHashTable *companions;       /* file name to text: the article's other named blocks */
    GPtrArray *checks;
};

enum stated_form {
    STATED_WHOLE,    /* all that the example prints */
    STATED_EXCERPT,  /* a run of lines somewhere in it */
    STATED_PER_CALL, /* a comment on each console call */
};

struct stated_output {
    enum stated_form form;
    bool tentative;          /* nothing calls it output, so it counts only if it resembles the real one */
    bool is_next_block;      /* plain text, and the first block after the example in its section */
    bool in_comment;         /* remarks may follow it */
    GPtrArray *alternatives; /* of char *, each the text of one allowed output */
};

/* One thing to decide about an example. With neither `stated` nor `assertion`, it is skipped. */
struct check {
    struct example *example;
    int line;
    struct stated_output *stated;
    struct assertion *assertion;
    char *remark; /* why it is skipped, or what was assumed in reading it */
};

struct claim {
    char *id, *text;
    const char *file;
    int line;

    GPtrArray *checks;
};

struct article {
    char *file;
    GPtrArray *examples, *claims;
};

struct article *article_new(const char *file);
void article_free(struct article *article);

/* The article owns what these return. */
struct example *article_add_example(struct article *article, const char *source, int line, int text_line);
struct claim *article_add_claim(struct article *article, const char *id, const char *text, int line);
struct check *claim_add_check(struct claim *claim, struct example *example, int line);

struct stated_output *stated_output_new(enum stated_form form, const char *text);
void stated_output_free(struct stated_output *stated);

bool check_is_only_shown(const struct check *check);

enum module_type module_type_of_name(const char *file_name);

void invocation_copy(struct invocation *to, const struct invocation *from);
void invocation_clear(struct invocation *invocation);

/* The words of the command, joined for showing and comparing. Free it. */
char *invocation_text(const struct invocation *invocation);
