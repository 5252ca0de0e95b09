/* Brings hook.js into a JS thread the way an addon comes, but with no file, option or module to show for it.
 */
#include "preload/js/start.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <sys/mman.h>

#include "preload/js/heap.h"
#include "preload/js/natives.h"
#include "preload/js/promises.h"
#include "preload/ring.h"

thread_local struct engine engine;

static const char hook_source[] = {
#embed "hook.js"
};

const char *glibc_version(void) FROM_HOST("gnu_get_libc_version");

static bool may_build_snapshot;

/* V8 aborts a snapshot of a heap that an addon has touched. Only glibc gives a constructor the arguments. */
__attribute__((constructor)) static void read_options(int count, char **arguments)
{
    for (int i = 1; glibc_version && node_run_addon && i < count; i++)
        may_build_snapshot |= fnmatch("--build?snapshot*", arguments[i], 0) == 0 ||
                              fnmatch("--build?sea*", arguments[i], 0) == 0 ||
                              fnmatch("--experimental?sea?config*", arguments[i], 0) == 0;
}

static bool has_every_function(void)
{
#define HAS_NAPI(name, ...) &&name
#define HAS_V8(result, name, ...) &&name
    return true NAPI_FUNCTIONS(HAS_NAPI) V8_FUNCTIONS(HAS_V8);
}

static void stop(void *thread)
{
    js_thread = NULL;
    munmap(thread, sizeof(struct js_thread));
}

static void fall_back(const char *reason)
{
    char note[256];
    snprintf(note, sizeof note, "recorded with loop detail only, since the JS hook cannot load: %s", reason);
    emit_data(EVENT_NOTE, NOTE_FROM_SHIM, 0, 0, note, strlen(note));
}

/* The script's value is a function that returns nothing, or why it has changed nothing. */
static bool run_hook(struct js_thread *thread)
{
    js_value natives = natives_create(thread), source, install, refusal;
    if (!natives || napi_create_string_utf8(engine.env, hook_source, sizeof hook_source, &source) ||
        napi_run_script(engine.env, source, &install) || !heap_hide_script(install) ||
        napi_call_function(engine.env, natives, install, 1, &natives, &refusal)) {
        napi_get_and_clear_last_exception(engine.env, &refusal);
        fall_back("the insides of this Node are not as expected");
        return false;
    }
    char reason[128];
    js_text(refusal, reason, sizeof reason);
    if (reason[0])
        fall_back(reason);
    else
        naming_start(&thread->naming, install);
    return !reason[0];
}

static js_value start_as_addon(napi_env env, js_value)
{
    engine.env = env;
    struct js_thread *thread = js_thread;
    if (!run_hook(thread)) {
        stop(thread);
        return NULL;
    }
    napi_add_env_cleanup_hook(env, stop, thread);
    promises_watch(thread);
    calls_reset(thread);
    emit(EVENT_JS_SITE, 0, JS_NO_SITE, 0);
    return NULL;
}

static void start(void)
{
    if (may_build_snapshot) {
        fall_back("it would end up in the snapshot that Node is building");
        return;
    }
    if (!has_every_function() || !heap_layout_is_known()) {
        fall_back("this Node does not export what it needs");
        return;
    }
    struct js_thread *thread =
        mmap(NULL, sizeof *thread, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (thread == MAP_FAILED) {
        fall_back("out of memory");
        return;
    }
    thread->stack_end = __builtin_frame_address(0);
    js_thread = thread;
    engine.isolate = v8_isolate_current();
    js_value module = v8_new_object(engine.isolate);
    node_run_addon(module, module, v8_current_context(engine.isolate), (void *)start_as_addon, NAPI_VERSION);
}

void js_detail_start(void)
{
    int host_errno = errno;
    start();
    errno = host_errno;
}
