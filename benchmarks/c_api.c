/* Times calls through TensorFlow's C API, on the model of examples/c. Link it to either library. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

#include "tensorflow/c/eager/c_api.h"

enum { ROUNDS = 7, CALLS = 1000 };

static TF_Status* status;
static TF_Session* session;
static TFE_Context* context;
static TF_Output feed, fetch;
static TF_Tensor* input;
static TFE_TensorHandle* operand;

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + now.tv_nsec * 1e-9;
}

static void check(void) {
  if (TF_GetCode(status) == TF_OK) return;
  fprintf(stderr, "%s\n", TF_Message(status));
  exit(1);
}

static void run_session(void) {
  TF_Tensor* output;
  TF_SessionRun(session, NULL, &feed, &input, 1, &fetch, &output, 1, NULL, 0, NULL, status);
  check();
  TF_DeleteTensor(output);
}

static void run_op(void) {
  TFE_TensorHandle* sum;
  int count = 1;
  TFE_Op* op = TFE_NewOp(context, "AddV2", status);
  TFE_OpAddInput(op, operand, status);
  TFE_OpAddInput(op, operand, status);
  TFE_Execute(op, &sum, &count, status);
  check();
  TFE_DeleteOp(op);
  TFE_DeleteTensorHandle(sum);
}

static void show_best_round(const char* label, void (*call)(void)) {
  double best = 1e9;
  for (int round = 0; round < ROUNDS; round++) {
    double start = seconds();
    for (int i = 0; i < CALLS; i++) call();
    double each = (seconds() - start) / CALLS;
    best = each < best ? each : best;
  }
  printf("%s: %.1f us\n", label, best * 1e6);
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fprintf(stderr, "Usage: %s MODEL\n", argv[0]);
    return 2;
  }
  const char* tag = "serve";
  status = TF_NewStatus();
  TF_Graph* graph = TF_NewGraph();
  session = TF_LoadSessionFromSavedModel(TF_NewSessionOptions(), NULL, argv[1], &tag, 1, graph,
                                         NULL, status);
  check();
  feed.oper = TF_GraphOperationByName(graph, "serving_default_bits");
  fetch.oper = TF_GraphOperationByName(graph, "StatefulPartitionedCall");
  input = TF_AllocateTensor(TF_FLOAT, (int64_t[]){4, 2}, 2, 8 * sizeof(float));
  memset(TF_TensorData(input), 0, TF_TensorByteSize(input));
  run_session();
  printf("first answer: %.2f s of CPU\n", (double)clock() / CLOCKS_PER_SEC);
  show_best_round("session run", run_session);

  context = TFE_NewContext(TFE_NewContextOptions(), status);
  operand = TFE_NewTensorHandle(input, status);
  show_best_round("eager op", run_op);
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  printf("peak memory: %ld MB\n", usage.ru_maxrss / 1024);
  return 0;
}
