/* Opening modules, and what they are. Whatever may search for a file lets other threads run. */
#include "native.h"

static PyObject *open_module(PyObject *self, PyObject *arguments) {
    (void)self;
    PyObject *capsule = NULL;
    const char *path = NULL;
    int cpu = 0;
    if (!PyArg_ParseTuple(arguments, "Oyi", &capsule, &path, &cpu))
        return NULL;
    usp_context *context = native_unwrap(capsule, NATIVE_CONTEXT);
    if (!context)
        return NULL;
    usp_error err;
    usp_module *module = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    usp_status status = usp_module_open(context, path, (usp_cpu)cpu, &module, &err);
    PyEval_RestoreThread(thread);
    return status == USP_OK ? native_wrap(NATIVE_MODULE, module, capsule) : native_raise(&err);
}

static PyObject *module_from_identity(PyObject *self, PyObject *arguments) {
    (void)self;
    PyObject *capsule = NULL;
    int os = 0;
    int cpu = 0;
    usp_module_identity identity = {.size = sizeof identity};
    if (!PyArg_ParseTuple(arguments, "Oyiizzz", &capsule, &identity.path, &os, &cpu,
                          &identity.code_id, &identity.debug_id, &identity.debug_name))
        return NULL;
    identity.os = (usp_os)os;
    identity.cpu = (usp_cpu)cpu;
    usp_context *context = native_unwrap(capsule, NATIVE_CONTEXT);
    if (!context)
        return NULL;
    usp_error err;
    usp_module *module = NULL;
    if (usp_module_from_identity(context, &identity, &module, &err) != USP_OK)
        return native_raise(&err);
    return native_wrap(NATIVE_MODULE, module, capsule);
}

static PyObject *module_identity(PyObject *self, PyObject *capsule) {
    (void)self;
    const usp_module *module = native_unwrap(capsule, NATIVE_MODULE);
    if (!module)
        return NULL;
    char code_id[USP_ID_SIZE];
    char debug_id[USP_ID_SIZE];
    return Py_BuildValue("(NNss)", native_path(usp_module_path(module)),
                         native_path(usp_module_name(module)), usp_module_code_id(module, code_id),
                         usp_module_debug_id(module, debug_id));
}

static PyObject *search_for_path(PyObject *capsule, const char *(*search)(usp_module *)) {
    usp_module *module = native_unwrap(capsule, NATIVE_MODULE);
    if (!module)
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    const char *path = search(module);
    PyEval_RestoreThread(thread);
    return native_path(path);
}

static PyObject *module_binary_path(PyObject *self, PyObject *capsule) {
    (void)self;
    return search_for_path(capsule, usp_module_binary_path);
}

static PyObject *module_debug_path(PyObject *self, PyObject *capsule) {
    (void)self;
    return search_for_path(capsule, usp_module_debug_path);
}

static PyObject *module_link_base(PyObject *self, PyObject *capsule) {
    (void)self;
    usp_module *module = native_unwrap(capsule, NATIVE_MODULE);
    if (!module)
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    uint64_t link_base = usp_module_link_base(module);
    PyEval_RestoreThread(thread);
    return PyLong_FromUnsignedLongLong(link_base);
}

static PyObject *module_problems(PyObject *self, PyObject *capsule) {
    (void)self;
    usp_module *module = native_unwrap(capsule, NATIVE_MODULE);
    PyObject *problems = module ? PyList_New(0) : NULL;
    const usp_error *problem = NULL;
    for (size_t i = 0; problems && (problem = usp_module_problem_at(module, i)); i++)
        native_append(&problems, native_describe_error(problem));
    return problems;
}

PyMethodDef native_module_functions[] = {
    {"open_module", open_module, METH_VARARGS, NULL},
    {"module_from_identity", module_from_identity, METH_VARARGS, NULL},
    {"module_identity", module_identity, METH_O, NULL},
    {"module_binary_path", module_binary_path, METH_O, NULL},
    {"module_debug_path", module_debug_path, METH_O, NULL},
    {"module_link_base", module_link_base, METH_O, NULL},
    {"module_problems", module_problems, METH_O, NULL},
    {0},
};
