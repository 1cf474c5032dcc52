/* Starts the Python that built the library, at the first call that needs it. */
#include <Python.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>

#include "internal.h"

/* From the generated code. */
extern const char tb_python_executable[];
int tb_start_module(void);

static pthread_once_t once = PTHREAD_ONCE_INIT;
static char failure[1024];

/* Python's extension modules expect its symbols to be global, which they are not if the program
 * loaded this library with dlopen. */
static void publish_python_symbols(void) {
  Dl_info found;
  if (dladdr((void*)Py_IsInitialized, &found))
    dlopen(found.dli_fname, RTLD_NOW | RTLD_GLOBAL | RTLD_NOLOAD);
}

/* Python's signal module takes over SIGINT when it is first imported, whatever the configuration.
 * Ctrl-C would then no longer end the program. */
static void keep_interrupts(void) {
  struct sigaction before;
  sigaction(SIGINT, NULL, &before);
  Py_XDECREF(PyImport_ImportModule("_signal"));
  PyErr_Clear();
  sigaction(SIGINT, &before, NULL);
}

/* Isolated, so that it leaves the program's locale, signals and streams alone, and a PYTHONHOME or
 * PYTHONPATH that is meant for some other Python cannot mislead it. */
static PyStatus start_interpreter(void) {
  PyPreConfig first;
  PyPreConfig_InitIsolatedConfig(&first);
  first.utf8_mode = 1;
  PyStatus status = Py_PreInitialize(&first);
  if (PyStatus_Exception(status)) return status;

  PyConfig config;
  PyConfig_InitIsolatedConfig(&config);
  config.buffered_stdio = 0; /* Nothing would flush them at exit. */
  status = PyConfig_SetBytesString(&config, &config.executable, tb_python_executable);
  if (!PyStatus_Exception(status)) status = Py_InitializeFromConfig(&config);
  PyConfig_Clear(&config);
  if (PyStatus_Exception(status)) return status;
  keep_interrupts();
  PyEval_SaveThread();
  return status;
}

static void fail(const char* reason) {
  snprintf(failure, sizeof failure,
           "This libtensorflow runs tensorbrook in the Python at %s, but %s. Restore that "
           "environment, or run `tensorbrook libtensorflow` again.",
           tb_python_executable, reason);
}

static void start(void) {
  publish_python_symbols();
  if (!Py_IsInitialized() && access(tb_python_executable, F_OK)) fail("that is gone");
  else if (!Py_IsInitialized() && PyStatus_Exception(start_interpreter())) fail("it did not start");
  else if (tb_start_module()) fail("that failed, for the reason on stderr");
}

const char* TF_Version(void) { return TB_TENSORFLOW_VERSION; }

/* Whether Python may be called. It resets `status`, which may be NULL, or says there why not. */
bool tb_enter(TF_Status* status) {
  pthread_once(&once, start);
  TF_SetStatus(status, *failure ? TF_FAILED_PRECONDITION : TF_OK, failure);
  if (*failure && !status) fprintf(stderr, "%s\n", failure);
  return !*failure;
}
