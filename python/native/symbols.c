/* Symbolizing in batches. Making Python's objects takes as long as the look-ups do, so equal text
 * is decoded once, and the collector is told that the results hold no cycles. */
#include "native.h"

enum { MOST_CACHED_TEXTS = 1 << 13 };

/* A batch's results share their text, so its address stands for it. */
typedef struct text_cache {
    size_t size; /* a power of 2 */
    struct cached_text {
        const char *address;
        PyObject *text;
    } * entries;
} text_cache;

static bool text_cache_init(text_cache *cache, size_t address_count) {
    for (cache->size = 1; cache->size < address_count && cache->size < MOST_CACHED_TEXTS;)
        cache->size *= 2;
    cache->entries = calloc(cache->size, sizeof *cache->entries);
    return cache->entries != NULL;
}

static void text_cache_deinit(text_cache *cache) {
    for (size_t i = 0; i < cache->size; i++)
        Py_XDECREF(cache->entries[i].text);
    free(cache->entries);
}

/* Borrowed until the next call. */
static PyObject *cached_text(text_cache *cache, const char *address,
                             PyObject *(*decode)(const char *)) {
    uint64_t hash = (uintptr_t)address * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    struct cached_text *entry = &cache->entries[hash & (cache->size - 1)];
    if (!entry->text || entry->address != address) {
        Py_XDECREF(entry->text);
        *entry = (struct cached_text){address, decode(address)};
    }
    return entry->text;
}

static PyObject *make_symbol(text_cache *cache, const usp_symbol *symbol) {
    PyObject *function = cached_text(cache, symbol->function, native_text);
    Py_XINCREF(function);
    PyObject *file = function ? cached_text(cache, symbol->file, native_path) : NULL;
    PyObject *made = file ? native_make_symbol(function, file, symbol) : NULL;
    Py_XDECREF(function);
    return made;
}

static PyObject *make_calls(text_cache *cache, const usp_symbolizer *symbolizer, size_t index) {
    size_t count = 0;
    while (usp_symbolizer_batch_result(symbolizer, index, count))
        count++;
    PyObject *calls = PyTuple_New((Py_ssize_t)count);
    if (calls && count)
        PyObject_GC_UnTrack(calls);
    for (size_t i = 0; calls && i < count; i++) {
        PyObject *symbol = make_symbol(cache, usp_symbolizer_batch_result(symbolizer, index, i));
        if (!symbol || PyTuple_SetItem(calls, (Py_ssize_t)i, symbol) != 0)
            Py_CLEAR(calls);
    }
    return calls;
}

static PyObject *make_results(const usp_symbolizer *symbolizer, size_t count) {
    text_cache cache;
    if (!text_cache_init(&cache, count))
        return PyErr_NoMemory();
    PyObject *results = PyList_New((Py_ssize_t)count);
    /* The collector would go through the list again and again while it is filled. */
    if (results)
        PyObject_GC_UnTrack(results);
    for (size_t i = 0; results && i < count; i++) {
        PyObject *calls = make_calls(&cache, symbolizer, i);
        if (!calls || PyList_SetItem(results, (Py_ssize_t)i, calls) != 0)
            Py_CLEAR(results);
    }
    if (results)
        PyObject_GC_Track(results);
    text_cache_deinit(&cache);
    return results;
}

static bool read_addresses(PyObject *addresses, uint64_t *numbers, size_t count) {
    for (size_t i = 0; i < count; i++) {
        PyObject *number = PyNumber_Index(PyTuple_GetItem(addresses, (Py_ssize_t)i));
        numbers[i] = number ? PyLong_AsUnsignedLongLong(number) : UINT64_MAX;
        Py_XDECREF(number);
        if (numbers[i] == UINT64_MAX && PyErr_Occurred())
            return false;
    }
    return true;
}

typedef struct request {
    usp_context *context;
    usp_module *module;
    uint64_t *addresses;
    size_t count;
    int are_offsets;
    usp_symbolizer_options options;
} request;

static usp_status look_up(request *r, usp_symbolizer **symbolizer, usp_error *err) {
    uint64_t base = r->are_offsets ? 0 : usp_module_link_base(r->module);
    for (size_t i = 0; i < r->count; i++)
        r->addresses[i] -= base;
    usp_status status = usp_symbolizer_create(r->context, &r->options, symbolizer, err);
    if (status != USP_OK)
        return status;
    return usp_symbolizer_lookup_batch(*symbolizer, r->module, r->addresses, r->count, err);
}

/* Each call has a symbolizer of its own, so threads may share a module. */
static PyObject *answer(request *r) {
    usp_error err;
    usp_symbolizer *symbolizer = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    usp_status status = look_up(r, &symbolizer, &err);
    PyEval_RestoreThread(thread);
    PyObject *results = status == USP_OK ? make_results(symbolizer, r->count) : native_raise(&err);
    usp_symbolizer_destroy(symbolizer);
    return results;
}

static PyObject *symbolize(PyObject *self, PyObject *arguments) {
    (void)self;
    PyObject *capsule = NULL;
    PyObject *addresses = NULL;
    int demangles = 0;
    request r = {.options.size = sizeof r.options};
    if (!PyArg_ParseTuple(arguments, "OO!pp", &capsule, &PyTuple_Type, &addresses, &r.are_offsets,
                          &demangles))
        return NULL;
    r.module = native_unwrap(capsule, NATIVE_MODULE);
    if (!r.module)
        return NULL;
    r.context = native_unwrap(native_context_of(capsule), NATIVE_CONTEXT);
    r.options.flags = USP_SYMBOLIZER_PARALLEL | USP_SYMBOLIZER_LINKER_NAMES |
                      (demangles ? 0 : USP_SYMBOLIZER_NO_DEMANGLING);
    r.count = (size_t)PyTuple_Size(addresses);
    r.addresses = calloc(r.count + 1, sizeof *r.addresses);
    if (!r.addresses)
        return PyErr_NoMemory();
    PyObject *results = read_addresses(addresses, r.addresses, r.count) ? answer(&r) : NULL;
    free(r.addresses);
    return results;
}

PyMethodDef native_symbol_functions[] = {
    {"symbolize", symbolize, METH_VARARGS, NULL},
    {0},
};
