#include "cli/verify/transcript.h"

#include "cli/verify/pattern.h"

#define NODE_COMMAND "(?:time +)?(?:\\w+=\\S* +)*node(?:js|\\.exe)? "
/* "$", "me@box:~/demo$", "[me@box demo]#", "PS C:\demo>", "➜ demo git:(main)" and their like. */
#define SURE_PROMPT                                                                                          \
    "(?:\\$(?= |$|node )|[❯λ]|(?:\\S+ )?\\[?[\\w.-]+@[\\w.-]+[^$#%]{0,80}[$#%]|[\\w.:~/-]{1,80} ?\\$(?= )|"  \
    "(?:PS )?[A-Z]:\\\\[^>]{0,200}>)"
/* These also open lines of output, so they are prompts only before a node command. */
#define LIKELY_PROMPT "(?:[>%#]|➜ +\\S+(?: git:\\S+)?(?: ✗)?|➜)"

static char *command_after_prompt(const char *line)
{
    char *command = pattern_group("^\\s*" SURE_PROMPT "\\s*(.*)$", line);
    if (!command)
        command = pattern_group("^\\s*" LIKELY_PROMPT " *(" NODE_COMMAND ".*)$", line);
    if (!command)
        command = pattern_group("^\\s*(" NODE_COMMAND "(?:-\\S+ +)*\\S+\\.[cm]?js\\b.*)$", line);
    return command;
}

static char **slice(char **from, char **to)
{
    char **words = g_new0(char *, to - from + 1);
    for (size_t i = 0; from + i < to; i++)
        words[i] = g_strdup(from[i]);
    return words;
}

static bool is_eval_flag(const char *word)
{
    return pattern_test("^(?:-e|--eval)$", word);
}

static void read_node_words(struct shell_command *command, char **assignments, char **node)
{
    char **script = node + 1;
    while (*script && **script == '-' && !is_eval_flag(*script))
        script += 1 + (script[1] && pattern_test("^(?:-r|--require|--import|--loader)$", *script));
    if (!*script || (is_eval_flag(*script) && !script[1]))
        return;
    command->invocation.environment = slice(assignments, node);
    command->invocation.flags = slice(node + 1, script);
    if (is_eval_flag(*script)) {
        command->kind = COMMAND_NODE_EVAL;
        command->code = g_strdup(script[1]);
        return;
    }
    char **end = script + 1;
    while (*end && !pattern_test("^(?:&$|2>&1|;|//)", *end))
        end++;
    command->kind = COMMAND_NODE;
    command->invocation.arguments = slice(script + 1, end);
    g_autofree char *name = pattern_replace("^.*[/\\\\]", *script, "");
    command->invocation.script = g_strconcat(name, pattern_test("\\.[cm]?[jt]s$", name) ? "" : ".js", NULL);
}

void shell_command_parse(struct shell_command *command, const char *line)
{
    g_autofree char *portable = pattern_replace("(?<= )\\.\\\\", line, "./");
    g_auto(GStrv) words = NULL;
    if (!g_shell_parse_argv(portable, NULL, &words, NULL) || !*words)
        return;
    /* What a pipeline prints is not what the example does. */
    for (char **word = words; *word; word++)
        if (pattern_test("^(?:\\||&&|[<>]+)$", *word))
            return;
    char **assignments = words + (g_str_equal(words[0], "time") || g_str_equal(words[0], "env"));
    char **program = assignments;
    while (*program && pattern_test("^\\w+=", *program))
        program++;
    if (*program && pattern_test("^node(?:js|\\.exe)?$", *program)) {
        read_node_words(command, assignments, program);
    } else if (g_strcmp0(*program, "cat") == 0 && program[1] && !program[2]) {
        command->kind = COMMAND_CAT;
        command->invocation.script = g_path_get_basename(program[1]);
    }
}

void shell_command_clear(struct shell_command *command)
{
    invocation_clear(&command->invocation);
    g_free(command->code);
    if (command->output)
        g_string_free(command->output, TRUE);
}

static void shell_command_free(void *command)
{
    shell_command_clear(command);
    g_free(command);
}

GPtrArray *transcript_parse(const char *text, char **preamble)
{
    GPtrArray *commands = g_ptr_array_new_with_free_func(shell_command_free);
    GString *before = g_string_new(NULL), *output = before;
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    bool timed = false;
    for (int i = 0; lines[i]; i++) {
        g_autofree char *line = command_after_prompt(lines[i]);
        if (!line) {
            if (!timed || !pattern_test("^(?:real|user|sys)\\s+\\d|\\d% cpu .* total$", lines[i]))
                g_string_append_printf(output, "%s\n", lines[i]);
            continue;
        }
        struct shell_command *command = g_new0(struct shell_command, 1);
        shell_command_parse(command, line);
        command->line = i;
        command->output = output = g_string_new(NULL);
        g_ptr_array_add(commands, command);
        timed = g_str_has_prefix(line, "time ");
    }
    *preamble = g_string_free(before, FALSE);
    return commands;
}
