/* The extension module behind the Python package. Its functions return plain values that own their
 * text, and capsules for the library's objects.
 *
 * Nothing closes a capsule: its object is destroyed when the last reference goes. A capsule refers
 * to the one that its object was created from, and a running call refers to its arguments. So no
 * order of closing objects in Python, from any threads, can free what is still in use. */
#ifndef USP_PYTHON_NATIVE_H
#define USP_PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <unspool/unspool.h>

typedef enum native_kind {
    NATIVE_CONTEXT,
    NATIVE_MODULE,
    NATIVE_SNAPSHOT,
    NATIVE_STACKS,
} native_kind;

/* Takes over the object, also when it fails. `parent` is a capsule, or NULL for a context. */
PyObject *native_wrap(native_kind kind, void *object, PyObject *parent);
/* NULL, with an exception, if the capsule is of another kind. */
void *native_unwrap(PyObject *capsule, native_kind kind);
/* The capsule of the context that the object belongs to, borrowed. */
PyObject *native_context_of(PyObject *capsule);

/* Raises unspool.Error, or MemoryError, and returns NULL. */
PyObject *native_raise(const usp_error *err);
PyObject *native_describe_error(const usp_error *err);

/* Each gives None for NULL. In text, bytes that are not UTF-8 become U+FFFD. A path keeps them, as
 * os.fsdecode does. */
PyObject *native_text(const char *text);
PyObject *native_path(const char *path);

/* Appends the item and drops the reference to it. If either is NULL, or the appending fails, it
 * clears the list instead, and returns false. */
bool native_append(PyObject **list, PyObject *item);

bool native_add_symbol_type(PyObject *module);
/* The function and the file are borrowed. */
PyObject *native_make_symbol(PyObject *function, PyObject *file, const usp_symbol *found);

extern PyMethodDef native_module_functions[], native_snapshot_functions[],
    native_symbol_functions[];

#endif
