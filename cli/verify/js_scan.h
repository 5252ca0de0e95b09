/* Splits JavaScript into tokens: enough to tell comments and strings from code, not to parse it. */
#pragma once

#include <glib.h>

enum js_token_kind {
    JS_END,
    JS_WORD,
    JS_NUMBER,
    JS_STRING, /* a template with nothing substituted counts as one */
    JS_TEMPLATE,
    JS_REGEXP,
    JS_PUNCTUATION,
    JS_COMMENT,
};

struct js_token {
    enum js_token_kind kind;
    const char *text; /* points into the source */
    size_t size;
    int line, end_line; /* from 0 */
    size_t closer;      /* for "(", the index of its ")", or of the last token */
};

/* An array of struct js_token. Never fails: what is unterminated runs to the end of its line or the text. */
GArray *js_scan(const char *source);

/* Past either end this gives a JS_END token, so that looking around needs no bounds checks. */
const struct js_token *js_token_at(const GArray *tokens, size_t index);

bool js_token_is(const GArray *tokens, size_t index, const char *text);

/* The text between the quotes of a JS_STRING. Free it. */
char *js_string_value(const struct js_token *token);
