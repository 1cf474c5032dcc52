/* Sessions, SavedModels and checkpoints. */
#include "common.h"

static void every_type(void) {
  TF_DataType types[] = {TF_DOUBLE, TF_UINT8, TF_INT16, TF_INT8, TF_COMPLEX64, TF_INT64, TF_BOOL,
                         TF_BFLOAT16, TF_UINT16, TF_COMPLEX128, TF_HALF, TF_UINT32, TF_UINT64};
  char bytes[96] = {1, 0, 1, 1, 0, 0, 1, 1, 1, 0, 1};
  for (int i = 0; i < COUNT(types); i++) {
    TF_Graph* g = TF_NewGraph();
    TF_Output x = placeholder(g, "x", types[i], NULL, -1);
    TF_Output order = constant(g, "order", tensor(TF_INT32, (int[]){1, 0}, DIMS(2)));
    TF_Output fixed = constant(g, "fixed", tensor(types[i], bytes, SCALAR));
    run_once(g, x, tensor(types[i], bytes, DIMS(2, 3)),
             OUTPUTS(apply(g, "Transpose", "y", OUTPUTS(x, order)), fixed));
    TF_DeleteGraph(g);
  }
}

static void strings(void) {
  const char* texts[] = {"", "a string too long to be kept in the struct", "a view", "short"};
  TF_Graph* g = TF_NewGraph();
  TF_Output text = placeholder(g, "text", TF_STRING, NULL, -1);
  TF_Output ending = constant(g, "ending", text_tensor((const char*[]){"!"}, SCALAR));
  run_once(g, text, text_tensor(texts, DIMS(2, 2)),
           OUTPUTS(apply(g, "Add", "joined", OUTPUTS(text, ending)), ending));
  TF_DeleteGraph(g);
}

static void count_call(void* data, size_t size, void* calls) { ++*(int*)calls; }

static void state(void) {
  TF_Graph* g = TF_NewGraph();
  TF_OperationDescription* d = TF_NewOperation(g, "VarHandleOp", "v");
  TF_SetAttrType(d, "dtype", TF_FLOAT);
  TF_SetAttrShape(d, "shape", DIMS(2));
  TF_SetAttrString(d, "shared_name", "v", 1);
  TF_Output v = finish(d), x = placeholder(g, "x", TF_FLOAT, DIMS(2));
  const TF_Operation* set = apply(g, "AssignVariableOp", "set", OUTPUTS(v, x)).oper;
  const TF_Operation* add = apply(g, "AssignAddVariableOp", "add", OUTPUTS(v, x)).oper;
  d = describe(g, "ReadVariableOp", "read", &v, 1);
  TF_SetAttrType(d, "dtype", TF_FLOAT);
  TF_Output read = finish(d);
  TF_Session *one = new_session(g), *other = new_session(g);
  TF_DeleteGraph(g);

  _Alignas(64) float data[] = {1, 2};
  int calls = 0;
  TF_Tensor* value = TF_NewTensor(TF_FLOAT, DIMS(2), data, sizeof data, count_call, &calls);
  TRY(TF_SessionRun(one, NULL, &x, &value, 1, NULL, NULL, 0, &set, 1, NULL, s));
  TRY(TF_SessionRun(one, NULL, &x, &value, 1, NULL, NULL, 0, &add, 1, NULL, s));
  run(one, NO_FEED, &read, 1);
  run(other, NO_FEED, &read, 1);
  TF_DeleteTensor(value);
  printf("%g %g, freed %d\n", data[0], data[1], calls);
  OK(TF_DeleteSession(one, s));
  OK(TF_DeleteSession(other, s));
}

void sessions(void) {
  TF_Graph* g = TF_NewGraph();
  TF_Output x = placeholder(g, "x", TF_FLOAT, NULL, -1), two = number(g, "two", 2);
  TF_Output y = apply(g, "Mul", "y", OUTPUTS(x, two));
  TF_Session* session = new_session(g);
  run(session, x, tensor(TF_FLOAT, FLOATS(1, 2, 3), DIMS(3)), OUTPUTS(y, y, two));
  run(session, x, tensor(TF_FLOAT, NULL, DIMS(0, 4)), &y, 1);
  TF_Output z = apply(g, "MatMul", "added_later", OUTPUTS(y, y));
  TRY(TF_ExtendSession(session, s));
  run(session, y, tensor(TF_FLOAT, FLOATS(3), DIMS(1, 1)), &z, 1);
  run(session, y, tensor(TF_FLOAT, FLOATS(3, 4), DIMS(1, 2)), OUTPUTS(two, z));
  run(session, NO_FEED, &y, 1);
  run(session, x, tensor(TF_INT32, &(int){1}, SCALAR), &y, 1);
  run(session, NO_FEED, OUTPUTS({two.oper, 1}));
  run(session, NO_FEED, NONE);
  TF_Tensor *value = tensor(TF_FLOAT, FLOATS(1), SCALAR), *result;
  TRY(TF_SessionRun(session, NULL, (TF_Output[]){x, x}, (TF_Tensor*[]){value, value}, 2, &y,
                    &result, 1, NONE, NULL, s));
  TF_Buffer *options = TF_CreateRunOptions(0), *metadata = TF_NewBuffer();
  TRY(TF_SessionRun(session, options, &x, &value, 1, &y, &result, 1, NONE, metadata, s));
  show_tensor(result);
  TRY(TF_SessionRun(session, &(TF_Buffer){"\xff", 1}, &x, &value, 1, &y, &result, 1, NONE, NULL, s));
  TF_DeleteBuffer(options), TF_DeleteBuffer(metadata), TF_DeleteTensor(value);

  TF_DeviceList* devices = TF_SessionListDevices(session, s);
  SHOW_TEXT(TF_DeviceListName(devices, 0, s));
  SHOW_TEXT(TF_DeviceListType(devices, 0, s));
  SHOW(TF_DeviceListMemoryBytes(devices, 0, s) > 0 && TF_DeviceListIncarnation(devices, 0, s));
  TRY(SHOW(TF_DeviceListMemoryBytes(devices, TF_DeviceListCount(devices), s)));
  TF_DeleteDeviceList(devices);
  TRY(TF_CloseSession(session, s));
  run(session, NO_FEED, &two, 1);
  TRY(TF_DeleteSession(session, s));
  TF_SessionOptions* settings = TF_NewSessionOptions();
  TRY(TF_SetConfig(settings, "\xff", 1, s));
  TF_DeleteSessionOptions(settings);
  TF_DeleteGraph(g);
  every_type();
  strings();
  state();
}

void models(void) {
  TF_Graph* g = TF_NewGraph();
  TF_Buffer* meta_graph = TF_NewBuffer();
  TRY(load_model("absent", "serve", g, NULL));
  TRY(load_model("dense", "train", g, NULL));
  TF_Session* session = load_model("dense", "serve", g, meta_graph);
  OK(show_proto("MetaGraphDef", meta_graph));
  TRY(load_model("dense", "serve", g, NULL));
  size_t position = 0;
  for (TF_Operation* op; (op = TF_GraphNextOperation(g, &position));)
    printf("%s: %s, %d\n", TF_OperationName(op), TF_OperationOpType(op), TF_OperationNumOutputs(op));
  TF_Output x = named(g, "serving_default_x"), y = named(g, "StatefulPartitionedCall");
  show_shape(g, x);
  show_shape(g, y);
  run(session, x, tensor(TF_FLOAT, FLOATS(1, 2, 3, -1, 0, 1), DIMS(2, 3)), &y, 1);
  run(session, x, tensor(TF_FLOAT, FLOATS(1, 2, 3), DIMS(1, 3)), OUTPUTS(apply(g, "Neg", "more", &y, 1)));
  OK(TF_DeleteSession(session, s));
  TF_DeleteGraph(g);

  session = load_model("vocabulary", "serve", g = TF_NewGraph(), NULL);
  require_ok("load_model");
  run(session, named(g, "serving_default_words"),
      text_tensor((const char*[]){"brook", "sea", "river"}, DIMS(3)),
      OUTPUTS(named(g, "StatefulPartitionedCall")));
  OK(TF_DeleteSession(session, s));
  TF_DeleteGraph(g);
}

void saving(void) {
  TF_Graph* g = TF_NewGraph();
  TF_Session* session = load_model("dense", "serve", g, NULL);
  TF_Output feed = named(g, "saver_filename");
  const TF_Operation* save = named(g, "StatefulPartitionedCall_1").oper;
  TF_Tensor* prefix = text_tensor((const char*[]){"saved"}, SCALAR);
  TRY(TF_SessionRun(session, NULL, &feed, &prefix, 1, NULL, NULL, 0, &save, 1, NULL, s));
}

void checkpoints(void) {
  TRY(TF_NewCheckpointReader(path_of("absent"), s));
  TF_CheckpointReader* reader = TF_NewCheckpointReader(path_of("checkpoint"), s);
  OK(SHOW(TF_CheckpointReaderHasTensor(reader, "absent")));
  for (int i = 0; i < TF_CheckpointReaderSize(reader); i++) {
    const char* name = TF_CheckpointReaderGetVariable(reader, i);
    int64_t dims[4];
    int rank = TF_CheckpointReaderGetVariableNumDims(reader, name);
    printf("%s: %d, type %d\n", name, TF_CheckpointReaderHasTensor(reader, name),
           TF_CheckpointReaderGetVariableDataType(reader, name));
    OK(TF_CheckpointReaderGetVariableShape(reader, name, dims, rank, s));
    while (rank--) SHOW(dims[rank]);
    TRY(TF_CheckpointReaderGetVariableShape(reader, name, dims, 4, s));
    show_tensor(TF_CheckpointReaderGetTensor(reader, name, s));
  }
  TRY(SHOW(TF_CheckpointReaderGetTensor(reader, "absent", s) == NULL));
  TF_DeleteCheckpointReader(reader);
}
