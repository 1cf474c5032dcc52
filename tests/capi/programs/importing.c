/* Importing a GraphDef, with each option. */
#include "common.h"

static TF_Buffer* example(void) {
  TF_Graph* g = TF_NewGraph();
  TF_Output x = placeholder(g, "x", TF_FLOAT, DIMS(2)), three = number(g, "three", 3);
  TF_OperationDescription* d = describe(g, "Mul", "product", OUTPUTS(x, three));
  TF_ColocateWith(d, three.oper);
  TF_SetDevice(d, "/cpu:0");
  d = describe(g, "Neg", "result", OUTPUTS(finish(d)));
  TF_AddControlInput(d, three.oper);
  finish(d);
  TF_Buffer* buffer = TF_NewBuffer();
  OK(TF_GraphToGraphDef(g, buffer, s));
  TF_DeleteGraph(g);
  return buffer;
}

static TF_ImportGraphDefOptions* options;

static void reset(const char* prefix) {
  TF_DeleteImportGraphDefOptions(options);
  options = TF_NewImportGraphDefOptions();
  TF_ImportGraphDefOptionsSetPrefix(options, prefix);
}

static void naming(TF_Buffer* def) {
  TF_Graph* g = TF_NewGraph();
  reset("");
  TRY(TF_GraphImportGraphDef(g, def, options, s));
  TRY(TF_GraphImportGraphDef(g, def, options, s));
  TF_ImportGraphDefOptionsSetUniquifyNames(options, 1);
  TRY(TF_GraphImportGraphDef(g, def, options, s));
  reset("scope");
  TF_ImportGraphDefOptionsSetDefaultDevice(options, "/device:CPU:0");
  TRY(TF_GraphImportGraphDef(g, def, options, s));
  TF_ImportGraphDefOptionsSetUniquifyPrefix(options, 1);
  TRY(TF_GraphImportGraphDef(g, def, options, s));
  reset("bad prefix");
  TRY(TF_GraphImportGraphDef(g, def, options, s));
  reset("slash/");
  TRY(TF_GraphImportGraphDef(g, def, options, s));
  show_graph(g);
  TF_DeleteGraph(g);
}

static void wiring(TF_Buffer* def) {
  TF_Graph* g = TF_NewGraph();
  TF_Output pair = constant(g, "pair", tensor(TF_FLOAT, FLOATS(1, 2), DIMS(2))), *outputs;
  TF_Operation *first = apply(g, "NoOp", "first", NONE).oper, **operations;
  reset("in");
  TF_ImportGraphDefOptionsAddInputMapping(options, "x", 0, pair);
  TF_ImportGraphDefOptionsAddInputMapping(options, "absent", 2, pair);
  TF_ImportGraphDefOptionsRemapControlDependency(options, "three", pair.oper);
  TF_ImportGraphDefOptionsAddControlDependency(options, first);
  TF_ImportGraphDefOptionsAddReturnOutput(options, "result", 0);
  TF_ImportGraphDefOptionsAddReturnOutput(options, "x", 0);
  TF_ImportGraphDefOptionsAddReturnOperation(options, "x");
  SHOW(TF_ImportGraphDefOptionsNumReturnOutputs(options));
  SHOW(TF_ImportGraphDefOptionsNumReturnOperations(options));
  TF_ImportGraphDefResults* results = TF_GraphImportGraphDefWithResults(g, def, options, s);
  int count, *indices;
  const char** names;
  OK(TF_ImportGraphDefResultsReturnOperations(results, &count, &operations));
  while (count--) SHOW_TEXT(TF_OperationName(operations[count]));
  TF_ImportGraphDefResultsMissingUnusedInputMappings(results, &count, &names, &indices);
  while (count--) printf("unused %s:%d\n", names[count], indices[count]);
  TF_ImportGraphDefResultsReturnOutputs(results, &count, &outputs);
  run_once(g, NO_FEED, outputs, count);
  TF_DeleteImportGraphDefResults(results);

  TF_Output returned[2];
  reset("again");
  TF_ImportGraphDefOptionsAddReturnOutput(options, "product", 0);
  TRY(TF_GraphImportGraphDefWithReturnOutputs(g, def, options, returned, 2, s));
  TRY(TF_GraphImportGraphDefWithReturnOutputs(g, def, options, returned, 1, s));
  show_shape(g, returned[0]);

  reset("refused");
  TF_ImportGraphDefOptionsAddReturnOutput(options, "product", 1);
  TRY(TF_GraphImportGraphDef(g, def, options, s));
  reset("refused");
  TF_ImportGraphDefOptionsAddReturnOperation(options, "absent");
  TRY(TF_GraphImportGraphDef(g, def, options, s));
  reset("refused");
  TF_Output integer = constant(g, "integer", tensor(TF_INT32, &(int){1}, SCALAR));
  TF_ImportGraphDefOptionsAddInputMapping(options, "x", 0, integer);
  TRY(TF_GraphImportGraphDef(g, def, options, s));
  show_graph(g);
  TF_DeleteGraph(g);
}

#define BYTES(text) &(TF_Buffer){text, sizeof text - 1, NULL}

static void odd_graphs(void) {
  TF_Graph* g = TF_NewGraph();
  /* A NoOp that is colocated with the absent node "b". */
  char colocated[] =
      "\x0a\x1f\x0a\x01" "a\x12\x04NoOp\x2a\x14\x0a\x06_class\x12\x0a\x0a\x08\x12\x06loc:@b";
  TF_Buffer* lonely = BYTES(colocated);
  reset("");
  TRY(TF_GraphImportGraphDef(g, lonely, options, s));
  TF_ImportGraphDefOptionsSetValidateColocationConstraints(options, 0);
  TRY(TF_GraphImportGraphDef(g, lonely, options, s));
  TRY(TF_GraphImportGraphDef(g, BYTES("\xff\xff"), options, s));
  TRY(TF_GraphImportGraphDef(g, BYTES("\x0a\x09\x0a\x01u\x12\x04Nope"), options, s));
  TRY(TF_GraphImportGraphDef(g, BYTES("\x0a\x0d\x0a\x01u\x12\x04NoOp\x1a\x02^z"), options, s));
  TRY(TF_GraphImportGraphDef(g, BYTES("\x0a\x0d\x0a\x01u\x12\x04NoOp\x1a\x02^u"), options, s));
  TRY(TF_GraphImportGraphDef(g, BYTES(""), options, s));
  show_graph(g);
  TF_DeleteGraph(g);
}

static void frames(void) {
  static char data[1 << 16];
  FILE* file = fopen(path_of("frames.pb"), "rb");
  TF_Buffer def = {data, fread(data, 1, sizeof data, file), NULL};
  fclose(file);
  TF_Graph* g = TF_NewGraph();
  reset("one");
  OK(TF_GraphImportGraphDef(g, &def, options, s));
  run_once(g, named(g, "one/x"), tensor(TF_FLOAT, FLOATS(1), SCALAR), OUTPUTS(named(g, "one/y")));
  TF_DeleteGraph(g);
}

void importing(void) {
  TF_Buffer* def = example();
  naming(def);
  wiring(def);
  odd_graphs();
  frames();
  TF_DeleteBuffer(def);
}
