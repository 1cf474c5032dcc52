/* Many threads, many runs, and calls that TensorFlow answers with a crash. */
#include <locale.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "common.h"

static TF_Graph* graph;
static TF_Session* session;
static TFE_Context* context;
static TF_Output x, y;

static float first_of(TF_Tensor* t) {
  float value = *(float*)TF_TensorData(t);
  TF_DeleteTensor(t);
  return value;
}

static float run_session(TF_Output fetch, float value) {
  TF_Tensor *input = tensor(TF_FLOAT, FLOATS(value, 0, 0), DIMS(1, 3)), *result;
  OK(TF_SessionRun(session, NULL, &x, &input, 1, &fetch, &result, 1, NONE, NULL, s));
  TF_DeleteTensor(input);
  return first_of(result);
}

static TF_Tensor* run_twice_on(const char* type, TF_Tensor* value) {
  TFE_TensorHandle *input = handle(value), *results[2];
  TFE_Op* op = TFE_NewOp(context, type, s);
  int count = 2;
  TFE_OpAddInput(op, input, s), TFE_OpAddInput(op, input, s);
  OK(TFE_Execute(op, results, &count, s));
  TF_Tensor* result = TFE_TensorHandleResolve(results[0], s);
  while (count--) TFE_DeleteTensorHandle(results[count]);
  TFE_DeleteOp(op), TFE_DeleteTensorHandle(input);
  return result;
}

static pthread_once_t once = PTHREAD_ONCE_INIT;

static void prepare(void) {
  OK(session = load_model("dense", "serve", graph = TF_NewGraph(), NULL));
  x = named(graph, "serving_default_x"), y = named(graph, "StatefulPartitionedCall");
  TF_Function* f = example_function("example");
  OK(TFE_ContextAddFunction(context = new_context(false, 1), f, s));
  TF_DeleteFunction(f);
}

static void* work(void* total) {
  s = TF_NewStatus();
  TF_DeleteGraph(TF_NewGraph()); /* All threads make the process's first call at once. */
  pthread_once(&once, prepare);
  int id = *(float*)total;
  TF_Output last = y;
  for (int i = 0; i < 400; i++) {
    char name[32];
    snprintf(name, sizeof name, "thread_%d/step_%d", id, i);
    if (i % 100 == 0) last = apply(graph, "Neg", name, &last, 1);
    *(float*)total += (i + 1) * run_session(last, id + i % 4);
    *(float*)total += first_of(run_twice_on("example", tensor(TF_FLOAT, FLOATS(id), SCALAR)));
  }
  TF_DeleteStatus(s);
  return NULL;
}

void threads(void) {
  pthread_t workers[6];
  float totals[6] = {0, 1, 2, 3, 4, 5};
  for (int i = 0; i < 6; i++) pthread_create(workers + i, NULL, work, totals + i);
  for (int i = 0; i < 6; i++) pthread_join(workers[i], NULL);
  for (int i = 0; i < 6; i++) printf("%.2f\n", totals[i]);
}

static long resident_kilobytes(void) {
  long pages = 0;
  malloc_trim(0);
  FILE* file = fopen("/proc/self/statm", "r");
  if (fscanf(file, "%*d %ld", &pages) != 1) abort();
  fclose(file);
  return pages * sysconf(_SC_PAGESIZE) / 1024;
}

void memory(void) {
  const char* text = "a string too long to be kept in the struct";
  long before = 0;
  prepare();
  for (int i = -5000; i < 100000; i++) {
    if (i == 0) before = resident_kilobytes();
    run_session(y, i);
    if (i % 4) continue;
    TF_DeleteTensor(run_twice_on("Add", text_tensor(&text, SCALAR)));
    TFE_NewOp(context, "", s); /* A failure. */
  }
  printf("%ld\n", resident_kilobytes() - before);
}

/* Graphs with a constant of 4 MB come and go. */
void turnover(void) {
  long before = 0;
  for (int i = -2; i < 20; i++) {
    if (i == 0) before = resident_kilobytes();
    TF_Graph* g = TF_NewGraph();
    TF_Tensor* value = TF_AllocateTensor(TF_FLOAT, DIMS(1 << 20), 4 << 20);
    memset(TF_TensorData(value), 1, 4 << 20);
    TF_Output negated = apply(g, "Neg", "negated", OUTPUTS(constant(g, "large", value)));
    TF_Session* own = new_session(g);
    OK(TF_SessionRun(own, NULL, NULL, NULL, 0, &negated, &value, 1, NONE, NULL, s));
    TF_DeleteTensor(value), TF_DeleteSession(own, s), TF_DeleteGraph(g);
  }
  printf("%ld\n", resident_kilobytes() - before);
}

void plugin(void) {
  TF_Library* library = TF_LoadLibrary(path_of("plugin.py"), s);
  require_ok("TF_LoadLibrary");
  TF_Buffer ops = TF_GetOpList(library);
  show_proto("OpList", TF_NewBufferFromString(ops.data, ops.length));
  TF_DeleteLibraryHandle(library);
  TF_Graph* g = TF_NewGraph();
  run_once(g, NO_FEED, OUTPUTS(apply(g, "Triple", "triple", OUTPUTS(number(g, "two", 2)))));
  TRY(TF_RegisterFilesystemPlugin(path_of("absent.py"), s));
}

/* What belongs to the program stays as it was. */
void host(void) {
  signal(SIGINT, SIG_DFL), signal(SIGPIPE, SIG_DFL);
  prepare();
  run_session(y, 1);
  SHOW(signal(SIGINT, SIG_DFL) == SIG_DFL && signal(SIGPIPE, SIG_DFL) == SIG_DFL);
  SHOW_TEXT(setlocale(LC_ALL, NULL));
}

/* TensorFlow's C library has no gradient for a call, and none for a gradient. */
void deep_gradients(void) {
  prepare();
  TF_Output first, second, squared = apply(graph, "Square", "squared", &y, 1);
  OK(TF_AddGradients(graph, &squared, 1, &x, 1, NULL, s, &first));
  OK(TF_AddGradients(graph, &first, 1, &x, 1, NULL, s, &second));
  run(session, x, tensor(TF_FLOAT, FLOATS(2, 0, 0), DIMS(1, 3)), OUTPUTS(y, first, second));
  SHOW_TEXT(TF_OperationOpType(y.oper));
}

void misuse(void) {
  TF_Graph *g = TF_NewGraph(), *other = TF_NewGraph(), *deleted = TF_NewGraph();
  TF_Output v = placeholder(g, "v", TF_FLOAT, DIMS(2)), foreign = number(other, "foreign", 1);
  TF_Output negated = apply(g, "Neg", "negated", &v, 1);
  TF_SessionOptions* options = TF_NewSessionOptions();
  TF_Session* own = new_session(g);
  TF_Buffer* buffer = TF_NewBuffer();
  TF_DeleteGraph(deleted);
  TRY(TF_GraphVersions(deleted, buffer, s));
  TRY(TF_GraphVersions((TF_Graph*)options, buffer, s));
  TRY(TF_GraphVersions(g, NULL, s));
  TRY(TF_GraphGetOpDef(g, NULL, buffer, s));
  TRY(TF_FinishOperation(describe(g, "Neg", "bad", &foreign, 1), s));
  TRY(TF_FinishOperation(describe(g, "Neg", "\xff", &v, 1), s));
  TRY(TF_SessionRun(own, NULL, &v, &(TF_Tensor*){NULL}, 1, NULL, NULL, 0, NONE, NULL, s));
  TRY(TF_SessionRun(own, NULL, NULL, NULL, 0, &v, NULL, 1, NONE, NULL, s));
  TRY(TF_SessionRun(own, NULL, NULL, NULL, -1, NULL, NULL, 0, NONE, NULL, s));
  run(own, NO_FEED, &foreign, 1);
  run(own, v, tensor(TF_FLOAT, FLOATS(1, 2, 3), DIMS(3)), &negated, 1);
  TF_Tensor* small = tensor(TF_FLOAT, FLOATS(1), DIMS(1));
  TF_SetShape(small, DIMS(2));
  run(own, v, small, &negated, 1);
  puts("missing:");
  TF_SetTarget(options, "elsewhere");
  TRY(TF_NewSession(g, options, s));
  TRY(TF_NewDeprecatedSession(options, s));
  TRY(TF_GetAllRegisteredKernels(s));
  TRY(TFE_NewTensorHandle(tensor(TF_QINT8, "q", SCALAR), s));
  TF_SetRequireShapeInferenceFns(g, true);
}
