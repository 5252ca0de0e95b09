#include "cli/diagnose/profile.h"

#include <math.h>

enum {
    MOST_STACKS = 400, /* different ones; the samples of any more are only counted */
};

struct stack {
    struct stack_sample *sample;
    uint64_t weight_ns, order;
    enum activity activity;
};

static guint hash_text(const char *text)
{
    return text ? g_str_hash(text) : 0;
}

static guint hash_function(const void *key)
{
    const struct stack_frame *frame = key;
    return hash_text(frame->at.function) * 31 + hash_text(frame->at.file) + frame->name_line;
}

static gboolean is_same_function(const void *left_frame, const void *right_frame)
{
    return frames_share_function(left_frame, right_frame);
}

/* Native frames differ from one sample to the next, and take no part in the blame. */
static const struct stack_frame *next_script_frame(const struct stack_sample *sample, guint *index)
{
    while (*index < sample->frames->len) {
        const struct stack_frame *frame = stack_sample_frame(sample, (*index)++);
        if (frame->kind != FRAME_NATIVE)
            return frame;
    }
    return NULL;
}

static guint hash_stack(const void *key)
{
    const struct stack *stack = key;
    guint hash = stack->activity, index = 0;
    for (const struct stack_frame *frame; (frame = next_script_frame(stack->sample, &index));)
        hash = hash * 33 + hash_function(frame) + frame->at.line;
    return hash;
}

static gboolean is_same_stack(const void *left_stack, const void *right_stack)
{
    const struct stack *left = left_stack, *right = right_stack;
    if (left->activity != right->activity || left->sample->dispatcher != right->sample->dispatcher)
        return false;
    for (guint left_index = 0, right_index = 0;;) {
        const struct stack_frame *one = next_script_frame(left->sample, &left_index);
        const struct stack_frame *other = next_script_frame(right->sample, &right_index);
        if (!one || !other)
            return one == other;
        if (!frames_share_function(one, other) || one->at.line != other->at.line)
            return false;
    }
}

static void free_stack(void *stack)
{
    stack_sample_free(((struct stack *)stack)->sample);
    g_free(stack);
}

static uint64_t growth(uint64_t from, uint64_t to)
{
    return to > from ? to - from : 0;
}

static void follow_progress(struct profile *profile, const struct stack_sample *sample, uint64_t long_call_ns)
{
    const struct js_progress *last = &profile->last, *now = &sample->progress;
    if (!now->known)
        return;
    struct turnover *turnover = &profile->turnover;
    uint64_t step_ns = last->known ? growth(profile->last_ns, sample->time_ns) : 0;
    turnover->span_ns += step_ns;
    if (step_ns && now->async_id == last->async_id && now->microtasks == last->microtasks) {
        /* A thread that got no CPU stays in its callback, however short that is. */
        profile->call_ns += sample->state == THREAD_RUNNABLE ? 0 : step_ns;
    } else if (step_ns) {
        turnover->long_calls_ns += profile->call_ns >= long_call_ns ? profile->call_ns : 0;
        profile->call_ns = 0;
        turnover->changes++;
        turnover->async_ids += growth(last->async_ids_made, now->async_ids_made);
        turnover->microtasks += growth(last->microtasks, now->microtasks);
        turnover->dequeued += growth(now->timers, last->timers) + growth(now->immediates, last->immediates);
        if (last->async_id &&
            (sample->dispatcher == DISPATCHER_TIMER || sample->dispatcher == DISPATCHER_IMMEDIATE))
            turnover->id_steps += growth(last->async_id, now->async_id);
    }
    profile->last = *now;
    profile->last_ns = sample->time_ns;
}

struct turnover profile_turnover(const struct profile *profile, uint64_t long_call_ns)
{
    struct turnover turnover = profile->turnover;
    turnover.long_calls_ns += profile->call_ns >= long_call_ns ? profile->call_ns : 0;
    return turnover;
}

void profile_add(struct profile *profile, struct stack_sample *sample, uint64_t long_call_ns)
{
    struct stack stack = {sample, CLAMP(sample->weight_ns, 1, UINT64_C(1) << 40), profile->samples++,
                          activity_of(sample)};
    profile->weight_ns += stack.weight_ns;
    profile->activity_ns[stack.activity] += stack.weight_ns;
    profile->dispatcher_ns[sample->dispatcher] += stack.weight_ns;
    profile->in_module_ns += sample_is_in_module(sample) ? stack.weight_ns : 0;
    profile->runnable_ns += sample->state == THREAD_RUNNABLE ? stack.weight_ns : 0;
    if (!profile->problem)
        profile->problem = g_strdup(sample->problem);
    if (!profile->timer_gap)
        profile->timer_gap = sample->progress.timer_gap;
    follow_progress(profile, sample, long_call_ns);

    if (!profile->stacks)
        profile->stacks = g_hash_table_new_full(hash_stack, is_same_stack, free_stack, NULL);
    struct stack *known = g_hash_table_lookup(profile->stacks, &stack);
    if (known)
        known->weight_ns += stack.weight_ns;
    if (!known && sample->frames->len && g_hash_table_size(profile->stacks) < MOST_STACKS)
        g_hash_table_add(profile->stacks, g_memdup2(&stack, sizeof stack));
    else
        stack_sample_free(sample);
}

void profile_release(struct profile *profile)
{
    if (profile->stacks)
        g_hash_table_unref(profile->stacks);
    g_free(profile->problem);
    *profile = (struct profile){};
}

uint64_t profile_cause_ns(const struct profile *profile, enum cause cause)
{
    uint64_t weight_ns = 0;
    for (int activity = 0; activity < ACTIVITY_COUNT; activity++)
        if (ACTIVITY_EXPLANATIONS[activity].cause == cause)
            weight_ns += profile->activity_ns[activity];
    return weight_ns;
}

enum activity profile_activity(const struct profile *profile)
{
    enum activity best = ACTIVITY_UNSEEN;
    uint64_t best_ns = 0;
    for (enum activity activity = ACTIVITY_UNSEEN + 1; activity < ACTIVITY_COUNT; activity++) {
        uint64_t cause_ns = profile_cause_ns(profile, ACTIVITY_EXPLANATIONS[activity].cause);
        if (cause_ns > best_ns || (cause_ns && cause_ns == best_ns &&
                                   profile->activity_ns[activity] > profile->activity_ns[best])) {
            best = activity;
            best_ns = cause_ns;
        }
    }
    return best;
}

static int by_order(const void *left, const void *right)
{
    return (*(const struct stack *const *)left)->order > (*(const struct stack *const *)right)->order ? 1
                                                                                                      : -1;
}

static GPtrArray *select_stacks(const struct profile *profile, const struct blame_options *options)
{
    GPtrArray *stacks = g_ptr_array_new();
    if (!profile->stacks)
        return stacks;
    enum cause cause = ACTIVITY_EXPLANATIONS[options->activity].cause;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, profile->stacks);
    for (struct stack *stack; g_hash_table_iter_next(&iterator, (void **)&stack, NULL);)
        if ((!options->activity || ACTIVITY_EXPLANATIONS[stack->activity].cause == cause) &&
            (!options->spared || stack->sample->dispatcher != options->spared))
            g_ptr_array_add(stacks, stack);
    g_ptr_array_sort(stacks, by_order);
    return stacks;
}

static enum owner stack_owner(const struct stack *stack)
{
    enum owner owner = OWNER_NOBODY;
    for (guint i = 0; i < stack->sample->frames->len; i++)
        owner = MAX(owner, frame_owner(stack_sample_frame(stack->sample, i)));
    return owner;
}

/* A callback that does next to nothing is seldom caught, so Node's share is no reason to pass it over. */
static enum owner choose_owner(const GPtrArray *stacks, enum blame blame, uint64_t *weight_ns)
{
    uint64_t owned_ns[OWNER_COUNT] = {};
    for (guint i = 0; i < stacks->len; i++)
        owned_ns[stack_owner(stacks->pdata[i])] += ((const struct stack *)stacks->pdata[i])->weight_ns;
    enum owner owner = owned_ns[OWNER_USER] * 4 > owned_ns[OWNER_LIBRARY] ? OWNER_USER : OWNER_LIBRARY;
    uint64_t others_ns = owned_ns[OWNER_NODE] + owned_ns[OWNER_NOBODY];
    if (!owned_ns[owner] || (blame == BLAME_NEAREST && owned_ns[owner] * 10 < others_ns))
        owner = owned_ns[OWNER_NODE] * 4 > owned_ns[OWNER_NOBODY] ? OWNER_NODE : OWNER_NOBODY;
    *weight_ns = owned_ns[owner];
    return owner;
}

struct suspect {
    const struct stack_frame *frame;
    const struct stack *last_stack;
    uint64_t weight_ns;
    double depths; /* how many of the owner's frames were inside it, times the weight */
};

static GPtrArray *list_suspects(const GPtrArray *stacks, enum owner owner)
{
    GPtrArray *suspects = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) known = g_hash_table_new(hash_function, is_same_function);
    for (guint i = 0; i < stacks->len; i++) {
        const struct stack *stack = stacks->pdata[i];
        if (stack_owner(stack) != owner)
            continue;
        for (guint index = 0, depth = 0; index < stack->sample->frames->len; index++) {
            struct stack_frame *frame = stack_sample_frame(stack->sample, index);
            if (frame_owner(frame) != owner)
                continue;
            struct suspect *suspect = g_hash_table_lookup(known, frame);
            if (!suspect) {
                g_ptr_array_add(suspects,
                                suspect = g_memdup2(&(struct suspect){.frame = frame}, sizeof *suspect));
                g_hash_table_insert(known, frame, suspect);
            }
            if (suspect->last_stack == stack)
                continue;
            suspect->last_stack = stack;
            suspect->weight_ns += stack->weight_ns;
            suspect->depths += (double)depth++ * (double)stack->weight_ns;
        }
    }
    return suspects;
}

/* Half the stacks, and more than luck would add: one of three equal helpers must not pass for the culprit. */
static double clear_majority(const struct profile *profile, enum blame blame)
{
    return blame == BLAME_NEAREST ? MIN(0.5 + 0.75 / sqrt((double)MAX(profile->samples, 1)), 0.75) : 0.5;
}

static bool is_better(const struct suspect *one, const struct suspect *other, enum blame blame,
                      uint64_t most_ns)
{
    bool has_most = one->weight_ns > most_ns, other_has_most = other->weight_ns > most_ns;
    if (!(has_most && other_has_most) && one->weight_ns != other->weight_ns)
        return one->weight_ns > other->weight_ns;
    double depth = one->depths / (double)one->weight_ns,
           other_depth = other->depths / (double)other->weight_ns;
    if (blame != BLAME_CALLBACK)
        return depth < other_depth;
    /* An arrow function that only passes the call on tells less than the function that it calls. */
    if (!one->frame->at.function != !other->frame->at.function)
        return one->frame->at.function != NULL;
    return depth > other_depth;
}

/* The stack's innermost call of the function; UNKNOWN if it has none. */
static int find_function(const struct stack *stack, const struct stack_frame *function)
{
    for (guint i = 0; i < stack->sample->frames->len; i++)
        if (frames_share_function(stack_sample_frame(stack->sample, i), function))
            return (int)i;
    return UNKNOWN;
}

/* The heaviest stack among those at the function's heaviest line; with no function, the heaviest of all. */
static const struct stack *typical_stack(const GPtrArray *stacks, const struct stack_frame *function)
{
    g_autofree int64_t *lines = g_new0(int64_t, stacks->len);
    for (guint i = 0; function && i < stacks->len; i++) {
        const struct stack *stack = stacks->pdata[i];
        int index = find_function(stack, function);
        lines[i] = index == UNKNOWN
                       ? UNKNOWN
                       : (int64_t)(stack_sample_frame(stack->sample, index)->at.line & INT64_MAX);
    }
    const struct stack *best = NULL;
    uint64_t best_line_ns = 0;
    for (guint i = 0; i < stacks->len; i++) {
        const struct stack *stack = stacks->pdata[i];
        uint64_t line_ns = 0;
        for (guint other = 0; lines[i] != UNKNOWN && other < stacks->len; other++)
            line_ns += lines[other] == lines[i] ? ((const struct stack *)stacks->pdata[other])->weight_ns : 0;
        if (line_ns > best_line_ns ||
            (best && line_ns == best_line_ns && stack->weight_ns > best->weight_ns)) {
            best = stack;
            best_line_ns = line_ns;
        }
    }
    return best;
}

/* The first named function inside the culprit that is someone else's, unless that is only V8's plumbing. */
static const struct stack_frame *frame_under(const struct stack_sample *sample, int culprit)
{
    enum owner owner = frame_owner(stack_sample_frame(sample, culprit));
    for (int i = culprit - 1; i >= 0; i--) {
        const struct stack_frame *frame = stack_sample_frame(sample, i);
        g_autofree char *builtin = frame->kind == FRAME_BUILTIN ? builtin_js_name(frame->at.function) : NULL;
        bool is_addon =
            frame->kind == FRAME_NATIVE && frame->at.file && g_str_has_suffix(frame->at.file, ".node");
        if (builtin || is_addon || frame->kind == FRAME_WASM ||
            (frame_owner(frame) && frame_owner(frame) != owner))
            return frame;
    }
    return NULL;
}

struct stack_sample *sample_copy(const struct stack_sample *sample)
{
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    stack_sample_encode(sample, bytes);
    return stack_sample_decode(bytes->data, bytes->len);
}

void profile_blame(const struct profile *profile, const struct blame_options *options,
                   struct finding *finding)
{
    g_autoptr(GPtrArray) stacks = select_stacks(profile, options);
    uint64_t all_ns;
    enum owner owner = choose_owner(stacks, options->blame, &all_ns);
    g_autoptr(GPtrArray) suspects = list_suspects(stacks, owner);
    /* Node's dispatchers are on every such stack, and to name one would only mislead. */
    bool may_blame = owner > (options->blame == BLAME_NEAREST ? OWNER_NOBODY : OWNER_NODE);
    uint64_t most_ns = (uint64_t)((double)all_ns * clear_majority(profile, options->blame));
    const struct suspect *best = NULL;
    for (guint i = 0; may_blame && i < suspects->len; i++)
        if (!best || is_better(suspects->pdata[i], best, options->blame, most_ns))
            best = suspects->pdata[i];

    const struct stack *stack = typical_stack(stacks, best ? best->frame : NULL);
    finding->stack = stack ? sample_copy(stack->sample) : NULL;
    if (best && finding->stack) {
        int index = find_function(stack, best->frame);
        finding->culprit = stack_sample_frame(finding->stack, index);
        finding->under = options->blame != BLAME_CALLBACK ? frame_under(finding->stack, index) : NULL;
    } else {
        finding->no_culprit = g_strdup(owner == OWNER_NODE ? "only Node's own code was on the stacks"
                                       : stack             ? "no JavaScript was running"
                                       : profile->problem  ? profile->problem
                                                           : "the trace holds no stacks for this time");
    }
}
