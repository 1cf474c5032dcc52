/* Each topic prints what it sees, and the tests compare that between two libraries. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tensorflow/c/c_api.h"
#include "tensorflow/c/c_api_experimental.h"
#include "tensorflow/c/eager/c_api.h"

extern _Thread_local TF_Status* s;
/* The folder of files that the test has prepared. */
extern const char* folder;

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))
#define DIMS(...) (int64_t[]){__VA_ARGS__}, COUNT(((int64_t[]){__VA_ARGS__}))
#define SCALAR NULL, 0
#define FLOATS(...) (float[]){__VA_ARGS__}
#define OUTPUTS(...) (TF_Output[]){__VA_ARGS__}, COUNT(((TF_Output[]){__VA_ARGS__}))
#define NONE NULL, 0

#define SHOW(value) printf("%s = %lld\n", #value, (long long)(value))
#define SHOW_TEXT(value) printf("%s = '%s'\n", #value, (value))
/* Messages may differ between libraries, but not codes. */
#define TRY(call) ((void)(call), report(#call))
#define OK(call) ((void)(call), require_ok(#call))

void report(const char* call);
void require_ok(const char* call);
const char* path_of(const char* name);

TF_Tensor* tensor(TF_DataType type, const void* data, const int64_t* dims, int rank);
TF_Tensor* text_tensor(const char* const* texts, const int64_t* dims, int rank);
/* These two delete what they show. */
void show_tensor(TF_Tensor* tensor);
void show_proto(const char* kind, TF_Buffer* buffer);
void show_graph(TF_Graph* graph);
void show_shape(TF_Graph* graph, TF_Output output);

TF_Output finish(TF_OperationDescription* description);
TF_Output placeholder(TF_Graph* graph, const char* name, TF_DataType type, const int64_t* dims,
                      int rank);
TF_Output constant(TF_Graph* graph, const char* name, TF_Tensor* value);
TF_Output number(TF_Graph* graph, const char* name, float value);
TF_OperationDescription* describe(TF_Graph* graph, const char* type, const char* name,
                                  const TF_Output* inputs, int count);
TF_Output apply(TF_Graph* graph, const char* type, const char* name, const TF_Output* inputs,
                int count);
TF_Output named(TF_Graph* graph, const char* name);

TF_Session* new_session(TF_Graph* graph);
TF_Session* load_model(const char* name, const char* tag, TF_Graph* graph, TF_Buffer* meta_graph);
/* Shows the status and the results. `value`, which it deletes, is for `feed`, or is NULL. */
void run(TF_Session* session, TF_Output feed, TF_Tensor* value, const TF_Output* fetches, int count);
void run_once(TF_Graph* graph, TF_Output feed, TF_Tensor* value, const TF_Output* fetches, int count);
#define NO_FEED (TF_Output){NULL, 0}, NULL

/* Of x and y: x * y + x, and -x. */
TF_Function* example_function(const char* name);
TFE_Context* new_context(bool is_async, int cpus);
TFE_TensorHandle* handle(TF_Tensor* tensor);
