/* An extension module that takes Python's calls through native code, in each way that matters to a
 * walk. With EMBEDDING it is a program instead, which has the module built in and runs a script. */
#include <Python.h>
#include <pthread.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#ifdef __clang__
#define KEPT __attribute__((noinline))
#else
#define KEPT __attribute__((noipa))
#endif
#define AFTER_CALL() __asm__ volatile("" ::: "memory") /* so that it is no tail call */

KEPT static PyObject *bridge_call(PyObject *Py_UNUSED(module), PyObject *function) {
    PyObject *result = PyObject_CallNoArgs(function);
    AFTER_CALL();
    return result;
}

/* No unwinder finds this function's caller: it has no tables, and keeps its sp in a global. */
PyObject *call_opaquely(PyObject *module, PyObject *function,
                        PyObject *(*callee)(PyObject *, PyObject *));
__asm__(".lcomm saved_sp, 8\n"
        ".text\n"
        ".type call_opaquely, @function\n"
        "call_opaquely:\n"
        "    push %rbp\n"
        "    mov %rsp, saved_sp(%rip)\n"
        "    mov $1, %ebp\n"
        "    sub $16384, %rsp\n"
        "    and $-64, %rsp\n"
        "    call *%rdx\n"
        "    mov saved_sp(%rip), %rsp\n"
        "    pop %rbp\n"
        "    ret\n"
        ".size call_opaquely, . - call_opaquely\n");

static PyObject *bridge_call_opaquely(PyObject *module, PyObject *function) {
    return call_opaquely(module, function, bridge_call);
}

static double cpu_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Works for so many seconds of CPU time, without the GIL. */
KEPT static PyObject *bridge_spin(PyObject *Py_UNUSED(module), PyObject *seconds) {
    double end = cpu_seconds() + PyFloat_AsDouble(seconds);
    PyThreadState *state = PyEval_SaveThread();
    while (cpu_seconds() < end)
        for (volatile int i = 0; i < 100000; i++)
            continue;
    PyEval_RestoreThread(state);
    Py_RETURN_NONE;
}

static PyObject *bridge_spin_opaquely(PyObject *module, PyObject *seconds) {
    return call_opaquely(module, seconds, bridge_spin);
}

static void *outer_frame_record;

KEPT static PyObject *bridge_call_with_frame_pointer(PyObject *module, PyObject *function) {
    outer_frame_record = __builtin_frame_address(0);
    PyObject *result = bridge_call(module, function);
    AFTER_CALL();
    return result;
}

/* Spins below generated code that keeps no frame pointer, as a JIT's may. The register still points
 * at the frame of the function above, so a walk leaps over all the frames in between. */
static PyObject *bridge_spin_generated(PyObject *Py_UNUSED(module), PyObject *seconds) {
    /* push %rbp; mov %rcx, %rbp; call *%rdx; pop %rbp; ret */
    static const unsigned char code[] = {0x55, 0x48, 0x89, 0xcd, 0xff, 0xd2, 0x5d, 0xc3};
    void *page = mmap(NULL, sizeof code, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    PyObject *(*generated)(PyObject *, PyObject *, PyCFunction, void *) =
        memcpy(page, code, sizeof code);
    return generated(NULL, seconds, bridge_spin, outer_frame_record);
}

/* It never returns, so whoever reads the line finds its callers at rest. */
__attribute__((always_inline, noreturn)) static inline void print_and_rest(const char *line) {
    static pthread_mutex_t output = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&output);
    dprintf(STDOUT_FILENO, "%s\n", line);
    pthread_mutex_unlock(&output);
    for (;;)
        pause();
}

KEPT static PyObject *bridge_rest(PyObject *Py_UNUSED(module), PyObject *line) {
    const char *text = PyUnicode_AsUTF8(line);
    PyEval_SaveThread();
    print_and_rest(text);
}

static PyObject *rest_as_stranger(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(argument)) {
    char line[100];
    sprintf(line, "{\"name\": \"stranger\", \"thread\": %d, \"frames\": []}", gettid());
    print_and_rest(line);
}

static void *run_stranger(void *Py_UNUSED(argument)) {
    return call_opaquely(NULL, NULL, rest_as_stranger);
}

/* Starts a thread that runs no Python, and whose walk is incomplete. Its stack lies just below that
 * of the thread before it, whose frames it must not be given. */
static PyObject *bridge_start_stranger(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(argument)) {
    pthread_t thread;
    pthread_create(&thread, NULL, run_stranger, NULL);
    Py_RETURN_NONE;
}

static int *volatile nowhere;

KEPT static PyObject *bridge_crash(PyObject *Py_UNUSED(module), PyObject *line) {
    dprintf(STDOUT_FILENO, "%s\n", PyUnicode_AsUTF8(line));
    *nowhere = 0;
    Py_RETURN_NONE;
}

KEPT static void *run_own_thread(void *function) {
    PyGILState_STATE state = PyGILState_Ensure();
    bridge_call(NULL, function);
    PyGILState_Release(state);
    return NULL;
}

static PyObject *bridge_start_thread(PyObject *Py_UNUSED(module), PyObject *function) {
    pthread_t thread;
    Py_INCREF(function);
    pthread_create(&thread, NULL, run_own_thread, function);
    Py_RETURN_NONE;
}

KEPT static PyObject *bridge_enter_subinterpreter(PyObject *Py_UNUSED(module), PyObject *source) {
    const char *text = PyUnicode_AsUTF8(source);
    PyThreadState *outer = PyThreadState_Get();
    Py_NewInterpreter();
    PyRun_SimpleString(text);
    PyThreadState_Swap(outer);
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"call", bridge_call, METH_O},
    {"call_opaquely", bridge_call_opaquely, METH_O},
    {"spin", bridge_spin, METH_O},
    {"spin_opaquely", bridge_spin_opaquely, METH_O},
    {"call_with_frame_pointer", bridge_call_with_frame_pointer, METH_O},
    {"spin_generated", bridge_spin_generated, METH_O},
    {"rest", bridge_rest, METH_O},
    {"crash", bridge_crash, METH_O},
    {"start_thread", bridge_start_thread, METH_O},
    {"start_stranger", bridge_start_stranger, METH_NOARGS},
    {"enter_subinterpreter", bridge_enter_subinterpreter, METH_O},
    {NULL},
};

static PyModuleDef_Slot slots[] = {
#ifdef Py_GIL_DISABLED
    {Py_mod_gil, Py_MOD_GIL_NOT_USED},
#endif
#ifdef Py_MOD_PER_INTERPRETER_GIL_SUPPORTED
    {Py_mod_multiple_interpreters, Py_MOD_PER_INTERPRETER_GIL_SUPPORTED},
#endif
    {0},
};

PyMODINIT_FUNC PyInit_bridge(void) {
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, "bridge", NULL, 0, methods, slots};
    return PyModuleDef_Init(&module);
}

#ifdef EMBEDDING
int main(int argc, char **argv) {
    PyImport_AppendInittab("bridge", PyInit_bridge);
    int status = Py_BytesMain(argc, argv);
    AFTER_CALL();
    return status;
}
#endif
