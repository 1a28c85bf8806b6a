#include "diag/python.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

/* Objects, frames and thread states are all opaque here. */
#define PYTHON_FUNCTIONS(X)                                                                        \
    X(int, Py_IsInitialized, void)                                                                 \
    X(void *, PyGILState_GetThisThreadState, void)                                                 \
    X(void *, PyThreadState_GetInterpreter, void *)                                                \
    X(void *, PyInterpreterState_ThreadHead, void *)                                               \
    X(void *, PyThreadState_Next, void *)                                                          \
    X(int, PyGILState_Ensure, void)                                                                \
    X(void, PyGILState_Release, int)                                                               \
    X(int, PyGC_Disable, void)                                                                     \
    X(int, PyGC_Enable, void)                                                                      \
    X(void *, PyErr_Occurred, void)                                                                \
    X(void, PyErr_Clear, void)                                                                     \
    X(void *, PyEval_GetFrame, void)                                                               \
    X(int, PyFrame_GetLineNumber, void *)                                                          \
    X(void *, PyFrame_GetCode, void *)                                                             \
    X(void *, PyObject_GetAttrString, void *, const char *)                                        \
    X(const char *, PyUnicode_AsUTF8, void *)                                                      \
    X(void, Py_DecRef, void *)

/* NOLINTNEXTLINE(bugprone-macro-parentheses): a declaration */
#define DECLARE(result, name, ...) static result (*name)(__VA_ARGS__);
PYTHON_FUNCTIONS(DECLARE)
static bool has_python;

static void find_python(void)
{
#define FIND(result, name, ...) ((name) = dlsym(RTLD_DEFAULT, #name)) != NULL &&
    has_python = PYTHON_FUNCTIONS(FIND) true;
}

/* Another thread could hold the interpreter's lock for as long as it likes, or call MPI with it. */
static bool is_only_thread(void)
{
    void *thread = PyGILState_GetThisThreadState();
    return thread != NULL && PyThreadState_Next(thread) == NULL &&
           PyInterpreterState_ThreadHead(PyThreadState_GetInterpreter(thread)) == thread;
}

static void read_frame(void *frame, ferry_script_line_t *script)
{
    void *code = PyFrame_GetCode(frame);
    void *name = PyObject_GetAttrString(code, "co_filename");
    const char *path = name != NULL ? PyUnicode_AsUTF8(name) : NULL;
    int line = PyFrame_GetLineNumber(frame);
    if (path != NULL && line > 0) {
        strncpy(script->file, basename(path), sizeof(script->file) - 1);
        script->line = line;
    }
    PyErr_Clear();
    Py_DecRef(name);
    Py_DecRef(code);
}

void ferry_python_line(ferry_script_line_t *script)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_python);
    if (!has_python || !Py_IsInitialized() || !is_only_thread()) {
        return;
    }
    int lock = PyGILState_Ensure();
    /* A collection could run destructors, which may call MPI. */
    bool collects = PyGC_Disable();
    void *frame = PyErr_Occurred() == NULL ? PyEval_GetFrame() : NULL;
    if (frame != NULL) {
        read_frame(frame, script);
    }
    if (collects) {
        PyGC_Enable();
    }
    PyGILState_Release(lock);
}
