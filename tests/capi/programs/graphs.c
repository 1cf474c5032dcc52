/* Building and walking graphs, and attributes. */
#include "common.h"

static void walk(TF_Graph* g) {
  size_t position = 0;
  for (TF_Operation* op; (op = TF_GraphNextOperation(g, &position));) {
    TF_Operation* others[4];
    printf("%s: %s on '%s', %d attributes\n", TF_OperationName(op), TF_OperationOpType(op),
           TF_OperationDevice(op), TF_OperationGetNumAttrs(op));
    for (int i = 0; i < TF_OperationNumInputs(op); i++) {
      TF_Output source = TF_OperationInput((TF_Input){op, i});
      printf("  takes %s:%d as %d\n", TF_OperationName(source.oper), source.index,
             TF_OperationInputType((TF_Input){op, i}));
    }
    for (int i = 0; i < TF_OperationNumOutputs(op); i++) {
      TF_Output output = {op, i};
      TF_Input users[8];
      int count = TF_OperationOutputConsumers(output, users, 8), right = 0;
      while (count--) right += TF_OperationInput(users[count]).oper == op;
      printf("  gives %d to %d, %d\n", TF_OperationOutputType(output),
             TF_OperationOutputNumConsumers(output), right);
      show_shape(g, output);
    }
    if (TF_OperationGetControlInputs(op, others, 4)) printf("  after %s\n", TF_OperationName(*others));
    if (TF_OperationGetControlOutputs(op, others, 4)) printf("  before %s\n", TF_OperationName(*others));
    SHOW(TF_OperationNumControlInputs(op) * 10 + TF_OperationNumControlOutputs(op));
  }
}

static void refusals(TF_Graph* g, TF_Output x, TF_Output axis) {
  TRY(TF_FinishOperation(describe(g, "NoSuchOp", "bad", NONE), s));
  TRY(TF_FinishOperation(describe(g, "Neg", "x", &x, 1), s));
  TRY(TF_FinishOperation(describe(g, "Neg", "bad", NONE), s));
  TRY(TF_FinishOperation(describe(g, "Neg", "bad", OUTPUTS({x.oper, 3})), s));
  TRY(TF_FinishOperation(describe(g, "AddV2", "bad", OUTPUTS(x, axis)), s));
  TRY(TF_FinishOperation(describe(g, "MatMul", "bad", OUTPUTS(x, named(g, "w"), x)), s));
  TRY(TF_FinishOperation(describe(g, "MatMul", "bad", OUTPUTS(named(g, "w"), named(g, "w"))), s));
  TRY(TF_FinishOperation(describe(g, "Sin", "bad", &axis, 1), s));
  TRY(TF_FinishOperation(describe(g, "AddN", "bad", &x, 1), s));
  TRY(TF_FinishOperation(describe(g, "Assign", "bad", OUTPUTS(x, x)), s));
  TRY(TF_FinishOperation(describe(g, "Placeholder", "bad", NONE), s));
  TF_OperationDescription* d = describe(g, "Neg", "bad", &x, 1);
  TF_SetAttrInt(d, "T", 1);
  TRY(TF_FinishOperation(d, s));
  SHOW(TF_GraphOperationByName(g, "bad") == NULL);
}

static void shapes(TF_Graph* g) {
  int64_t dims[3];
  TF_Output p = placeholder(g, "p", TF_FLOAT, NULL, -1);
  show_shape(g, p);
  TRY(TF_GraphSetTensorShape(g, p, DIMS(2, -1), s));
  TRY(TF_GraphSetTensorShape(g, p, NULL, -1, s));
  TRY(TF_GraphSetTensorShape(g, p, DIMS(-1, 3), s));
  TRY(TF_GraphSetTensorShape(g, p, DIMS(2, 4), s));
  TRY(TF_GraphSetTensorShape(g, p, DIMS(2, 3, 1), s));
  TRY(TF_GraphGetTensorShape(g, p, dims, 3, s));
  show_shape(g, apply(g, "Relu", "later", &p, 1));

  TF_Output w = named(g, "w"), asked[] = {w, apply(g, "Square", "square", &w, 1), named(g, "later")};
  for (int i = 0; i < COUNT(asked); i++) {
    TF_Tensor* value = NULL;
    SHOW(TF_TryEvaluateConstant(g, asked[i], &value, s));
    show_tensor(value);
  }
}

void graphs(void) {
  TF_Graph* g = TF_NewGraph();
  TF_Output x = placeholder(g, "x", TF_FLOAT, DIMS(-1, 3));
  TF_Output w = constant(g, "w", tensor(TF_FLOAT, FLOATS(1, 2, 3, 4, 5, 6), DIMS(3, 2)));
  TF_Output axis = constant(g, "axis", tensor(TF_INT32, &(int){1}, SCALAR));
  TF_OperationDescription* d = describe(g, "MatMul", "layer/product", OUTPUTS(x, w));
  TF_SetDevice(d, "/cpu:0");
  TF_AddControlInput(d, axis.oper);
  TF_ColocateWith(d, x.oper);
  TF_ColocateWith(d, w.oper);
  TF_Output product = finish(d);
  d = describe(g, "Split", "halves", OUTPUTS(axis, product));
  TF_SetAttrInt(d, "num_split", 2);
  TF_Output halves = finish(d);
  d = TF_NewOperation(g, "ConcatV2", "joined");
  TF_AddInputList(d, OUTPUTS({halves.oper, 1}, halves, x));
  TF_AddInput(d, axis);
  TF_Output joined = finish(d), all[4];
  d = TF_NewOperation(g, "IdentityN", "both");
  TF_AddInputList(d, OUTPUTS(joined, axis));
  finish(d);
  d = TF_NewOperation(g, "VariableV2", "v");
  TF_SetAttrType(d, "dtype", TF_FLOAT);
  TF_SetAttrShape(d, "shape", DIMS(3, 2));
  apply(g, "Neg", "read", OUTPUTS(apply(g, "Assign", "assign", OUTPUTS(finish(d), w))));

  walk(g);
  show_graph(g);
  SHOW(TF_OperationInputListLength(joined.oper, "values", s));
  SHOW(TF_OperationOutputListLength(halves.oper, "output", s));
  TRY(SHOW(TF_OperationOutputListLength(halves.oper, "missing", s)));
  TF_OperationAllInputs(joined.oper, all, 4);
  SHOW(all[0].index + 10 * (all[3].oper == axis.oper));
  run_once(g, x, tensor(TF_FLOAT, FLOATS(1, 0, -1), DIMS(1, 3)), &joined, 1);

  TF_Buffer* buffer = TF_NewBuffer();
  TF_AddOperationControlInput(g, joined.oper, w.oper);
  TF_SetRequestedDevice(g, joined.oper, "/device:CPU:0");
  OK(TF_OperationToNodeDef(joined.oper, buffer, s));
  TRY(TF_GraphVersions(g, buffer, s));
  show_proto("NodeDef", buffer);
  TF_RemoveAllControlInputs(g, joined.oper);
  SHOW(TF_OperationNumControlInputs(joined.oper) + TF_OperationNumControlOutputs(w.oper));
  TRY(TF_GraphGetOpDef(g, "NoSuchOp", buffer = TF_NewBuffer(), s));
  TRY(TF_GraphGetOpDef(g, "LogicalNot", buffer, s));
  show_proto("OpDef", buffer);
  buffer = TF_GetAllOpList();
  SHOW(buffer->length > 10000);
  TF_DeleteBuffer(buffer);
  SHOW(TF_OpIsStateful("RandomUniform", s) * 10 + TF_OpIsStateful("Neg", s));
  refusals(g, x, axis);
  shapes(g);
  TF_DeleteGraph(g);
}

static void show_attribute(TF_Operation* op, const char* name) {
  TF_AttrMetadata m = TF_OperationGetAttrMetadata(op, name, s);
  TF_Buffer* buffer = TF_NewBuffer();
  OK(TF_OperationGetAttrValueProto(op, name, buffer, s));
  printf("%s: list %d of %lld, type %d, size %lld\n", name, m.is_list, (long long)m.list_size,
         m.type, (long long)m.total_size);
  show_proto("AttrValue", buffer);
}

/* Any operation takes attributes whose names start with an underscore. */
static TF_Operation* with_every_kind(TF_Graph* g) {
  TF_OperationDescription* d = TF_NewOperation(g, "NoOp", "holder");
  TF_Tensor* values[] = {tensor(TF_INT32, (int[]){5, 7}, DIMS(2)),
                         text_tensor((const char*[]){"text"}, SCALAR)};
  TF_SetAttrString(d, "_s", "a\0b", 3);
  TF_SetAttrStringList(d, "_ss", (const void*[]){"one", "", "three"}, (size_t[]){3, 0, 5}, 3);
  TF_SetAttrInt(d, "_i", -(1LL << 40));
  TF_SetAttrIntList(d, "_is", DIMS(1, -2, 3));
  TF_SetAttrFloat(d, "_f", 2.5);
  TF_SetAttrFloatList(d, "_fs", FLOATS(0.5, 1e9), 2);
  TF_SetAttrBool(d, "_b", 2);
  TF_SetAttrBoolList(d, "_bs", (unsigned char[]){0, 1}, 2);
  TF_SetAttrType(d, "_t", TF_COMPLEX128);
  TF_SetAttrTypeList(d, "_ts", (TF_DataType[]){TF_HALF, TF_QINT8}, 2);
  TF_SetAttrShape(d, "_shape", DIMS(2, -1));
  TF_SetAttrShape(d, "_unknown", NULL, -1);
  TF_SetAttrShapeList(d, "_shapes", (const int64_t*[]){(int64_t[]){4, 5}, NULL, (int64_t[]){6}},
                      (int[]){2, -1, 1}, 3);
  OK(TF_SetAttrTensorShapeProto(d, "_proto", "\x12\x02\x08\x07", 4, s));
  OK(TF_SetAttrTensorShapeProtoList(d, "_protos", (const void*[]){"\x18\x01"}, (size_t[]){2}, 1, s));
  OK(TF_SetAttrTensor(d, "_tensor", values[0], s));
  OK(TF_SetAttrTensorList(d, "_tensors", values, 2, s));
  OK(TF_SetAttrValueProto(d, "_value", "\x18\x2a", 2, s));
  TRY(TF_SetAttrTensorShapeProto(d, "_bad", "\xff", 1, s));
  TF_SetAttrFuncName(d, "_function", "name!", 4);
  TF_DeleteTensor(values[0]), TF_DeleteTensor(values[1]);
  return finish(d).oper;
}

void attributes(void) {
  TF_Graph* g = TF_NewGraph();
  TF_Operation* op = with_every_kind(g);
  const char* names[] = {"_s", "_ss", "_i", "_is", "_f", "_fs", "_b", "_bs", "_t", "_ts", "_shape",
                         "_unknown", "_shapes", "_proto", "_protos", "_tensor", "_tensors",
                         "_value", "_function"};
  for (int i = 0; i < COUNT(names); i++) show_attribute(op, names[i]);
  TF_Output x = placeholder(g, "x", TF_FLOAT, NULL, -1);
  TF_Operation* squeeze = apply(g, "Squeeze", "squeeze", &x, 1).oper;
  show_attribute(squeeze, "squeeze_dims");

  char text[16] = "xxxxxxxx";
  int64_t ints[4] = {9, 9, 9, 9}, *starts[3];
  float floats[2];
  unsigned char flags[2];
  TF_DataType types[2];
  void* texts[3];
  size_t sizes[3];
  int ranks[3];
  TRY(TF_OperationGetAttrString(op, "_s", text, 1, s));
  SHOW_TEXT(text);
  TRY(TF_OperationGetAttrStringList(op, "_ss", texts, sizes, 3, text, 7, s));
  TRY(TF_OperationGetAttrStringList(op, "_ss", texts, sizes, 3, text, 8, s));
  for (int i = 0; i < 3; i++) printf("'%.*s'\n", (int)sizes[i], (char*)texts[i]);
  OK(TF_OperationGetAttrIntList(op, "_is", ints, 2, s));
  OK(TF_OperationGetAttrInt(op, "_i", ints + 3, s));
  for (int i = 0; i < 4; i++) SHOW(ints[i]);
  OK(TF_OperationGetAttrFloatList(op, "_fs", floats, 2, s));
  OK(TF_OperationGetAttrFloat(op, "_f", floats, s));
  OK(TF_OperationGetAttrBoolList(op, "_bs", flags, 2, s));
  OK(TF_OperationGetAttrBool(op, "_b", flags, s));
  OK(TF_OperationGetAttrTypeList(op, "_ts", types, 2, s));
  OK(TF_OperationGetAttrType(op, "_t", types, s));
  printf("%g %g %d %d %d %d\n", floats[0], floats[1], flags[0], flags[1], types[0], types[1]);
  OK(TF_OperationGetAttrShape(op, "_shape", ints, 2, s));
  SHOW(ints[0] * ints[1]);
  TRY(TF_OperationGetAttrShapeList(op, "_shapes", starts, ranks, 3, ints, 2, s));
  TRY(TF_OperationGetAttrShapeList(op, "_shapes", starts, ranks, 3, ints, 3, s));
  printf("%d %d %d %d %d\n", ranks[0], ranks[1], ranks[2], (int)starts[0][1], (int)starts[2][0]);

  TF_Buffer* buffer = TF_NewBuffer();
  OK(TF_OperationGetAttrTensorShapeProto(op, "_shape", buffer, s));
  show_proto("TensorShapeProto", buffer);
  OK(TF_OperationGetAttrTensorShapeProtoList(op, "_protos", &buffer, 1, s));
  show_proto("TensorShapeProto", buffer);
  TF_Tensor* found[2];
  OK(TF_OperationGetAttrTensor(op, "_tensor", found, s));
  show_tensor(found[0]);
  OK(TF_OperationGetAttrTensorList(op, "_tensors", found, 2, s));
  show_tensor(found[0]), show_tensor(found[1]);

  TRY(TF_OperationGetAttrInt(op, "_f", ints, s));
  TRY(TF_OperationGetAttrInt(op, "missing", ints, s));
  TRY(TF_OperationGetAttrIntList(op, "_i", ints, 1, s));
  TRY(TF_OperationGetAttrMetadata(op, "missing", s));
  TRY(TF_OperationGetAttrIntList(op, "missing", ints, 1, s));
  TRY(TF_OperationGetAttrString(op, "missing", text, 1, s));
  TRY(TF_OperationGetAttrShape(op, "missing", ints, 1, s));
  TRY(TF_OperationGetAttrShapeList(op, "missing", starts, ranks, 1, ints, 1, s));
  TRY(TF_OperationGetAttrTensor(op, "missing", found, s));
  TRY(TF_OperationGetAttrTensorList(op, "missing", found, 1, s));
  int total = 0;
  for (int i = 0; i < TF_OperationGetNumAttrs(squeeze); i++) {
    int length = TF_OperationGetAttrNameLength(squeeze, i);
    OK(TF_OperationGetAttrName(squeeze, i, text, s));
    while (length--) total += text[length];
  }
  SHOW(total);
  TRY(TF_OperationGetAttrName(squeeze, 2, text, s));
  TF_DeleteGraph(g);
}
