#include "cli/verify/claim.h"

#include "cli/verify/expect.h"

static void check_free(void *data)
{
    struct check *check = data;
    stated_output_free(check->stated);
    assertion_free(check->assertion);
    g_free(check->remark);
    g_free(check);
}

static void example_free(void *data)
{
    struct example *example = data;
    g_free(example->source);
    g_free(example->path);
    invocation_clear(&example->invocation);
    g_hash_table_unref(example->companions);
    g_ptr_array_unref(example->checks);
    g_free(example);
}

static void claim_free(void *data)
{
    struct claim *claim = data;
    g_free(claim->id);
    g_free(claim->text);
    g_ptr_array_unref(claim->checks);
    g_free(claim);
}

struct article *article_new(const char *file)
{
    struct article *article = g_new(struct article, 1);
    article->file = g_strdup(file);
    article->examples = g_ptr_array_new_with_free_func(example_free);
    article->claims = g_ptr_array_new_with_free_func(claim_free);
    return article;
}

void article_free(struct article *article)
{
    g_ptr_array_unref(article->claims);
    g_ptr_array_unref(article->examples);
    g_free(article->file);
    g_free(article);
}

struct example *article_add_example(struct article *article, const char *source, int line, int text_line)
{
    struct example *example = g_new0(struct example, 1);
    example->source = g_strdup(source);
    example->line = line;
    example->text_line = text_line;
    example->companions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    example->checks = g_ptr_array_new_with_free_func(check_free);
    g_ptr_array_add(article->examples, example);
    return example;
}

struct claim *article_add_claim(struct article *article, const char *id, const char *text, int line)
{
    struct claim *claim = g_new0(struct claim, 1);
    claim->id = g_strdup(id);
    claim->text = g_strdup(text);
    claim->file = article->file;
    claim->line = line;
    claim->checks = g_ptr_array_new();
    g_ptr_array_add(article->claims, claim);
    return claim;
}

struct check *claim_add_check(struct claim *claim, struct example *example, int line)
{
    struct check *check = g_new0(struct check, 1);
    check->example = example;
    check->line = line;
    g_ptr_array_add(example->checks, check);
    g_ptr_array_add(claim->checks, check);
    return check;
}

struct stated_output *stated_output_new(enum stated_form form, const char *text)
{
    struct stated_output *stated = g_new0(struct stated_output, 1);
    stated->form = form;
    stated->alternatives = g_ptr_array_new_with_free_func(g_free);
    if (text)
        g_ptr_array_add(stated->alternatives, g_strdup(text));
    return stated;
}

void stated_output_free(struct stated_output *stated)
{
    if (stated)
        g_ptr_array_unref(stated->alternatives);
    g_free(stated);
}

bool check_is_only_shown(const struct check *check)
{
    return check->assertion && check->assertion->only_shown;
}

enum module_type module_type_of_name(const char *file_name)
{
    if (file_name && g_str_has_suffix(file_name, ".mjs"))
        return MODULE_ES;
    return file_name && g_str_has_suffix(file_name, ".cjs") ? MODULE_COMMONJS : MODULE_UNKNOWN;
}

void invocation_copy(struct invocation *to, const struct invocation *from)
{
    invocation_clear(to);
    to->environment = g_strdupv(from->environment);
    to->flags = g_strdupv(from->flags);
    to->arguments = g_strdupv(from->arguments);
    to->script = g_strdup(from->script);
}

void invocation_clear(struct invocation *invocation)
{
    g_strfreev(invocation->environment);
    g_strfreev(invocation->flags);
    g_strfreev(invocation->arguments);
    g_free(invocation->script);
    *invocation = (struct invocation){};
}

char *invocation_text(const struct invocation *invocation)
{
    GString *text = g_string_new(NULL);
    char **lists[] = {invocation->environment, (char *[]){"node", NULL}, invocation->flags,
                      (char *[]){invocation->script, NULL}, invocation->arguments};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        for (char **word = lists[i]; word && *word; word++)
            g_string_append_printf(text, "%s%s", text->len ? " " : "", *word);
    return g_string_free(text, FALSE);
}
