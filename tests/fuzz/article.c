/* Reads an article, and each output that it states, as if the examples had printed their own source. */
#include "cli/verify/article.h"
#include "cli/verify/gaps.h"
#include "cli/verify/printed.h"
#include "cli/verify/statement.h"

#include <stdint.h>

static void read_comments(const struct example *example, const struct wording *wording)
{
    static const char marked_output[] = "\0360\na 1\n\036\n\0361\n2\n\036\n";
    struct per_call *calls = per_call_new(example->source, 1);
    per_call_add_run(calls, marked_output, strlen(marked_output));
    g_autoptr(GString) evidence = g_string_new(NULL);
    if (per_call_interpret(calls) == PER_CALL_RANKS)
        g_array_unref(per_call_ranked_lines(calls, wording));
    else
        per_call_matching_runs(calls, &(int){}, evidence);
    per_call_free(calls);
}

static void read_outputs(const struct example *example)
{
    struct wording *wording = wording_new(example->source);
    g_autoptr(GPtrArray) lines = printed_lines(example->source, strlen(example->source), true);
    g_autoptr(GPtrArray) keys = g_ptr_array_new();
    wording_study_run(wording, lines);
    wording_study_stated(wording, lines);
    for (size_t i = 0; i < lines->len; i++)
        g_ptr_array_add(keys, (char *)wording_learn(wording, lines->pdata[i]));
    for (size_t i = 0; i < example->checks->len; i++) {
        const struct stated_output *stated = ((struct check *)example->checks->pdata[i])->stated;
        g_autoptr(GPtrArray) alternatives = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
        if (stated)
            statement_read_text(stated, wording, keys, alternatives);
        for (size_t j = 0; j < alternatives->len; j++)
            wanted_matches(alternatives->pdata[j], keys);
    }
    read_comments(example, wording);
    wording_free(wording);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strdelimit(g_utf8_make_valid((const char *)data, (gssize)size), "\r", '\n');
    struct article *article = article_parse("fuzz.md", text, NULL);
    for (size_t i = 0; article && i < article->examples->len; i++) {
        const struct example *example = article->examples->pdata[i];
        g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(g_free);
        gaps_missing_files(example->source, "", "/nonexistent", files);
        read_outputs(example);
    }
    if (article)
        article_free(article);
    return 0;
}
