/* Graphs, functions and sessions, with TensorFlow 2.22's binary interface.
 *
 * What a New function gives, the matching Delete frees; deleting NULL does nothing. Arguments are
 * copied. A string that is returned lasts as long as the object that it describes. Any thread may
 * call, but only graphs and sessions may be used by several threads at once. */
#ifndef TENSORBROOK_C_API_H
#define TENSORBROOK_C_API_H

#include "tensorflow/c/tf_attrtype.h"
#include "tensorflow/c/tf_buffer.h"
#include "tensorflow/c/tf_tstring.h"

TF_BEGIN_DECLARATIONS

typedef struct TF_Graph TF_Graph;
typedef struct TF_Operation TF_Operation; /* Its graph owns it. */
typedef struct TF_OperationDescription TF_OperationDescription;
typedef struct TF_ImportGraphDefOptions TF_ImportGraphDefOptions;
typedef struct TF_ImportGraphDefResults TF_ImportGraphDefResults;
typedef struct TF_Function TF_Function;
typedef struct TF_FunctionOptions TF_FunctionOptions; /* There are none: pass NULL. */
typedef struct TF_SessionOptions TF_SessionOptions;
typedef struct TF_Session TF_Session;
typedef struct TF_DeviceList TF_DeviceList;
typedef struct TF_Library TF_Library;

/* The two ends of an edge. */
typedef struct TF_Output { TF_Operation* oper; int index; } TF_Output;
typedef struct TF_Input { TF_Operation* oper; int index; } TF_Input;
typedef struct TF_StringView { const char* data; size_t len; } TF_StringView;

/* The version of TensorFlow that the library follows. */
const char* TF_Version(void);
/* Gives `tensor` the type, shape and values of a serialized TensorProto. */
void TF_TensorFromProto(const TF_Buffer* proto, TF_Tensor* tensor, TF_Status* status);

/* ---- Graphs ---- */

TF_Graph* TF_NewGraph(void);
/* The graph lives on until its last session is deleted. */
void TF_DeleteGraph(TF_Graph* graph);
/* NULL if there is none. */
TF_Operation* TF_GraphOperationByName(TF_Graph* graph, const char* name);
/* Start with `*position` at 0, and call it until it gives NULL. */
TF_Operation* TF_GraphNextOperation(TF_Graph* graph, size_t* position);
void TF_GraphToGraphDef(TF_Graph* graph, TF_Buffer* graph_def, TF_Status* status);
void TF_GraphVersions(TF_Graph* graph, TF_Buffer* version_def, TF_Status* status);
/* `type` names an op, or a function of the graph. */
void TF_GraphGetOpDef(TF_Graph* graph, const char* type, TF_Buffer* op_def, TF_Status* status);

/* In shapes, -1 is an unknown rank or extent. Setting a shape adds to what is known of it. */
int TF_GraphGetTensorNumDims(TF_Graph* graph, TF_Output output, TF_Status* status);
void TF_GraphGetTensorShape(TF_Graph* graph, TF_Output output, int64_t* dims, int rank,
                            TF_Status* status);
void TF_GraphSetTensorShape(TF_Graph* graph, TF_Output output, const int64_t* dims, int rank,
                            TF_Status* status);
/* 1, and a new tensor in `*value`, if the output depends on no feed and no state. */
unsigned char TF_TryEvaluateConstant(TF_Graph* graph, TF_Output output, TF_Tensor** value,
                                     TF_Status* status);

/* ---- Adding an operation ---- */

/* Describe it with the functions below. Finishing reports their errors, and frees the description
 * whether it succeeds or not. Attributes that follow from the inputs need not be set. */
TF_OperationDescription* TF_NewOperation(TF_Graph* graph, const char* type, const char* name);
TF_Operation* TF_FinishOperation(TF_OperationDescription* d, TF_Status* status);
/* The same as those two. */
TF_OperationDescription* TF_NewOperationLocked(TF_Graph* graph, const char* type, const char* name);
TF_Operation* TF_FinishOperationLocked(TF_OperationDescription* d, TF_Status* status);

/* Call one of these two for each input that the op declares, in order. */
void TF_AddInput(TF_OperationDescription* d, TF_Output input);
void TF_AddInputList(TF_OperationDescription* d, const TF_Output* inputs, int count);
void TF_AddControlInput(TF_OperationDescription* d, TF_Operation* earlier);
void TF_SetDevice(TF_OperationDescription* d, const char* device);
void TF_ColocateWith(TF_OperationDescription* d, TF_Operation* other);

void TF_SetAttrInt(TF_OperationDescription* d, const char* name, int64_t value);
void TF_SetAttrFloat(TF_OperationDescription* d, const char* name, float value);
void TF_SetAttrBool(TF_OperationDescription* d, const char* name, unsigned char value);
void TF_SetAttrType(TF_OperationDescription* d, const char* name, TF_DataType value);
void TF_SetAttrString(TF_OperationDescription* d, const char* name, const void* data, size_t size);
void TF_SetAttrFuncName(TF_OperationDescription* d, const char* name, const char* data,
                        size_t size);
void TF_SetAttrShape(TF_OperationDescription* d, const char* name, const int64_t* dims, int rank);
void TF_SetAttrTensor(TF_OperationDescription* d, const char* name, TF_Tensor* value,
                      TF_Status* status);
/* In the body of a function: takes the value of the function's attribute `source`. */
void TF_SetAttrPlaceholder(TF_OperationDescription* d, const char* name, const char* source);
void TF_SetAttrIntList(TF_OperationDescription* d, const char* name, const int64_t* values,
                       int count);
void TF_SetAttrFloatList(TF_OperationDescription* d, const char* name, const float* values,
                         int count);
void TF_SetAttrBoolList(TF_OperationDescription* d, const char* name, const unsigned char* values,
                        int count);
void TF_SetAttrTypeList(TF_OperationDescription* d, const char* name, const TF_DataType* values,
                        int count);
void TF_SetAttrStringList(TF_OperationDescription* d, const char* name, const void* const* values,
                          const size_t* sizes, int count);
void TF_SetAttrShapeList(TF_OperationDescription* d, const char* name, const int64_t* const* dims,
                         const int* ranks, int count);
void TF_SetAttrTensorList(TF_OperationDescription* d, const char* name, TF_Tensor* const* values,
                          int count, TF_Status* status);
void TF_SetAttrTensorShapeProto(TF_OperationDescription* d, const char* name, const void* proto,
                                size_t size, TF_Status* status);
void TF_SetAttrTensorShapeProtoList(TF_OperationDescription* d, const char* name,
                                    const void* const* protos, const size_t* sizes, int count,
                                    TF_Status* status);
void TF_SetAttrValueProto(TF_OperationDescription* d, const char* name, const void* proto,
                          size_t size, TF_Status* status);

/* Changes to a finished operation. A session does not see them in runs that it has made before. */
void TF_SetRequestedDevice(TF_Graph* graph, TF_Operation* op, const char* device);
void TF_AddOperationControlInput(TF_Graph* graph, TF_Operation* op, TF_Operation* earlier);
void TF_RemoveAllControlInputs(TF_Graph* graph, TF_Operation* op);

/* ---- Looking at an operation. A function that fills an array writes at most `room` items. ---- */

const char* TF_OperationName(TF_Operation* op);
const char* TF_OperationOpType(TF_Operation* op);
const char* TF_OperationDevice(TF_Operation* op);
void TF_OperationToNodeDef(TF_Operation* op, TF_Buffer* node_def, TF_Status* status);

int TF_OperationNumInputs(TF_Operation* op);
int TF_OperationNumOutputs(TF_Operation* op);
TF_DataType TF_OperationInputType(TF_Input input);
TF_DataType TF_OperationOutputType(TF_Output output);
/* How many tensors make up the declared input or output with this name. */
int TF_OperationInputListLength(TF_Operation* op, const char* name, TF_Status* status);
int TF_OperationOutputListLength(TF_Operation* op, const char* name, TF_Status* status);
TF_Output TF_OperationInput(TF_Input input);
void TF_OperationAllInputs(TF_Operation* op, TF_Output* inputs, int room);
/* Each of these returns how many there are in all. */
int TF_OperationOutputNumConsumers(TF_Output output);
int TF_OperationOutputConsumers(TF_Output output, TF_Input* consumers, int room);
int TF_OperationNumControlInputs(TF_Operation* op);
int TF_OperationGetControlInputs(TF_Operation* op, TF_Operation** earlier, int room);
int TF_OperationNumControlOutputs(TF_Operation* op);
int TF_OperationGetControlOutputs(TF_Operation* op, TF_Operation** later, int room);

typedef struct TF_AttrMetadata {
  unsigned char is_list;
  int64_t list_size; /* -1 if it is no list. */
  TF_AttrType type;
  int64_t total_size; /* All the bytes of strings, or all the dimensions of shapes; else -1. */
} TF_AttrMetadata;

int TF_OperationGetNumAttrs(TF_Operation* op);
int TF_OperationGetAttrNameLength(TF_Operation* op, int index);
/* Neither this nor TF_OperationGetAttrString adds a zero at the end. */
void TF_OperationGetAttrName(TF_Operation* op, int index, char* name, TF_Status* status);
TF_AttrMetadata TF_OperationGetAttrMetadata(TF_Operation* op, const char* name, TF_Status* status);

void TF_OperationGetAttrInt(TF_Operation* op, const char* name, int64_t* value, TF_Status* status);
void TF_OperationGetAttrFloat(TF_Operation* op, const char* name, float* value, TF_Status* status);
void TF_OperationGetAttrBool(TF_Operation* op, const char* name, unsigned char* value,
                             TF_Status* status);
void TF_OperationGetAttrType(TF_Operation* op, const char* name, TF_DataType* value,
                             TF_Status* status);
void TF_OperationGetAttrString(TF_Operation* op, const char* name, void* value, size_t room,
                               TF_Status* status);
void TF_OperationGetAttrShape(TF_Operation* op, const char* name, int64_t* dims, int room,
                              TF_Status* status);
void TF_OperationGetAttrIntList(TF_Operation* op, const char* name, int64_t* values, int room,
                                TF_Status* status);
void TF_OperationGetAttrFloatList(TF_Operation* op, const char* name, float* values, int room,
                                  TF_Status* status);
void TF_OperationGetAttrBoolList(TF_Operation* op, const char* name, unsigned char* values,
                                 int room, TF_Status* status);
void TF_OperationGetAttrTypeList(TF_Operation* op, const char* name, TF_DataType* values, int room,
                                 TF_Status* status);
/* The items of these two point into `storage`, which needs room for `total_size` elements. */
void TF_OperationGetAttrStringList(TF_Operation* op, const char* name, void** values, size_t* sizes,
                                   int room, void* storage, size_t storage_size, TF_Status* status);
void TF_OperationGetAttrShapeList(TF_Operation* op, const char* name, int64_t** dims, int* ranks,
                                  int room, int64_t* storage, int storage_size, TF_Status* status);
/* The caller deletes the tensors, and the buffers in a list. */
void TF_OperationGetAttrTensor(TF_Operation* op, const char* name, TF_Tensor** value,
                               TF_Status* status);
void TF_OperationGetAttrTensorList(TF_Operation* op, const char* name, TF_Tensor** values, int room,
                                   TF_Status* status);
void TF_OperationGetAttrTensorShapeProto(TF_Operation* op, const char* name, TF_Buffer* proto,
                                         TF_Status* status);
void TF_OperationGetAttrTensorShapeProtoList(TF_Operation* op, const char* name, TF_Buffer** protos,
                                             int room, TF_Status* status);
void TF_OperationGetAttrValueProto(TF_Operation* op, const char* name, TF_Buffer* proto,
                                   TF_Status* status);

/* ---- Importing a GraphDef. If that fails, the graph is as it was. ---- */

TF_ImportGraphDefOptions* TF_NewImportGraphDefOptions(void);
void TF_DeleteImportGraphDefOptions(TF_ImportGraphDefOptions* options);
void TF_ImportGraphDefOptionsSetPrefix(TF_ImportGraphDefOptions* options, const char* prefix);
/* For the nodes that name none. */
void TF_ImportGraphDefOptionsSetDefaultDevice(TF_ImportGraphDefOptions* options,
                                              const char* device);
/* A name, or the prefix, that is taken gets a number and is not refused. */
void TF_ImportGraphDefOptionsSetUniquifyNames(TF_ImportGraphDefOptions* options, unsigned char on);
void TF_ImportGraphDefOptionsSetUniquifyPrefix(TF_ImportGraphDefOptions* options, unsigned char on);
/* Edges from the GraphDef's node `name` come from the graph's `source` instead. */
void TF_ImportGraphDefOptionsAddInputMapping(TF_ImportGraphDefOptions* options, const char* name,
                                             int index, TF_Output source);
void TF_ImportGraphDefOptionsRemapControlDependency(TF_ImportGraphDefOptions* options,
                                                    const char* name, TF_Operation* source);
/* All that is imported waits for `earlier`. */
void TF_ImportGraphDefOptionsAddControlDependency(TF_ImportGraphDefOptions* options,
                                                  TF_Operation* earlier);
/* What the results are to list, by the GraphDef's names. */
void TF_ImportGraphDefOptionsAddReturnOutput(TF_ImportGraphDefOptions* options, const char* name,
                                             int index);
void TF_ImportGraphDefOptionsAddReturnOperation(TF_ImportGraphDefOptions* options,
                                                const char* name);
int TF_ImportGraphDefOptionsNumReturnOutputs(const TF_ImportGraphDefOptions* options);
int TF_ImportGraphDefOptionsNumReturnOperations(const TF_ImportGraphDefOptions* options);

void TF_GraphImportGraphDef(TF_Graph* graph, const TF_Buffer* graph_def,
                            const TF_ImportGraphDefOptions* options, TF_Status* status);
void TF_GraphImportGraphDefWithReturnOutputs(TF_Graph* graph, const TF_Buffer* graph_def,
                                             const TF_ImportGraphDefOptions* options,
                                             TF_Output* outputs, int count, TF_Status* status);
TF_ImportGraphDefResults* TF_GraphImportGraphDefWithResults(
    TF_Graph* graph, const TF_Buffer* graph_def, const TF_ImportGraphDefOptions* options,
    TF_Status* status);

/* The results own these arrays. */
void TF_ImportGraphDefResultsReturnOutputs(TF_ImportGraphDefResults* results, int* count,
                                           TF_Output** outputs);
void TF_ImportGraphDefResultsReturnOperations(TF_ImportGraphDefResults* results, int* count,
                                              TF_Operation*** operations);
/* The input mappings that name no node of the GraphDef. */
void TF_ImportGraphDefResultsMissingUnusedInputMappings(TF_ImportGraphDefResults* results,
                                                        int* count, const char*** names,
                                                        int** indices);
void TF_DeleteImportGraphDefResults(TF_ImportGraphDefResults* results);

/* ---- Gradients ---- */

/* Puts into `gradients` that of the sum of `ys` for each of `xs`. `seeds` holds a gradient for each
 * of `ys`, or is NULL for ones. New operations go under "gradients/", or under an unused prefix.
 * Where no gradient can pass, as through StopGradient, the result's operation is NULL. */
void TF_AddGradients(TF_Graph* graph, TF_Output* ys, int y_count, TF_Output* xs, int x_count,
                     TF_Output* seeds, TF_Status* status, TF_Output* gradients);
void TF_AddGradientsWithPrefix(TF_Graph* graph, const char* prefix, TF_Output* ys, int y_count,
                               TF_Output* xs, int x_count, TF_Output* seeds, TF_Status* status,
                               TF_Output* gradients);

/* ---- Loops ---- */

/* Build in the two graphs, from their inputs, and set `cond_output`, `body_outputs` and `name`. */
typedef struct TF_WhileParams {
  const int ninputs;
  TF_Graph* const cond_graph;
  const TF_Output* const cond_inputs;
  TF_Output cond_output;
  TF_Graph* const body_graph;
  const TF_Output* const body_inputs;
  TF_Output* const body_outputs;
  const char* name;
} TF_WhileParams;

TF_WhileParams TF_NewWhile(TF_Graph* graph, TF_Output* initial, int count, TF_Status* status);
/* Either of these frees the two graphs. */
void TF_FinishWhile(const TF_WhileParams* loop, TF_Status* status, TF_Output* results);
void TF_AbortWhile(const TF_WhileParams* loop);

/* ---- Functions ---- */

/* A function made of `ops` or, if `op_count` is -1, of all operations but those of the inputs.
 * `output_names`, `control_names` and `description` may be NULL. */
TF_Function* TF_GraphToFunction(
    const TF_Graph* graph, const char* name, unsigned char append_hash, int op_count,
    const TF_Operation* const* ops, int input_count, const TF_Output* inputs, int output_count,
    const TF_Output* outputs, const char* const* output_names, const TF_FunctionOptions* options,
    const char* description, TF_Status* status);
/* `controls` run in every call, whether an output needs them or not. */
TF_Function* TF_GraphToFunctionWithControlOutputs(
    const TF_Graph* graph, const char* name, unsigned char append_hash, int op_count,
    const TF_Operation* const* ops, int input_count, const TF_Output* inputs, int output_count,
    const TF_Output* outputs, const char* const* output_names, int control_count,
    const TF_Operation* const* controls, const char* const* control_names,
    const TF_FunctionOptions* options, const char* description, TF_Status* status);
TF_Function* TF_FunctionImportFunctionDef(const void* proto, size_t size, TF_Status* status);
void TF_DeleteFunction(TF_Function* function);

const char* TF_FunctionName(TF_Function* function);
void TF_FunctionToFunctionDef(TF_Function* function, TF_Buffer* function_def, TF_Status* status);
void TF_FunctionSetAttrValueProto(TF_Function* function, const char* name, const void* proto,
                                  size_t size, TF_Status* status);
void TF_FunctionGetAttrValueProto(TF_Function* function, const char* name, TF_Buffer* proto,
                                  TF_Status* status);

/* Makes the function's name a type of operation in the graph. `gradient` may be NULL. */
void TF_GraphCopyFunction(TF_Graph* graph, const TF_Function* function, const TF_Function* gradient,
                          TF_Status* status);
int TF_GraphNumFunctions(TF_Graph* graph);
/* Gives copies, which the caller deletes, and returns how many. */
int TF_GraphGetFunctions(TF_Graph* graph, TF_Function** functions, int room, TF_Status* status);

/* ---- Sessions ---- */

TF_SessionOptions* TF_NewSessionOptions(void);
void TF_DeleteSessionOptions(TF_SessionOptions* options);
/* Sessions run in this process, so any target but "" is refused when one is made. */
void TF_SetTarget(TF_SessionOptions* options, const char* target);
/* Takes a serialized ConfigProto. */
void TF_SetConfig(TF_SessionOptions* options, const void* proto, size_t size, TF_Status* status);

TF_Session* TF_NewSession(TF_Graph* graph, const TF_SessionOptions* options, TF_Status* status);
/* Fills the empty `graph` from the model's graph that has these tags, and restores its variables.
 * `run_options` and `meta_graph_def` may be NULL. */
TF_Session* TF_LoadSessionFromSavedModel(
    const TF_SessionOptions* options, const TF_Buffer* run_options, const char* folder,
    const char* const* tags, int tag_count, TF_Graph* graph, TF_Buffer* meta_graph_def,
    TF_Status* status);
/* Puts a new tensor into `results` for each fetch, or NULLs if it fails. The caller keeps `values`.
 * `run_options` and `run_metadata` may be NULL. */
void TF_SessionRun(TF_Session* session, const TF_Buffer* run_options, const TF_Output* feeds,
                   TF_Tensor* const* values, int feed_count, const TF_Output* fetches,
                   TF_Tensor** results, int fetch_count, const TF_Operation* const* targets,
                   int target_count, TF_Buffer* run_metadata, TF_Status* status);
/* Never needed: a session sees what is added to its graph. */
void TF_ExtendSession(TF_Session* session, TF_Status* status);
void TF_CloseSession(TF_Session* session, TF_Status* status);
void TF_DeleteSession(TF_Session* session, TF_Status* status);

TF_DeviceList* TF_SessionListDevices(TF_Session* session, TF_Status* status);
void TF_DeleteDeviceList(TF_DeviceList* devices);
int TF_DeviceListCount(const TF_DeviceList* devices);
const char* TF_DeviceListName(const TF_DeviceList* devices, int index, TF_Status* status);
const char* TF_DeviceListType(const TF_DeviceList* devices, int index, TF_Status* status);
int64_t TF_DeviceListMemoryBytes(const TF_DeviceList* devices, int index, TF_Status* status);
uint64_t TF_DeviceListIncarnation(const TF_DeviceList* devices, int index, TF_Status* status);

/* ---- Ops and plug-ins. A plug-in is tensorbrook's, a Python file. ---- */

/* A serialized OpList, which the caller deletes. */
TF_Buffer* TF_GetAllOpList(void);
TF_Library* TF_LoadLibrary(const char* path, TF_Status* status);
/* The OpList of its ops, in memory that `library` owns. */
TF_Buffer TF_GetOpList(TF_Library* library);
/* The plug-in stays loaded. */
void TF_DeleteLibraryHandle(TF_Library* library);
void TF_RegisterFilesystemPlugin(const char* path, TF_Status* status);

/* ---- Missing. These link, and report TF_UNIMPLEMENTED: in their status, or on stderr. ---- */

typedef struct TF_DeprecatedSession TF_DeprecatedSession;
typedef struct TF_ApiDefMap TF_ApiDefMap;
typedef struct TF_Server TF_Server;

void TF_SessionPRunSetup(TF_Session*, const TF_Output*, int, const TF_Output*, int,
                         const TF_Operation* const*, int, const char**, TF_Status*);
void TF_SessionPRun(TF_Session*, const char*, const TF_Output*, TF_Tensor* const*, int,
                    const TF_Output*, TF_Tensor**, int, const TF_Operation* const*, int,
                    TF_Status*);
void TF_DeletePRunHandle(const char*);

TF_DeprecatedSession* TF_NewDeprecatedSession(const TF_SessionOptions*, TF_Status*);
void TF_CloseDeprecatedSession(TF_DeprecatedSession*, TF_Status*);
void TF_DeleteDeprecatedSession(TF_DeprecatedSession*, TF_Status*);
TF_DeviceList* TF_DeprecatedSessionListDevices(TF_DeprecatedSession*, TF_Status*);
void TF_Reset(const TF_SessionOptions*, const char**, int, TF_Status*);
void TF_ExtendGraph(TF_DeprecatedSession*, const void*, size_t, TF_Status*);
void TF_Run(TF_DeprecatedSession*, const TF_Buffer*, const char**, TF_Tensor**, int, const char**,
            TF_Tensor**, int, const char**, int, TF_Buffer*, TF_Status*);
void TF_PRunSetup(TF_DeprecatedSession*, const char**, int, const char**, int, const char**, int,
                  const char**, TF_Status*);
void TF_PRun(TF_DeprecatedSession*, const char*, const char**, TF_Tensor**, int, const char**,
             TF_Tensor**, int, const char**, int, TF_Status*);

TF_Server* TF_NewServer(const void*, size_t, TF_Status*);
void TF_ServerStart(TF_Server*, TF_Status*);
void TF_ServerStop(TF_Server*, TF_Status*);
void TF_ServerJoin(TF_Server*, TF_Status*);
const char* TF_ServerTarget(TF_Server*);
void TF_DeleteServer(TF_Server*);

TF_ApiDefMap* TF_NewApiDefMap(TF_Buffer*, TF_Status*);
void TF_ApiDefMapPut(TF_ApiDefMap*, const char*, size_t, TF_Status*);
TF_Buffer* TF_ApiDefMapGet(TF_ApiDefMap*, const char*, size_t, TF_Status*);
void TF_DeleteApiDefMap(TF_ApiDefMap*);
TF_Buffer* TF_GetAllRegisteredKernels(TF_Status*);
TF_Buffer* TF_GetRegisteredKernelsForOp(const char*, TF_Status*);
typedef void (*TF_LogListener)(const char*);
void TF_RegisterLogListener(TF_LogListener);

void TF_UpdateEdge(TF_Graph*, TF_Output, TF_Input, TF_Status*);
void TF_AddWhileInputHack(TF_Graph*, TF_Output, TF_Operation*, TF_Status*);
void TF_SetAttr(TF_Graph*, TF_Operation*, const char*, TF_Buffer*, TF_Status*);
void TF_ClearAttr(TF_Graph*, TF_Operation*, const char*, TF_Status*);
void TF_SetFullType(TF_Graph*, TF_Operation*, const TF_Buffer*);
void TF_SetRequireShapeInferenceFns(TF_Graph*, bool);
TF_Buffer* TF_GetHandleShapeAndType(TF_Graph*, TF_Output);
void TF_SetHandleShapeAndType(TF_Graph*, TF_Output, const void*, size_t, TF_Status*);
TF_ImportGraphDefResults* TF_GraphImportGraphDefWithResultsNoSerialization(
    TF_Graph*, const TF_Buffer*, const TF_ImportGraphDefOptions*, TF_Status*);

TF_END_DECLARATIONS

#endif
