/* The type unspool.Symbol. A batch makes hundreds of thousands, so it is no named tuple: it keeps
 * its numbers unboxed, and the collector need not know of it. */
#include "native.h"

#include <structmember.h>

typedef struct symbol {
    PyObject head;
    PyObject *function, *file; /* text or None */
    unsigned line, column;
    char is_inlined;
} symbol;

static PyTypeObject *symbol_type;

PyObject *native_make_symbol(PyObject *function, PyObject *file, const usp_symbol *found) {
    symbol *made = PyObject_New(symbol, symbol_type);
    if (!made)
        return NULL;
    Py_INCREF(function);
    Py_INCREF(file);
    made->function = function;
    made->file = file;
    made->line = found->line;
    made->column = found->column;
    made->is_inlined = (char)((found->flags & USP_SYMBOL_INLINED) != 0);
    return &made->head;
}

/* Anything else could form a cycle, which the collector would not see. */
static bool is_text_or_none(PyObject *object) {
    return object == Py_None || PyUnicode_CheckExact(object);
}

static PyObject *create(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    (void)type;
    static char *names[] = {"function", "file", "line", "column", "is_inlined", NULL};
    PyObject *function = NULL;
    PyObject *file = NULL;
    usp_symbol given = {0};
    int is_inlined = 0;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "OOIIp", names, &function, &file,
                                     &given.line, &given.column, &is_inlined))
        return NULL;
    if (!is_text_or_none(function) || !is_text_or_none(file))
        return PyErr_Format(PyExc_TypeError, "a symbol's function and file are str or None");
    given.flags = is_inlined ? USP_SYMBOL_INLINED : 0;
    return native_make_symbol(function, file, &given);
}

static void destroy(PyObject *self) {
    Py_DECREF(((symbol *)self)->function);
    Py_DECREF(((symbol *)self)->file);
    PyTypeObject *type = Py_TYPE(self);
    PyObject_Free(self);
    Py_DECREF(type);
}

static PyObject *as_tuple(PyObject *self) {
    const symbol *s = (const symbol *)self;
    return Py_BuildValue("(OOIIO)", s->function, s->file, s->line, s->column,
                         s->is_inlined ? Py_True : Py_False);
}

static PyObject *describe(PyObject *self) {
    const symbol *s = (const symbol *)self;
    return PyUnicode_FromFormat("Symbol(function=%R, file=%R, line=%u, column=%u, is_inlined=%s)",
                                s->function, s->file, s->line, s->column,
                                s->is_inlined ? "True" : "False");
}

static Py_hash_t hash(PyObject *self) {
    PyObject *fields = as_tuple(self);
    Py_hash_t value = fields ? PyObject_Hash(fields) : -1;
    Py_XDECREF(fields);
    return value;
}

static PyObject *compare(PyObject *self, PyObject *other, int operation) {
    if (Py_TYPE(other) != Py_TYPE(self) || (operation != Py_EQ && operation != Py_NE))
        Py_RETURN_NOTIMPLEMENTED;
    PyObject *ours = as_tuple(self);
    PyObject *theirs = ours ? as_tuple(other) : NULL;
    PyObject *answer = theirs ? PyObject_RichCompare(ours, theirs, operation) : NULL;
    Py_XDECREF(ours);
    Py_XDECREF(theirs);
    return answer;
}

static PyObject *reduce_for_pickle(PyObject *self, PyObject *unused) {
    (void)unused;
    return Py_BuildValue("(ON)", Py_TYPE(self), as_tuple(self));
}

static PyMemberDef members[] = {
    {"function", T_OBJECT, offsetof(symbol, function), READONLY, "The readable name, or None."},
    {"file", T_OBJECT, offsetof(symbol, file), READONLY, "The source file, or None."},
    {"line", T_UINT, offsetof(symbol, line), READONLY, "The line, or 0."},
    {"column", T_UINT, offsetof(symbol, column), READONLY, "The column, or 0."},
    {"is_inlined", T_BOOL, offsetof(symbol, is_inlined), READONLY,
     "Whether the compiler put this call into the next one."},
    {0},
};

static PyMethodDef methods[] = {
    {"__reduce__", reduce_for_pickle, METH_NOARGS, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_doc, "One call at an address."},
    {Py_tp_new, create},
    {Py_tp_dealloc, destroy},
    {Py_tp_repr, describe},
    {Py_tp_hash, hash},
    {Py_tp_richcompare, compare},
    {Py_tp_members, members},
    {Py_tp_methods, methods},
    {0},
};

bool native_add_symbol_type(PyObject *module) {
    static PyType_Spec spec = {"unspool.Symbol", sizeof(symbol), 0, Py_TPFLAGS_DEFAULT, slots};
    symbol_type = (PyTypeObject *)PyType_FromSpec(&spec);
    return symbol_type && PyObject_SetAttrString(module, "Symbol", (PyObject *)symbol_type) == 0;
}
