/* Contexts, handles, ops and executors. */
#include "common.h"

/* TensorFlow's header for these is not valid C. */
typedef struct TFE_Executor TFE_Executor;
TFE_Executor* TFE_NewExecutor(bool, bool, int);
void TFE_DeleteExecutor(TFE_Executor*);
bool TFE_ExecutorIsAsync(TFE_Executor*);
void TFE_ExecutorWaitForAllPendingNodes(TFE_Executor*, TF_Status*);
void TFE_ExecutorClearError(TFE_Executor*);
void TFE_ContextSetExecutorForThread(TFE_Context*, TFE_Executor*);
TFE_Executor* TFE_ContextGetExecutorForThread(TFE_Context*);
void TFE_ContextAsyncWait(TFE_Context*, TF_Status*);
void TFE_OpReset(TFE_Op*, const char*, const char*, TF_Status*);
const char* TFE_TensorHandleDeviceType(TFE_TensorHandle*, TF_Status*);
int TFE_TensorHandleDeviceID(TFE_TensorHandle*, TF_Status*);

#define HANDLES(...) (TFE_TensorHandle*[]){__VA_ARGS__}, COUNT(((void*[]){__VA_ARGS__}))

static TFE_Context* context;

static TFE_Op* new_op(const char* type, TFE_TensorHandle** inputs, int count) {
  TFE_Op* op = TFE_NewOp(context, type, s);
  require_ok(type);
  for (int i = 0; i < count; i++) OK(TFE_OpAddInput(op, inputs[i], s));
  return op;
}

static void show_handle(TFE_TensorHandle* h) {
  TF_Tensor* value = TFE_TensorHandleResolve(h, s);
  report("resolve");
  if (value) SHOW_TEXT(TFE_TensorHandleDeviceName(h, s));
  show_tensor(value);
  TFE_DeleteTensorHandle(h);
}

/* Shows the results, and deletes them and the op. */
static void execute(TFE_Op* op) {
  TFE_TensorHandle* results[4];
  int count = 4;
  TFE_Execute(op, results, &count, s);
  if (TF_GetCode(s) != TF_OK) count = 0;
  report("execute");
  for (int i = 0; i < count; i++) show_handle(results[i]);
  TFE_DeleteOp(op);
}

static TFE_TensorHandle* result_of(TFE_Op* op) {
  TFE_TensorHandle* result;
  OK(TFE_Execute(op, &result, &(int){1}, s));
  TFE_DeleteOp(op);
  return result;
}

static void count_call(void* data, size_t size, void* calls) { ++*(int*)calls; }

static void handles(TFE_TensorHandle* m) {
  SHOW(TFE_TensorHandleDataType(m));
  SHOW(TFE_TensorHandleNumDims(m, s));
  SHOW(TFE_TensorHandleDim(m, 1, s));
  SHOW(TFE_TensorHandleNumElements(m, s));
  SHOW_TEXT(TFE_TensorHandleBackingDeviceName(m, s));
  SHOW_TEXT(TFE_TensorHandleDeviceType(m, s));
  TRY(SHOW(TFE_TensorHandleNumDims(NULL, s)));
  TRY(SHOW(TFE_TensorHandleResolve(NULL, s) == NULL));
  TFE_TensorDebugInfo* info = TFE_TensorHandleTensorDebugInfo(m, s);
  SHOW(TFE_TensorDebugInfoOnDeviceNumDims(info) * 10 + TFE_TensorDebugInfoOnDeviceDim(info, 1));
  TFE_DeleteTensorDebugInfo(info);
  show_handle(TFE_TensorHandleCopySharingTensor(m, s));
  show_handle(TFE_NewTensorHandleFromScalar(TF_INT32, &(int){5}, sizeof(int), s));

  _Alignas(64) float data[] = {1, 2};
  int calls = 0;
  TFE_TensorHandle* shared = handle(TF_NewTensor(TF_FLOAT, DIMS(2), data, 8, count_call, &calls));
  data[0] = 7;
  execute(new_op("Neg", &shared, 1));
  SHOW(calls);
  TFE_DeleteTensorHandle(shared);
  SHOW(calls);
}

static void devices(TFE_TensorHandle* m) {
  TF_DeviceList* list = TFE_ContextListDevices(context, s);
  for (int i = 0; i < TF_DeviceListCount(list); i++) SHOW_TEXT(TF_DeviceListName(list, i, s));
  TF_DeleteDeviceList(list);
  TFE_TensorHandle* moved = TFE_TensorHandleCopyToDevice(m, context, "CPU:1", s);
  OK(SHOW(TFE_TensorHandleDeviceID(moved, s)));
  TRY(TFE_TensorHandleCopyToDevice(m, context, "CPU:5", s));
  const char* names[] = {"/device:CPU:1", "/cpu:0", "/device:GPU:0"};
  for (int i = 0; i < COUNT(names); i++) {
    TFE_Op* op = new_op("AddV2", HANDLES(m, moved));
    TRY(TFE_OpSetDevice(op, "not a device", s));
    TRY(TFE_OpSetDevice(op, names[i], s));
    SHOW_TEXT(TFE_OpGetDevice(op, s));
    execute(op);
  }
  TFE_DeleteTensorHandle(moved);
  SHOW(TFE_ContextGetDevicePlacementPolicy(context));
  TFE_ContextSetThreadLocalDevicePlacementPolicy(context, TFE_DEVICE_PLACEMENT_WARN);
  SHOW(TFE_ContextGetDevicePlacementPolicy(context));
  TFE_ContextSetThreadLocalDevicePlacementPolicy(context, TFE_DEVICE_PLACEMENT_SILENT);
}

static void ops(TFE_TensorHandle* m, TFE_TensorHandle* one) {
  TFE_Op* op = new_op("MatMul", HANDLES(m, m));
  TFE_TensorHandle* result;
  unsigned char is_list;
  TFE_OpSetAttrBool(op, "transpose_b", 1);
  SHOW_TEXT(TFE_OpGetName(op, s));
  SHOW(TFE_OpGetContext(op, s) == context && TFE_OpGetFlatInput(op, 1, s) == m);
  SHOW(TFE_OpGetAttrType(op, "transpose_a", &is_list, s) * 10 + is_list);
  SHOW(TFE_OpNameGetAttrType(context, "MaxPool", "ksize", &is_list, s) * 10 + is_list);
  TRY(TFE_OpGetAttrType(op, "missing", &is_list, s));
  TRY(TFE_Execute(op, &result, &(int){0}, s));
  TRY(TFE_Execute(op, &result, &(int){1}, s));
  show_handle(result);
  SHOW(TFE_OpGetFlatInputCount(op, s));
  OK(TFE_OpReset(op, "ConcatV2", NULL, s));
  TRY(SHOW(TFE_OpGetInputLength(op, "values", s)));
  OK(TFE_OpAddInputList(op, HANDLES(m, m), s));
  OK(TFE_OpAddInput(op, one, s));
  SHOW(TFE_OpGetInputLength(op, "values", s) * 10 + TFE_OpGetOutputLength(op, "output", s));
  TRY(SHOW(TFE_OpGetOutputLength(op, "missing", s)));
  execute(op);

  op = new_op("AddN", HANDLES(m, m, m));
  TFE_OpSetAttrInt(op, "N", 3);
  TFE_OpSetAttrType(op, "T", TF_FLOAT);
  execute(op);
  op = new_op("IdentityN", NONE);
  OK(TFE_OpAddInputList(op, HANDLES(one, m), s));
  execute(op);
  op = new_op("Split", HANDLES(one, m));
  TFE_OpSetAttrInt(op, "num_split", 3);
  execute(op);
  op = new_op("LeakyRelu", HANDLES(m));
  TFE_OpSetAttrFloat(op, "alpha", 0.5);
  TFE_OpSetAttrInt(op, "unknown", 1);
  execute(op);
  op = new_op("Bucketize", HANDLES(m));
  TFE_OpSetAttrFloatList(op, "boundaries", FLOATS(0, 3.5), 2);
  execute(op);
  op = new_op("Squeeze", HANDLES(result = result_of(new_op("ExpandDims", HANDLES(m, one)))));
  TFE_DeleteTensorHandle(result);
  TFE_OpSetAttrIntList(op, "squeeze_dims", DIMS(1));
  execute(op);
  TF_Tensor* value = text_tensor((const char*[]){"a", "b"}, DIMS(2));
  op = new_op("Const", NONE);
  OK(TFE_OpSetAttrTensor(op, "value", value, s));
  TFE_OpSetAttrType(op, "dtype", TF_STRING);
  execute(op);
  op = new_op("StringJoin", NONE);
  result = handle(value);
  OK(TFE_OpAddInputList(op, HANDLES(result, result), s));
  TFE_DeleteTensorHandle(result);
  TFE_OpSetAttrString(op, "separator", " and then once more, at length, ", 32);
  execute(op);

  TRY(TFE_NewOp(context, "NoSuchOp", s));
  execute(new_op("MatMul", HANDLES(m, m)));
  execute(new_op("AddV2", HANDLES(m, one)));
  execute(new_op("AddV2", HANDLES(m)));
  execute(new_op("Cast", HANDLES(m)));
}

static TFE_TensorHandle* variable(void) {
  TFE_Op* op = new_op("VarHandleOp", NONE);
  TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
  OK(TFE_OpSetAttrShape(op, "shape", DIMS(2, 3), s));
  TFE_OpSetAttrString(op, "shared_name", "v", 1);
  return result_of(op);
}

static void read_variable(void) {
  TFE_TensorHandle* v = variable();
  TFE_Op* op = new_op("ReadVariableOp", &v, 1);
  TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
  execute(op);
  TFE_DeleteTensorHandle(v);
}

static void variables(TFE_TensorHandle* m) {
  TFE_TensorHandle* v = variable();
  execute(new_op("AssignVariableOp", HANDLES(v, m)));
  execute(new_op("AssignAddVariableOp", HANDLES(v, m)));
  read_variable();
  TFE_Context* first = context;
  context = new_context(false, 1);
  read_variable();
  TFE_DeleteContext(context);
  context = first;
  TFE_DeleteTensorHandle(v);
}

static void calls(TFE_TensorHandle* m, TFE_TensorHandle* one) {
  TF_Function* f = example_function("example");
  TF_Buffer* def = TF_NewBuffer();
  OK(TF_FunctionToFunctionDef(f, def, s));
  TRY(TFE_ContextAddFunction(context, f, s));
  TRY(TFE_ContextAddFunctionDef(context, def->data, def->length, s));
  TRY(TFE_ContextAddFunctionDef(context, "\xff", 1, s));
  TF_DeleteFunction(f), TF_DeleteBuffer(def);
  execute(new_op("example", HANDLES(m, m)));
  TFE_ContextClearCaches(context);
  execute(new_op("example", HANDLES(m, one)));
  execute(new_op("example", HANDLES(m)));

  TFE_Op *callee = new_op("example", NONE), *op = new_op("Case", &one, 1);
  OK(TFE_OpAddInputList(op, HANDLES(m, m), s));
  TFE_OpSetAttrTypeList(op, "Tout", (TF_DataType[]){TF_FLOAT, TF_FLOAT}, 2);
  TFE_OpSetAttrFunctionList(op, "branches", (const TFE_Op*[]){callee, callee}, 2);
  execute(op);
  op = new_op("If", &one, 1);
  OK(TFE_OpAddInputList(op, HANDLES(m, m), s));
  TFE_OpSetAttrTypeList(op, "Tout", (TF_DataType[]){TF_FLOAT, TF_FLOAT}, 2);
  TFE_OpSetAttrFunction(op, "then_branch", callee);
  TFE_OpSetAttrFunctionName(op, "else_branch", "example", 7);
  execute(op);
  TFE_DeleteOp(callee);
  for (int i = 0; i < 3; i++) {
    SHOW(TFE_ContextHasFunction(context, "example"));
    TRY(TFE_ContextRemoveFunction(context, "example", s));
  }
}

void eager(void) {
  context = new_context(false, 2);
  TFE_TensorHandle* m = handle(tensor(TF_FLOAT, FLOATS(1, -2, 3, 4, 5, -6), DIMS(2, 3)));
  TFE_TensorHandle* one = handle(tensor(TF_INT32, &(int){1}, SCALAR));
  TFE_ContextStartStep(context);
  handles(m);
  devices(m);
  ops(m, one);
  variables(m);
  calls(m, one);
  TFE_ContextEndStep(context);
  TFE_DeleteTensorHandle(m), TFE_DeleteTensorHandle(one);
  TFE_DeleteContext(context);
}

void executors(void) {
  context = new_context(true, 1);
  TFE_Executor *own = TFE_ContextGetExecutorForThread(context), *other = TFE_NewExecutor(true, true, 2);
  TFE_TensorHandle* m = handle(tensor(TF_FLOAT, FLOATS(1, -2, 3, 4, 5, -6), DIMS(2, 3)));
  TFE_TensorHandle* total = TFE_TensorHandleCopySharingTensor(m, s);
  SHOW(TFE_ExecutorIsAsync(own));
  TFE_ContextSetExecutorForThread(context, other);
  for (int i = 0; i < 20; i++) {
    TFE_TensorHandle* next = result_of(new_op("AddV2", HANDLES(total, m)));
    TFE_DeleteTensorHandle(total);
    total = next;
  }
  SHOW(TFE_TensorHandleDim(total, 1, s));
  show_handle(total);
  TRY(TFE_ExecutorWaitForAllPendingNodes(other, s));

  show_handle(result_of(new_op("MatMul", HANDLES(m, m))));
  TRY(TFE_ExecutorWaitForAllPendingNodes(other, s));
  execute(new_op("Neg", &m, 1));
  TFE_ExecutorClearError(other);
  execute(new_op("Neg", &m, 1));

  TFE_ContextSetExecutorForThread(context, own);
  TFE_DeleteTensorHandle(result_of(new_op("MatMul", HANDLES(m, m))));
  TRY(TFE_ContextAsyncWait(context, s));
  TRY(TFE_ContextAsyncWait(context, s));
  TFE_DeleteTensorHandle(m);
  TFE_DeleteExecutor(other), TFE_DeleteExecutor(own);
  TFE_DeleteContext(context);
}
