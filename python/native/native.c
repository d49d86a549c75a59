/* The extension module itself: capsules, errors, text and contexts. */
#include "native.h"

enum { MESSAGE_SIZE = 2048 };

static const char *const capsule_names[] = {
    [NATIVE_CONTEXT] = "unspool.context",
    [NATIVE_MODULE] = "unspool.module",
    [NATIVE_SNAPSHOT] = "unspool.snapshot",
    [NATIVE_STACKS] = "unspool.stacks",
};

static void destroy_object(native_kind kind, void *object) {
    switch (kind) {
    case NATIVE_CONTEXT:
        usp_context_destroy(object);
        break;
    case NATIVE_MODULE:
        usp_module_release(object);
        break;
    case NATIVE_SNAPSHOT:
        usp_snapshot_destroy(object);
        break;
    case NATIVE_STACKS:
        usp_stacks_destroy(object);
        break;
    }
}

static void destroy_capsule(PyObject *capsule) {
    for (native_kind kind = NATIVE_CONTEXT; kind <= NATIVE_STACKS; kind++)
        if (PyCapsule_IsValid(capsule, capsule_names[kind]))
            destroy_object(kind, PyCapsule_GetPointer(capsule, capsule_names[kind]));
    Py_XDECREF((PyObject *)PyCapsule_GetContext(capsule));
}

PyObject *native_wrap(native_kind kind, void *object, PyObject *parent) {
    PyObject *capsule = PyCapsule_New(object, capsule_names[kind], destroy_capsule);
    if (!capsule) {
        destroy_object(kind, object);
        return NULL;
    }
    Py_XINCREF(parent);
    PyCapsule_SetContext(capsule, parent);
    return capsule;
}

void *native_unwrap(PyObject *capsule, native_kind kind) {
    return PyCapsule_GetPointer(capsule, capsule_names[kind]);
}

PyObject *native_context_of(PyObject *capsule) {
    for (PyObject *parent; (parent = PyCapsule_GetContext(capsule));)
        capsule = parent;
    return capsule;
}

PyObject *native_text(const char *text) {
    if (!text)
        Py_RETURN_NONE;
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
}

PyObject *native_path(const char *path) {
    if (!path)
        Py_RETURN_NONE;
    return PyUnicode_DecodeFSDefault(path);
}

PyObject *native_describe_error(const usp_error *err) {
    char message[MESSAGE_SIZE];
    return native_text(usp_error_format(err, message, sizeof message));
}

/* Each interpreter, and each import of the package, has a class of its own. */
static PyObject *import_error_type(void) {
    PyObject *errors = PyImport_ImportModule("unspool._error");
    PyObject *type = errors ? PyObject_GetAttrString(errors, "Error") : NULL;
    Py_XDECREF(errors);
    return type;
}

PyObject *native_raise(const usp_error *err) {
    if (err->status == USP_E_MEMORY)
        return PyErr_NoMemory();
    PyObject *type = import_error_type();
    if (!type)
        return NULL;
    PyObject *arguments =
        Py_BuildValue("(Nii)", native_describe_error(err), (int)err->status, err->system_error);
    if (arguments)
        PyErr_SetObject(type, arguments);
    Py_XDECREF(arguments);
    Py_DECREF(type);
    return NULL;
}

bool native_append(PyObject **list, PyObject *item) {
    if (!item || (*list && PyList_Append(*list, item) != 0))
        Py_CLEAR(*list);
    Py_XDECREF(item);
    return *list != NULL;
}

/* The places are added before anything else can use the context, as the library demands. */
static bool add_places(usp_context *context, PyObject *places, bool uses_environment) {
    usp_error err;
    usp_status status = USP_OK;
    for (Py_ssize_t i = 0; status == USP_OK && i < PyTuple_Size(places); i++) {
        char *place = NULL;
        if (PyBytes_AsStringAndSize(PyTuple_GetItem(places, i), &place, NULL) != 0)
            return false;
        status = usp_context_add_symbols(context, place, &err);
    }
    if (status == USP_OK && uses_environment)
        status = usp_context_add_symbols_from_environment(context, &err);
    if (status != USP_OK)
        native_raise(&err);
    return status == USP_OK;
}

static PyObject *create_context(PyObject *self, PyObject *arguments) {
    (void)self;
    PyObject *places = NULL;
    const char *sysroot = NULL;
    int uses_environment = 0;
    int reads_files = 0;
    Py_ssize_t module_budget = 0;
    Py_ssize_t disk_cache_size = 0;
    if (!PyArg_ParseTuple(arguments, "O!yppnn", &PyTuple_Type, &places, &sysroot, &uses_environment,
                          &reads_files, &module_budget, &disk_cache_size))
        return NULL;
    usp_context_options options = {.size = sizeof options,
                                   .flags = reads_files ? USP_CONTEXT_READ_FILES : 0,
                                   .sysroot = sysroot[0] ? sysroot : NULL,
                                   .module_budget = (size_t)module_budget,
                                   .disk_cache_size = (size_t)disk_cache_size};
    usp_error err;
    usp_context *context = NULL;
    if (usp_context_create(&options, &context, &err) != USP_OK)
        return native_raise(&err);
    PyObject *capsule = native_wrap(NATIVE_CONTEXT, context, NULL);
    if (capsule && !add_places(context, places, uses_environment))
        Py_CLEAR(capsule);
    return capsule;
}

static PyMethodDef functions[] = {
    {"create_context", create_context, METH_VARARGS, NULL},
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "unspool._native", .m_size = -1,
                                 .m_methods = functions};

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void) {
    PyObject *module = PyModule_Create(&definition);
    if (module && (!native_add_symbol_type(module) ||
                   PyModule_AddStringConstant(module, "VERSION", usp_version()) != 0 ||
                   PyModule_AddFunctions(module, native_module_functions) != 0 ||
                   PyModule_AddFunctions(module, native_snapshot_functions) != 0 ||
                   PyModule_AddFunctions(module, native_symbol_functions) != 0))
        Py_CLEAR(module);
    return module;
}
