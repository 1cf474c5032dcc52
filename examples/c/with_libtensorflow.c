/* Runs a SavedModel through TensorFlow's C API. It links to TensorFlow's library as well. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tensorflow/c/c_api.h"

static void check(const TF_Status* status) {
  if (TF_GetCode(status) == TF_OK) return;
  fprintf(stderr, "%s\n", TF_Message(status));
  exit(1);
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fprintf(stderr, "Usage: %s MODEL\n", argv[0]);
    return 2;
  }
  TF_Status* status = TF_NewStatus();
  TF_Graph* graph = TF_NewGraph();
  TF_SessionOptions* options = TF_NewSessionOptions();
  const char* tag = "serve";
  TF_Session* session =
      TF_LoadSessionFromSavedModel(options, NULL, argv[1], &tag, 1, graph, NULL, status);
  check(status);

  const float bits[4][2] = {{0, 0}, {0, 1}, {1, 0}, {1, 1}};
  const int64_t shape[] = {4, 2};
  TF_Tensor *input = TF_AllocateTensor(TF_FLOAT, shape, 2, sizeof bits), *output;
  memcpy(TF_TensorData(input), bits, sizeof bits);
  /* A SavedModel's signature gives these names. */
  TF_Output feed = {TF_GraphOperationByName(graph, "serving_default_bits"), 0};
  TF_Output fetch = {TF_GraphOperationByName(graph, "StatefulPartitionedCall"), 0};
  TF_SessionRun(session, NULL, &feed, &input, 1, &fetch, &output, 1, NULL, 0, NULL, status);
  check(status);

  const float* answers = TF_TensorData(output);
  printf("libtensorflow %s\n", TF_Version());
  for (int i = 0; i < 4; i++) printf("%g xor %g = %.0f\n", bits[i][0], bits[i][1], answers[i]);

  TF_DeleteTensor(input);
  TF_DeleteTensor(output);
  TF_DeleteSession(session, status);
  TF_DeleteSessionOptions(options);
  TF_DeleteGraph(graph);
  TF_DeleteStatus(status);
  return 0;
}
