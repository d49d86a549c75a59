/* Snapshots, their stacks, and the groups of many. Whatever reads files lets other threads run. */
#include "native.h"

/* For Py_BuildValue, whose "K" takes exactly this type. */
typedef unsigned long long number;

/* Opens the file at a path, or captures the process with a pid. */
static PyObject *open_snapshot(PyObject *self, PyObject *arguments) {
    (void)self;
    PyObject *capsule = NULL;
    const char *path = NULL;
    int pid = 0;
    if (!PyArg_ParseTuple(arguments, "Oyi", &capsule, &path, &pid))
        return NULL;
    usp_context *context = native_unwrap(capsule, NATIVE_CONTEXT);
    if (!context)
        return NULL;
    usp_error err;
    usp_snapshot *snapshot = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    usp_status status = pid ? usp_snapshot_capture(context, (uint32_t)pid, &snapshot, &err)
                            : usp_snapshot_open(context, path, &snapshot, &err);
    PyEval_RestoreThread(thread);
    return status == USP_OK ? native_wrap(NATIVE_SNAPSHOT, snapshot, capsule) : native_raise(&err);
}

static PyObject *snapshot_facts(PyObject *self, PyObject *capsule) {
    (void)self;
    const usp_snapshot *snapshot = native_unwrap(capsule, NATIVE_SNAPSHOT);
    if (!snapshot)
        return NULL;
    const usp_crash *crash = usp_snapshot_crash(snapshot);
    return Py_BuildValue("(iiKKNNK)", (int)usp_snapshot_os(snapshot),
                         (int)usp_snapshot_cpu(snapshot), (number)usp_snapshot_pid(snapshot),
                         (number)usp_snapshot_time(snapshot), PyBool_FromLong(crash != NULL),
                         native_text(crash ? crash->reason : NULL),
                         (number)(crash ? crash->address : 0));
}

static PyObject *snapshot_threads(PyObject *self, PyObject *capsule) {
    (void)self;
    const usp_snapshot *snapshot = native_unwrap(capsule, NATIVE_SNAPSHOT);
    PyObject *threads = snapshot ? PyList_New(0) : NULL;
    const usp_snapshot_thread *thread = NULL;
    for (size_t i = 0; threads && (thread = usp_snapshot_thread_at(snapshot, i)); i++) {
        const usp_crash *crash = usp_snapshot_crash(snapshot);
        native_append(&threads,
                      Py_BuildValue("(KNN)", (number)thread->id, native_text(thread->name),
                                    PyBool_FromLong(crash && crash->thread == thread)));
    }
    return threads;
}

static PyObject *snapshot_modules(PyObject *self, PyObject *capsule) {
    (void)self;
    const usp_snapshot *snapshot = native_unwrap(capsule, NATIVE_SNAPSHOT);
    PyObject *modules = snapshot ? PyList_New(0) : NULL;
    usp_module *module = NULL;
    uint64_t address = 0;
    uint64_t size = 0;
    for (size_t i = 0; modules && (module = usp_snapshot_module_at(snapshot, i, &address, &size));
         i++) {
        PyObject *wrapped =
            native_wrap(NATIVE_MODULE, usp_module_retain(module), native_context_of(capsule));
        native_append(&modules, Py_BuildValue("(NKK)", wrapped, (number)address, (number)size));
    }
    return modules;
}

static PyObject *snapshot_annotations(PyObject *self, PyObject *capsule) {
    (void)self;
    const usp_snapshot *snapshot = native_unwrap(capsule, NATIVE_SNAPSHOT);
    PyObject *pairs = snapshot ? PyList_New(0) : NULL;
    const char *key = NULL;
    const char *value = NULL;
    for (size_t i = 0; pairs && (key = usp_snapshot_annotation_at(snapshot, i, &value)); i++)
        native_append(&pairs, Py_BuildValue("(NN)", native_text(key), native_text(value)));
    return pairs;
}

static PyObject *snapshot_warnings(PyObject *self, PyObject *capsule) {
    (void)self;
    const usp_snapshot *snapshot = native_unwrap(capsule, NATIVE_SNAPSHOT);
    PyObject *lines = snapshot ? PyList_New(0) : NULL;
    for (size_t i = 0; lines && usp_snapshot_warning(snapshot, i); i++)
        native_append(&lines, native_text(usp_snapshot_warning(snapshot, i)));
    return lines;
}

static PyObject *create_stacks(PyObject *self, PyObject *arguments) {
    (void)self;
    PyObject *capsule = NULL;
    int keeps_registers = 0;
    if (!PyArg_ParseTuple(arguments, "Op", &capsule, &keeps_registers))
        return NULL;
    const usp_snapshot *snapshot = native_unwrap(capsule, NATIVE_SNAPSHOT);
    if (!snapshot)
        return NULL;
    usp_stacks_options options = {.size = sizeof options,
                                  .flags = keeps_registers ? USP_STACKS_REGISTERS : 0};
    usp_error err;
    usp_stacks *stacks = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    usp_status status = usp_stacks_create(snapshot, &options, &stacks, &err);
    PyEval_RestoreThread(thread);
    return status == USP_OK ? native_wrap(NATIVE_STACKS, stacks, capsule) : native_raise(&err);
}

static PyObject *stacks_findings(PyObject *self, PyObject *capsule) {
    (void)self;
    const usp_stacks *stacks = native_unwrap(capsule, NATIVE_STACKS);
    PyObject *lines = stacks ? PyList_New(0) : NULL;
    for (size_t i = 0; lines && usp_stacks_warning(stacks, i); i++)
        native_append(&lines, native_text(usp_stacks_warning(stacks, i)));
    if (!lines)
        return NULL;
    return Py_BuildValue("(NNN)", native_text(usp_stacks_cause(stacks)),
                         native_text(usp_stacks_signature(stacks)), lines);
}

static PyObject *write_stacks(PyObject *self, PyObject *arguments) {
    (void)self;
    PyObject *capsule = NULL;
    int is_json = 0;
    if (!PyArg_ParseTuple(arguments, "Op", &capsule, &is_json))
        return NULL;
    const usp_stacks *stacks = native_unwrap(capsule, NATIVE_STACKS);
    if (!stacks)
        return NULL;
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return PyErr_NoMemory();
    usp_status status = usp_stacks_write(stacks, is_json ? USP_AS_JSON : USP_AS_TEXT, out, NULL);
    bool is_whole = fclose(out) == 0 && status == USP_OK && text;
    PyObject *written = is_whole ? native_text(text) : PyErr_NoMemory();
    free(text);
    return written;
}

static PyObject *list_registers(const usp_registers *registers) {
    PyObject *pairs = PyList_New(0);
    for (unsigned i = 0; pairs && registers && i < USP_MAX_REGISTERS; i++) {
        const char *name = usp_register_name(registers->cpu, i);
        if (name && (registers->valid >> i & 1))
            native_append(&pairs, Py_BuildValue("(sK)", name, (number)registers->values[i]));
    }
    return pairs;
}

static PyObject *describe_call(const usp_trace_frame *call) {
    const usp_frame *frame = call->frame;
    return Py_BuildValue("(NNIINNKKKzKIN)", native_text(call->function), native_path(call->file),
                         call->line, call->column, native_text(call->language),
                         native_path(call->module_path), (number)call->module_offset,
                         (number)(frame ? frame->pc : 0), (number)(frame ? frame->sp : 0),
                         frame ? usp_method_name(frame->method) : NULL, (number)call->frame_index,
                         call->flags, list_registers(call->registers));
}

static PyObject *describe_trace(const usp_trace *trace) {
    usp_error err;
    const char *text = NULL;
    if (usp_trace_text(trace, &text, &err) != USP_OK)
        return native_raise(&err);
    PyObject *calls = PyList_New(0);
    for (size_t i = 0; calls && i < usp_trace_frame_count(trace); i++)
        native_append(&calls, describe_call(usp_trace_frame_at(trace, i)));
    if (!calls)
        return NULL;
    PyObject *warnings = PyList_New(0);
    for (size_t i = 0; warnings && usp_trace_warning(trace, i); i++)
        native_append(&warnings, native_text(usp_trace_warning(trace, i)));
    return Py_BuildValue("(NNsNN)", calls, warnings, usp_end_name(usp_trace_end_reason(trace)),
                         PyBool_FromLong(usp_trace_end_reason(trace) == USP_END_ROOT),
                         native_text(text));
}

static PyObject *thread_trace(PyObject *self, PyObject *arguments) {
    (void)self;
    PyObject *capsule = NULL;
    Py_ssize_t index = 0;
    if (!PyArg_ParseTuple(arguments, "On", &capsule, &index))
        return NULL;
    const usp_stacks *stacks = native_unwrap(capsule, NATIVE_STACKS);
    if (!stacks)
        return NULL;
    usp_error err;
    usp_trace *trace = NULL;
    if (usp_stacks_trace(stacks, (size_t)index, &trace, &err) != USP_OK)
        return native_raise(&err);
    PyObject *described = describe_trace(trace);
    usp_trace_destroy(trace);
    return described;
}

static PyObject *describe_overview(const usp_overview *overview) {
    PyObject *groups = PyList_New(0);
    for (size_t group = 0; groups && usp_overview_signature(overview, group); group++) {
        PyObject *inputs = PyList_New(0);
        for (size_t i = 0; inputs && usp_overview_input(overview, group, i); i++)
            native_append(&inputs, native_path(usp_overview_input(overview, group, i)));
        PyObject *signature = inputs ? native_text(usp_overview_signature(overview, group)) : NULL;
        native_append(&groups, Py_BuildValue("(NN)", signature, inputs));
    }
    PyObject *warnings = groups ? PyList_New(0) : NULL;
    for (size_t i = 0; warnings && usp_overview_warning(overview, i); i++)
        native_append(&warnings, native_text(usp_overview_warning(overview, i)));
    return Py_BuildValue("(NN)", groups, warnings);
}

static PyObject *triage_paths(usp_context *context, PyObject *given, char **paths, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (PyBytes_AsStringAndSize(PyTuple_GetItem(given, (Py_ssize_t)i), &paths[i], NULL) != 0)
            return NULL;
    usp_error err;
    usp_overview *overview = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    usp_status status =
        usp_overview_create(context, (const char *const *)paths, count, &overview, &err);
    PyEval_RestoreThread(thread);
    PyObject *described = status == USP_OK ? describe_overview(overview) : native_raise(&err);
    usp_overview_destroy(overview);
    return described;
}

static PyObject *triage(PyObject *self, PyObject *arguments) {
    (void)self;
    PyObject *capsule = NULL;
    PyObject *given = NULL;
    if (!PyArg_ParseTuple(arguments, "OO!", &capsule, &PyTuple_Type, &given))
        return NULL;
    usp_context *context = native_unwrap(capsule, NATIVE_CONTEXT);
    if (!context)
        return NULL;
    size_t count = (size_t)PyTuple_Size(given);
    char **paths = calloc(count + 1, sizeof *paths);
    PyObject *described = paths ? triage_paths(context, given, paths, count) : PyErr_NoMemory();
    free(paths);
    return described;
}

PyMethodDef native_snapshot_functions[] = {
    {"open_snapshot", open_snapshot, METH_VARARGS, NULL},
    {"snapshot_facts", snapshot_facts, METH_O, NULL},
    {"snapshot_threads", snapshot_threads, METH_O, NULL},
    {"snapshot_modules", snapshot_modules, METH_O, NULL},
    {"snapshot_annotations", snapshot_annotations, METH_O, NULL},
    {"snapshot_warnings", snapshot_warnings, METH_O, NULL},
    {"create_stacks", create_stacks, METH_VARARGS, NULL},
    {"stacks_findings", stacks_findings, METH_O, NULL},
    {"write_stacks", write_stacks, METH_VARARGS, NULL},
    {"thread_trace", thread_trace, METH_VARARGS, NULL},
    {"triage", triage, METH_VARARGS, NULL},
    {0},
};
