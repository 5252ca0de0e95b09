/* Lists a trace's stack samples as they are stored, to see what a diagnosis was made from. */
#include <jansson.h>

#include "cli/cmd/command.h"
#include "cli/cmd/trace_operand.h"
#include "cli/target/source_map_folder.h"

static const char *const kinds[FRAME_KINDS] = {"native", "js", "builtin", "regexp", "wasm"};
static const char *const reasons[SAMPLE_REASONS] = {"stall", "saturated", "submit"};
static const char *const states[THREAD_STATES] = {NULL,       "running", "syscall", "stopped",
                                                  "runnable", "blocked", "asleep"};
static const char *const vm_states[VM_STATES] = {NULL, "js", "gc", "compiler", "external", "other"};
static const char *const dispatchers[DISPATCHERS] = {NULL, "tick", "microtask", "timer", "immediate"};

static json_t *number_if(bool is_known, uint64_t value)
{
    return is_known ? json_integer((json_int_t)value) : json_null();
}

static json_t *location_json(const struct source_location *at)
{
    return json_pack("{s:s?, s:s?, s:o, s:o}", "function", at->function, "file", at->file, "line",
                     number_if(at->line, at->line), "column", number_if(at->column, at->column));
}

static json_t *frames_json(const struct stack_sample *sample)
{
    json_t *frames = json_array();
    for (size_t i = 0; i < sample->frames->len; i++) {
        const struct stack_frame *frame = stack_sample_frame(sample, i);
        json_t *json = location_json(&frame->at);
        json_object_update_new(
            json, json_pack("{s:s, s:b, s:o?}", "kind", kinds[frame->kind], "inlined", frame->inlined != 0,
                            "generated", frame->generated.file ? location_json(&frame->generated) : NULL));
        json_array_append_new(frames, json);
    }
    return frames;
}

static void print_sample(void *folder, const struct model_thread *, const struct event *event)
{
    bool is_sample = event->type == EVENT_SAMPLE || event->type == EVENT_SUBMIT_STACK;
    g_autoptr(StackSample) sample = is_sample ? stack_sample_decode(event->data, event->size) : NULL;
    if (!sample)
        return;
    source_map_folder_apply(folder, sample);
    json_t *row = json_pack("{s:s, s:s?, s:s?, s:s?, s:s?, s:s?, s:b}", "reason", reasons[sample->reason],
                            "state", states[sample->state], "descriptor", sample->descriptor, "vm_state",
                            vm_states[sample->vm_state], "dispatcher", dispatchers[sample->dispatcher],
                            "problem", sample->problem, "truncated", sample->truncated != 0);
    const struct js_progress *progress = &sample->progress;
    const struct {
        const char *name;
        bool is_known;
        uint64_t value;
    } numbers[] = {
        {"time_ns", true, sample->time_ns},
        {"pid", true, sample->pid},
        {"tid", true, sample->tid},
        {"weight_ns", sample->weight_ns, sample->weight_ns},
        {"syscall", sample->state == THREAD_IN_SYSCALL, sample->syscall},
        {"cpu_ns", sample->cpu_ns, sample->cpu_ns},
        {"runqueue_ns", sample->cpu_ns, sample->runqueue_ns},
        {"async_id", progress->known, progress->async_id},
        {"async_ids_made", progress->known, progress->async_ids_made},
        {"microtasks", progress->known, progress->microtasks},
        {"timers", progress->known, progress->timers},
        {"immediates", progress->known, progress->immediates},
        {"timer_gap", progress->timer_gap != 0, progress->timer_gap},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        json_object_set_new(row, numbers[i].name, number_if(numbers[i].is_known, numbers[i].value));
    json_object_set_new(row, "frames", frames_json(sample));
    json_dumpf(row, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
    putchar('\n');
    json_decref(row);
}

static int run(const struct command *command, int argc, char **argv)
{
    g_autofree char *maps_path = NULL;
    const GOptionEntry options[] = {{"source-maps", 0, 0, G_OPTION_ARG_FILENAME, &maps_path,
                                     "Apply the source maps in this folder", "DIR"},
                                    {0}};
    command_parse(command, (const GOptionEntry *[]){options, NULL}, &argc, &argv, NULL);
    if (argc > 2)
        return command_usage_error(command, "give one trace file");
    g_autoptr(GError) error = NULL;
    g_autoptr(SourceMapFolder) folder = maps_path ? source_map_folder_open(maps_path, &error) : NULL;
    g_autoptr(TraceReader) reader = error ? NULL : trace_operand_open(argc > 1 ? argv[1] : NULL, &error);
    if (!reader)
        return command_failure(error);
    g_autoptr(Model) model = model_new();
    model_add_sink(model, &(struct model_sink){.context = folder, .event = print_sample});
    for (size_t chunk = 0; chunk < reader->chunk_count; chunk++)
        if (!trace_reader_feed(reader, chunk, SECTION_EVENTS, model, &error))
            return command_failure(error);
    return trace_reader_check_tail(reader, &error) ? EXIT_SUCCESS : command_failure(error);
}

DEFINE_COMMAND(samples, .arguments = "[FILE]", .run = run);
