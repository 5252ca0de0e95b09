/*
 * What the shim calls in Node-API and V8. Node-API serves wherever it can, since it is the same in every
 * version. A napi_value and a v8::Local are both the address of a slot that the garbage collector updates.
 */
#pragma once

#include <stddef.h>

#include "preload/shim.h"

typedef const uint64_t *js_value;
typedef struct napi_env *napi_env;
typedef struct napi_arguments *napi_arguments;
typedef struct v8_isolate *v8_isolate;
typedef js_value napi_callback(napi_env, napi_arguments);

enum {
    NAPI_OK = 0,
    NAPI_VERSION = 8
};
enum v8_promise_step {
    V8_PROMISE_MADE,
    V8_PROMISE_RESOLVED,
    V8_PROMISE_BEFORE,
    V8_PROMISE_AFTER
};
enum v8_promise_state {
    V8_PENDING,
    V8_FULFILLED,
    V8_REJECTED
};
enum {
    V8_FRAME_NAMES_AND_PLACES = 15,
    V8_GC_ALL_BUT_SCAVENGES = 30
};

typedef void v8_promise_hook(enum v8_promise_step, js_value promise, js_value parent);
typedef void v8_gc_hook(v8_isolate, unsigned type, unsigned flags);

/* Both count from 0. */
struct v8_location {
    int line, column;
};

/* Room for a v8::ScriptOrigin. It starts with the script's name, or in older versions the isolate and then
 * that. */
struct v8_script_origin {
    const void *fields[16];
};

struct v8_registers {
    void *pc, *sp, *fp, *lr, *callee_saved;
};

/* Room for a v8::SampleInfo. */
struct v8_sample {
    size_t frame_count;
    void *rest[15];
};

#define NAPI_FUNCTIONS(X)                                                                                    \
    X(napi_add_env_cleanup_hook, void (*)(void *), void *)                                                   \
    X(napi_call_function, js_value receiver, js_value function, size_t, const js_value *, js_value *)        \
    X(napi_close_handle_scope, void *)                                                                       \
    X(napi_create_array, js_value *)                                                                         \
    X(napi_create_arraybuffer, size_t, void **, js_value *)                                                  \
    X(napi_create_bigint_uint64, uint64_t, js_value *)                                                       \
    X(napi_create_function, const char *, size_t, napi_callback *, void *, js_value *)                       \
    X(napi_create_object, js_value *)                                                                        \
    X(napi_create_string_utf8, const char *, size_t, js_value *)                                             \
    X(napi_get_and_clear_last_exception, js_value *)                                                         \
    X(napi_get_cb_info, napi_arguments, size_t *, js_value *, js_value *receiver, void **)                   \
    X(napi_get_global, js_value *)                                                                           \
    X(napi_get_value_bigint_uint64, js_value, uint64_t *, bool *lossless)                                    \
    X(napi_get_value_string_utf8, js_value, char *, size_t, size_t *)                                        \
    X(napi_get_value_uint32, js_value, uint32_t *)                                                           \
    X(napi_open_handle_scope, void **)                                                                       \
    X(napi_run_script, js_value, js_value *)                                                                 \
    X(napi_set_element, js_value, uint32_t, js_value)                                                        \
    X(napi_set_named_property, js_value, const char *, js_value)

#define V8_FUNCTIONS(X)                                                                                      \
    X(void, node_run_addon, (js_value exports, js_value module, js_value context, void *start, int version), \
      "_Z30napi_module_register_by_symbolN2v85LocalINS_6ObjectEEENS0_INS_5ValueEEENS0_INS_7ContextEEEPFP12"  \
      "napi_value__P10napi_env__S8_Ei")                                                                      \
    X(v8_isolate, v8_isolate_current, (void), "_ZN2v87Isolate10GetCurrentEv")                                \
    X(js_value, v8_current_context, (v8_isolate), "_ZN2v87Isolate17GetCurrentContextEv")                     \
    X(js_value, v8_new_object, (v8_isolate), "_ZN2v86Object3NewEPNS_7IsolateE")                              \
    X(js_value, v8_keep_forever, (v8_isolate, js_value),                                                     \
      "_ZN2v812api_internal10EternalizeEPNS_7IsolateEPNS_5ValueE")                                           \
    X(void, v8_add_gc_epilogue, (v8_isolate, v8_gc_hook *, unsigned types),                                  \
      "_ZN2v87Isolate21AddGCEpilogueCallbackEPFvPS0_NS_6GCTypeENS_15GCCallbackFlagsEES2_")                   \
    X(void, v8_set_promise_hook, (v8_isolate, v8_promise_hook *),                                            \
      "_ZN2v87Isolate14SetPromiseHookEPFvNS_15PromiseHookTypeENS_5LocalINS_7PromiseEEENS2_INS_5ValueEEEE")   \
    X(enum v8_promise_state, v8_promise_state, (js_value), "_ZN2v87Promise5StateEv")                         \
    X(js_value, v8_new_private, (v8_isolate, js_value name),                                                 \
      "_ZN2v87Private3NewEPNS_7IsolateENS_5LocalINS_6StringEEE")                                             \
    X(js_value, v8_get_private, (js_value object, js_value context, js_value key),                           \
      "_ZN2v86Object10GetPrivateENS_5LocalINS_7ContextEEENS1_INS_7PrivateEEE")                               \
    X(uint16_t, v8_set_private, (js_value object, js_value context, js_value key, js_value value),           \
      "_ZN2v86Object10SetPrivateENS_5LocalINS_7ContextEEENS1_INS_7PrivateEEENS1_INS_5ValueEEE")              \
    X(bool, v8_is_function, (js_value), "_ZNK2v85Value10IsFunctionEv")                                       \
    X(bool, v8_is_object, (js_value), "_ZNK2v85Value8IsObjectEv")                                            \
    X(js_value, v8_new_array, (v8_isolate, const js_value *, size_t),                                        \
      "_ZN2v85Array3NewEPNS_7IsolateEPNS_5LocalINS_5ValueEEEm")                                              \
    X(js_value, v8_element, (js_value array, js_value context, uint32_t),                                    \
      "_ZN2v86Object3GetENS_5LocalINS_7ContextEEEj")                                                         \
    X(js_value, v8_bound_target, (js_value), "_ZNK2v88Function16GetBoundFunctionEv")                         \
    X(int, v8_function_script_id, (js_value), "_ZNK2v88Function8ScriptIdEv")                                 \
    X(js_value, v8_function_name, (js_value), "_ZNK2v88Function12GetDebugNameEv")                            \
    X(struct v8_script_origin, v8_function_origin, (js_value), "_ZNK2v88Function15GetScriptOriginEv")        \
    X(int, v8_function_line, (js_value), "_ZNK2v88Function19GetScriptLineNumberEv")                          \
    X(int, v8_function_column, (js_value), "_ZNK2v88Function21GetScriptColumnNumberEv")                      \
    X(void, v8_sample_stack, (v8_isolate, const struct v8_registers *, void **, size_t, struct v8_sample *), \
      "_ZN2v87Isolate14GetStackSampleERKNS_13RegisterStateEPPvmPNS_10SampleInfoE")                           \
    X(js_value, v8_stack_trace, (v8_isolate, int limit, int options),                                        \
      "_ZN2v810StackTrace17CurrentStackTraceEPNS_7IsolateEiNS0_17StackTraceOptionsE")                        \
    X(int, v8_frame_count, (js_value), "_ZNK2v810StackTrace13GetFrameCountEv")                               \
    X(js_value, v8_frame, (js_value, v8_isolate, uint32_t), "_ZNK2v810StackTrace8GetFrameEPNS_7IsolateEj")   \
    X(js_value, v8_frame_function, (js_value), "_ZNK2v810StackFrame15GetFunctionNameEv")                     \
    X(js_value, v8_frame_file, (js_value), "_ZNK2v810StackFrame13GetScriptNameEv")                           \
    X(struct v8_location, v8_frame_location, (js_value), "_ZNK2v810StackFrame11GetLocationEv")

#define DECLARE_NAPI(name, ...) int name(napi_env, __VA_ARGS__) FROM_HOST(#name);
#define DECLARE_V8(result, name, parameters, symbol) result name parameters FROM_HOST(symbol);
NAPI_FUNCTIONS(DECLARE_NAPI)
V8_FUNCTIONS(DECLARE_V8)

/* The JS engine of this thread. */
struct engine {
    napi_env env;
    v8_isolate isolate;
};

extern thread_local struct engine engine __attribute__((visibility("hidden")));

/* Copies as much of a string as fits, and ends it with a NUL. Anything else, NULL too, gives "". */
static inline void js_text(js_value string, char *text, size_t size)
{
    if (!string || napi_get_value_string_utf8(engine.env, string, text, size, NULL) != NAPI_OK)
        text[0] = '\0';
}

static inline js_value js_bigint(uint64_t bits)
{
    js_value value = NULL;
    napi_create_bigint_uint64(engine.env, bits, &value);
    return value;
}

/* 0 for anything but a BigInt. */
static inline uint64_t js_bigint_bits(js_value value)
{
    uint64_t bits = 0;
    bool lossless;
    napi_get_value_bigint_uint64(engine.env, value, &bits, &lossless);
    return bits;
}
