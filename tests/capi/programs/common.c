#include "common.h"

_Thread_local TF_Status* s;
const char* folder;

void report(const char* call) {
  printf("%s -> %d\n", call, TF_GetCode(s));
  if (TF_GetCode(s) != TF_OK)
    printf("# %.*s\n", (int)strcspn(TF_Message(s), "\n"), TF_Message(s));
  TF_SetStatus(s, TF_OK, "");
}

void require_ok(const char* call) {
  if (TF_GetCode(s) == TF_OK) return;
  fprintf(stderr, "%s: %s\n", call, TF_Message(s));
  exit(1);
}

const char* path_of(const char* name) {
  static _Thread_local char path[4096];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  return path;
}

static size_t count_of(const int64_t* dims, int rank) {
  return rank ? dims[0] * count_of(dims + 1, rank - 1) : 1;
}

TF_Tensor* tensor(TF_DataType type, const void* data, const int64_t* dims, int rank) {
  size_t size = count_of(dims, rank) * TF_DataTypeSize(type);
  TF_Tensor* result = TF_AllocateTensor(type, dims, rank, size);
  if (size) memcpy(TF_TensorData(result), data, size);
  return result;
}

static void free_texts(void* data, size_t size, void* unused) {
  for (size_t i = 0; i < size / sizeof(TF_TString); i++) TF_TString_Dealloc((TF_TString*)data + i);
  free(data);
}

TF_Tensor* text_tensor(const char* const* texts, const int64_t* dims, int rank) {
  size_t count = count_of(dims, rank);
  TF_TString* items = malloc(count * sizeof *items);
  for (size_t i = 0; i < count; i++) {
    TF_TString_Init(items + i);
    (i % 3 == 2 ? TF_TString_AssignView : TF_TString_Copy)(items + i, texts[i], strlen(texts[i]));
  }
  return TF_NewTensor(TF_STRING, dims, rank, items, count * sizeof *items, free_texts, NULL);
}

static void show_bytes(const void* data, size_t size) {
  for (size_t i = 0; i < size; i++) printf("%02x", ((const unsigned char*)data)[i]);
}

void show_tensor(TF_Tensor* t) {
  if (!t) {
    puts("no tensor");
    return;
  }
  printf("tensor of type %d, %zu bytes, shape", TF_TensorType(t), TF_TensorByteSize(t));
  for (int axis = 0; axis < TF_NumDims(t); axis++) printf(" %lld", (long long)TF_Dim(t, axis));
  printf(":");
  for (int64_t i = 0; i < TF_TensorElementCount(t); i++) {
    const TF_TString* text = (TF_TString*)TF_TensorData(t) + i;
    size_t size = TF_DataTypeSize(TF_TensorType(t));
    printf(" ");
    switch (TF_TensorType(t)) {
      case TF_FLOAT: printf("%.4g", ((float*)TF_TensorData(t))[i] + 0.0); break;
      case TF_INT32: printf("%d", ((int32_t*)TF_TensorData(t))[i]); break;
      case TF_STRING:
        printf("'%.*s'", (int)TF_TString_GetSize(text), TF_TString_GetDataPointer(text));
        break;
      default: show_bytes((char*)TF_TensorData(t) + i * size, size);
    }
  }
  puts("");
  TF_DeleteTensor(t);
}

void show_proto(const char* kind, TF_Buffer* buffer) {
  printf("proto %s ", kind);
  show_bytes(buffer->data, buffer->length);
  puts("");
  TF_DeleteBuffer(buffer);
}

void show_graph(TF_Graph* graph) {
  TF_Buffer* buffer = TF_NewBuffer();
  OK(TF_GraphToGraphDef(graph, buffer, s));
  show_proto("GraphDef", buffer);
}

void show_shape(TF_Graph* graph, TF_Output output) {
  int64_t dims[8];
  int rank = TF_GraphGetTensorNumDims(graph, output, s);
  OK(TF_GraphGetTensorShape(graph, output, dims, rank, s));
  printf("%s has rank %d:", TF_OperationName(output.oper), rank);
  for (int axis = 0; axis < rank; axis++) printf(" %lld", (long long)dims[axis]);
  puts("");
}

TF_Output finish(TF_OperationDescription* description) {
  TF_Output output = {TF_FinishOperation(description, s), 0};
  require_ok("TF_FinishOperation");
  return output;
}

TF_Output placeholder(TF_Graph* graph, const char* name, TF_DataType type, const int64_t* dims,
                      int rank) {
  TF_OperationDescription* d = TF_NewOperation(graph, "Placeholder", name);
  TF_SetAttrType(d, "dtype", type);
  if (rank >= 0) TF_SetAttrShape(d, "shape", dims, rank);
  return finish(d);
}

TF_Output constant(TF_Graph* graph, const char* name, TF_Tensor* value) {
  TF_OperationDescription* d = TF_NewOperation(graph, "Const", name);
  TF_SetAttrType(d, "dtype", TF_TensorType(value));
  OK(TF_SetAttrTensor(d, "value", value, s));
  TF_DeleteTensor(value);
  return finish(d);
}

TF_Output number(TF_Graph* graph, const char* name, float value) {
  return constant(graph, name, tensor(TF_FLOAT, &value, SCALAR));
}

TF_OperationDescription* describe(TF_Graph* graph, const char* type, const char* name,
                                  const TF_Output* inputs, int count) {
  TF_OperationDescription* d = TF_NewOperation(graph, type, name);
  for (int i = 0; i < count; i++) TF_AddInput(d, inputs[i]);
  return d;
}

TF_Output apply(TF_Graph* graph, const char* type, const char* name, const TF_Output* inputs,
                int count) {
  return finish(describe(graph, type, name, inputs, count));
}

TF_Output named(TF_Graph* graph, const char* name) {
  return (TF_Output){TF_GraphOperationByName(graph, name), 0};
}

TF_Session* new_session(TF_Graph* graph) {
  TF_SessionOptions* options = TF_NewSessionOptions();
  TF_Session* session = TF_NewSession(graph, options, s);
  OK(TF_DeleteSessionOptions(options));
  return session;
}

TF_Session* load_model(const char* name, const char* tag, TF_Graph* graph, TF_Buffer* meta_graph) {
  TF_SessionOptions* options = TF_NewSessionOptions();
  TF_Session* session =
      TF_LoadSessionFromSavedModel(options, NULL, path_of(name), &tag, 1, graph, meta_graph, s);
  TF_DeleteSessionOptions(options);
  return session;
}

void run(TF_Session* session, TF_Output feed, TF_Tensor* value, const TF_Output* fetches,
         int count) {
  TF_Tensor* results[8];
  memset(results, 1, sizeof results);
  TF_SessionRun(session, NULL, &feed, &value, !!value, fetches, results, count, NONE, NULL, s);
  report("run");
  TF_DeleteTensor(value);
  for (int i = 0; i < count; i++) show_tensor(results[i]);
}

void run_once(TF_Graph* graph, TF_Output feed, TF_Tensor* value, const TF_Output* fetches,
              int count) {
  TF_Session* session = new_session(graph);
  run(session, feed, value, fetches, count);
  OK(TF_DeleteSession(session, s));
}

TF_Function* example_function(const char* name) {
  TF_Graph* g = TF_NewGraph();
  TF_Output x = placeholder(g, "x", TF_FLOAT, DIMS(9)), y = placeholder(g, "Y", TF_FLOAT, NULL, -1);
  TF_Output sum = apply(g, "AddV2", "sum", OUTPUTS(apply(g, "Mul", "a/Product", OUTPUTS(x, y)), x));
  TF_Output inputs[] = {x, y}, outputs[] = {sum, apply(g, "Neg", "2/Minus.x", &x, 1)};
  TF_Function* f = TF_GraphToFunction(g, name, 0, -1, NULL, 2, inputs, 2, outputs, NULL, NULL, "Two.", s);
  OK(TF_DeleteGraph(g));
  return f;
}

TFE_Context* new_context(bool is_async, int cpus) {
  TFE_ContextOptions* options = TFE_NewContextOptions();
  TF_Buffer* config = TF_CreateConfig(0, 0, cpus);
  OK(TFE_ContextOptionsSetConfig(options, config->data, config->length, s));
  TF_DeleteBuffer(config);
  TFE_ContextOptionsSetAsync(options, is_async);
  TFE_Context* context = TFE_NewContext(options, s);
  OK(TFE_DeleteContextOptions(options));
  return context;
}

TFE_TensorHandle* handle(TF_Tensor* t) {
  TFE_TensorHandle* result = TFE_NewTensorHandle(t, s);
  OK(TF_DeleteTensor(t));
  return result;
}
