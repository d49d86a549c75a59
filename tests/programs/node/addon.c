/* A node addon that calls back into JavaScript, computes and waits. It declares the few functions
 * of N-API that it uses, since not every package of node has the headers. */
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

typedef void *env, *value, *call_info;

int napi_get_cb_info(env, call_info, size_t *count, value *arguments, value *self, void **data);
int napi_call_function(env, value self, value function, size_t count, value *arguments, value *out);
int napi_create_function(env, const char *, size_t, value (*)(env, call_info), void *, value *out);
int napi_set_named_property(env, value object, const char *name, value);

static volatile uint64_t sink;

static value addon_call_back(env e, call_info info) {
    size_t count = 1;
    value function, self, result = NULL;
    napi_get_cb_info(e, info, &count, &function, &self, NULL);
    napi_call_function(e, self, function, 0, NULL, &result);
    sink++;
    return result;
}

static value addon_compute(env e, call_info info) {
    (void)e, (void)info;
    for (int i = 0; i < 100000; i++)
        sink = sink * 31 + 1;
    return NULL;
}

/* Says that it is there, and waits for its input to end. */
static value addon_wait(env e, call_info info) {
    (void)e, (void)info;
    char byte;
    sink += write(1, "waiting\n", 8);
    sink += read(0, &byte, 1);
    return NULL;
}

static void export(env e, value exports, const char *name, value (*callback)(env, call_info)) {
    value function;
    napi_create_function(e, name, SIZE_MAX, callback, NULL, &function);
    napi_set_named_property(e, exports, name, function);
}

value napi_register_module_v1(env e, value exports) {
    export(e, exports, "callBack", addon_call_back);
    export(e, exports, "compute", addon_compute);
    export(e, exports, "wait", addon_wait);
    return exports;
}
