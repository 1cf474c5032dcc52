/* Gradients, functions and loops. */
#include "common.h"

void gradients(void) {
  TF_Graph* g = TF_NewGraph();
  TF_Output x = placeholder(g, "x", TF_FLOAT, DIMS(-1, 2)), apart = number(g, "apart", 1);
  TF_Output w = constant(g, "w", tensor(TF_FLOAT, FLOATS(.1, .2, -.3, .4), DIMS(2, 2)));
  TF_Output product = apply(g, "MatMul", "product", OUTPUTS(x, w));
  TF_Output y = apply(g, "Tanh", "y", &product, 1), found[5];
  TF_Output seed = constant(g, "seed", tensor(TF_FLOAT, FLOATS(2, -1), DIMS(1, 2)));
  TRY(TF_AddGradients(g, &y, 1, OUTPUTS(x, w), NULL, s, found));
  TRY(TF_AddGradients(g, OUTPUTS(y, product), &w, 1, (TF_Output[]){seed, seed}, s, found + 2));
  TRY(TF_AddGradientsWithPrefix(g, "second", OUTPUTS(apply(g, "Square", "squared", &y, 1)), &x, 1, NULL, s, found + 3));
  for (int i = 0; i < 4; i++) {
    const char* name = TF_OperationName(found[i].oper);
    printf("%.*s\n", (int)strcspn(name, "/"), name);
  }
  run_once(g, x, tensor(TF_FLOAT, FLOATS(1, 2), DIMS(1, 2)), found, 4);
  TRY(TF_AddGradientsWithPrefix(g, "second", &y, 1, &x, 1, NULL, s, found));
  TRY(TF_AddGradientsWithPrefix(g, "product", &y, 1, &x, 1, NULL, s, found));

  TF_OperationDescription* d = TF_NewOperation(g, "VariableV2", "v");
  TF_SetAttrType(d, "dtype", TF_FLOAT);
  TF_SetAttrShape(d, "shape", DIMS(2, 2));
  TF_Output v = finish(d), start = apply(g, "Assign", "start", OUTPUTS(v, w));
  TF_Output loss = apply(g, "Square", "loss", OUTPUTS(apply(g, "Identity", "read", &v, 1)));
  OK(TF_AddGradients(g, &loss, 1, &v, 1, NULL, s, found));
  TF_Output step = apply(g, "ApplyGradientDescent", "step", OUTPUTS(v, number(g, "rate", .25), *found));
  TF_Session* session = new_session(g);
  run(session, NO_FEED, &start, 1);
  run(session, NO_FEED, &step, 1);
  run(session, NO_FEED, &step, 1);
  OK(TF_DeleteSession(session, s));
  TRY(TF_AddGradients(g, OUTPUTS(apply(g, "StopGradient", "stop", &y, 1)), &x, 1, NULL, s, found));
  SHOW(found->oper == NULL && found->index == -1);
  TRY(TF_AddGradients(g, &y, 1, &apart, 1, NULL, s, found));
  TF_DeleteGraph(g);
}

static void show_function(TF_Function* f) {
  TF_Buffer* buffer = TF_NewBuffer();
  OK(TF_FunctionToFunctionDef(f, buffer, s));
  show_proto("FunctionDef", buffer);
}

static void cutting(void) {
  TF_Graph* g = TF_NewGraph();
  TF_Output x = placeholder(g, "x", TF_FLOAT, NULL, -1);
  TF_Output zero = constant(g, "zero", tensor(TF_INT32, &(int){0}, SCALAR));
  TF_OperationDescription* d = describe(g, "Split", "split", OUTPUTS(zero, x));
  TF_SetAttrInt(d, "num_split", 2);
  TF_Output split = finish(d), second = {split.oper, 1};
  d = describe(g, "Neg", "neg", &second, 1);
  TF_AddControlInput(d, x.oper);
  TF_Output neg = finish(d);
  const TF_Operation* ops[] = {zero.oper, split.oper, neg.oper};
  const char *names[] = {"left", "neg"}, *twice[] = {"same", "same"};
  TF_Output outputs[] = {split, neg}, inputs[] = {second, x};
  TF_Function* f = TF_GraphToFunctionWithControlOutputs(
      g, "cut", 0, 3, ops, 1, &x, 2, outputs, names, 1, ops + 1, (const char*[]){"must"}, NULL, NULL, s);
  OK(show_function(f));
  TF_DeleteFunction(f);
  f = TF_GraphToFunction(g, "part", 0, 1, ops + 2, 2, inputs, 2, (TF_Output[]){neg, x}, NULL, NULL, NULL, s);
  OK(show_function(f));
  TF_DeleteFunction(f);
  f = TF_GraphToFunction(g, "hashed", 1, -1, NULL, 1, &x, 1, &neg, NULL, NULL, NULL, s);
  SHOW(!strncmp(TF_FunctionName(f), "hashed_", 7) && strlen(TF_FunctionName(f)) > 10);
  TF_DeleteFunction(f);
  TRY(TF_GraphToFunction(g, "f", 0, -1, NULL, 1, &x, 2, outputs, twice, NULL, NULL, s));
  TRY(TF_GraphToFunction(g, "f", 0, -1, NULL, 2, inputs, 1, &neg, NULL, NULL, NULL, s));
  TRY(TF_GraphToFunction(g, "f", 0, -1, NULL, 2, (TF_Output[]){x, x}, 1, &neg, NULL, NULL, NULL, s));
  TRY(TF_GraphToFunction(g, "f", 0, 1, ops + 1, 1, &x, 1, &split, NULL, NULL, NULL, s));
  TRY(TF_GraphToFunction(g, "f", 0, 1, ops + 2, 1, &second, 1, &neg, NULL, NULL, NULL, s));
  TRY(TF_GraphToFunction(g, "f", 0, 1, ops, 0, NULL, 1, &neg, NULL, NULL, NULL, s));
  TRY(TF_GraphToFunction(g, "f", 0, -1, NULL, 1, &x, 1, &(TF_Output){neg.oper, 4}, NULL, NULL, NULL, s));
  TF_DeleteGraph(g);
}

static void templates(TF_Graph* g) {
  static char data[1 << 12];
  FILE* file = fopen(path_of("template.pb"), "rb");
  TF_Function* f = TF_FunctionImportFunctionDef(data, fread(data, 1, sizeof data, file), s);
  OK(fclose(file));
  OK(TF_GraphCopyFunction(g, f, NULL, s));
  TF_Output integer = constant(g, "integer", tensor(TF_INT32, &(int){7}, SCALAR));
  run_once(g, NO_FEED, OUTPUTS(apply(g, "Squared", "of_int", &integer, 1),
                               apply(g, "Squared", "of_float", OUTPUTS(number(g, "half", .5)))));
  TF_DeleteFunction(f);
}

void functions(void) {
  TF_Function *f = example_function("example"), *grad = example_function("gradient"), *held[4];
  TF_Buffer* buffer = TF_NewBuffer();
  SHOW_TEXT(TF_FunctionName(f));
  TRY(TF_FunctionGetAttrValueProto(f, "_note", buffer, s));
  TRY(TF_FunctionSetAttrValueProto(f, "_note", "\x18\x2a", 2, s));
  TRY(TF_FunctionGetAttrValueProto(f, "_note", buffer, s));
  show_proto("AttrValue", buffer);
  OK(TF_FunctionToFunctionDef(f, buffer = TF_NewBuffer(), s));
  TF_Function* copy = TF_FunctionImportFunctionDef(buffer->data, buffer->length, s);
  show_proto("FunctionDef", buffer);
  TRY(TF_FunctionImportFunctionDef("\xff", 1, s));

  TF_Graph* g = TF_NewGraph();
  TRY(TF_GraphCopyFunction(g, f, grad, s));
  TRY(TF_GraphCopyFunction(g, copy, NULL, s));
  TRY(TF_GraphCopyFunction(g, f, f, s));
  TRY(TF_GraphCopyFunction(g, NULL, NULL, s));
  TF_Function *different = example_function("example"), *clash = example_function("Neg");
  TRY(TF_GraphCopyFunction(g, different, NULL, s));
  TRY(TF_GraphCopyFunction(g, clash, NULL, s));
  SHOW(TF_GraphNumFunctions(g));
  SHOW(TF_GraphGetFunctions(g, held, 4, s));
  SHOW(strlen(TF_FunctionName(held[0])) + strlen(TF_FunctionName(held[1])));
  TF_Function* all[] = {f, grad, copy, different, clash, held[0], held[1]};
  for (int i = 0; i < COUNT(all); i++) TF_DeleteFunction(all[i]);

  TF_Output x = placeholder(g, "x", TF_FLOAT, DIMS(2)), ten = number(g, "ten", 10);
  TF_Output call = apply(g, "example", "call", OUTPUTS(x, ten));
  TF_OperationDescription* d = TF_NewOperation(g, "PartitionedCall", "indirect");
  TF_AddInputList(d, OUTPUTS({call.oper, 1}, x));
  TF_SetAttrTypeList(d, "Tout", (TF_DataType[]){TF_FLOAT, TF_FLOAT}, 2);
  TF_SetAttrFuncName(d, "f", "example", 7);
  TF_Output indirect = finish(d);
  SHOW_TEXT(TF_OperationOpType(call.oper));
  SHOW(TF_OperationNumOutputs(call.oper));
  show_graph(g);
  run_once(g, x, tensor(TF_FLOAT, FLOATS(1, 2), DIMS(2)), OUTPUTS(call, indirect));
  templates(g);
  TF_DeleteGraph(g);
  cutting();
}

void loops(void) {
  TF_Graph* g = TF_NewGraph();
  TF_Output x = placeholder(g, "x", TF_FLOAT, SCALAR), results[2];
  TF_Output initial[] = {x, number(g, "steps", 0)};
  TF_WhileParams loop = TF_NewWhile(g, initial, 2, s);
  TF_Graph *test = loop.cond_graph, *body = loop.body_graph;
  loop.cond_output = apply(test, "Less", "less", OUTPUTS(loop.cond_inputs[0], number(test, "end", 100)));
  loop.body_outputs[0] = apply(body, "Square", "square", loop.body_inputs, 1);
  loop.body_outputs[1] = apply(body, "Add", "next", OUTPUTS(loop.body_inputs[1], number(body, "one", 1)));
  loop.name = "loop";
  TRY(TF_FinishWhile(&loop, s, results));
  run_once(g, x, tensor(TF_FLOAT, FLOATS(2), SCALAR), results, 2);
  run_once(g, x, tensor(TF_FLOAT, FLOATS(200), SCALAR), results, 2);

  TF_WhileParams unfinished = TF_NewWhile(g, initial, 1, s), dropped = TF_NewWhile(g, initial, 1, s);
  TRY(TF_FinishWhile(&unfinished, s, results));
  TF_AbortWhile(&dropped);
  TRY(TF_NewWhile(g, NULL, 0, s));
  TF_DeleteGraph(g);
}
