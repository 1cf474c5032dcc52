/* Running one op or function at a time. The rules of tensorflow/c/c_api.h hold here too, and
 * several threads may share a context or a handle. */
#ifndef TENSORBROOK_EAGER_C_API_H
#define TENSORBROOK_EAGER_C_API_H

#include "tensorflow/c/c_api.h"

TF_BEGIN_DECLARATIONS

typedef struct TFE_ContextOptions TFE_ContextOptions;
typedef struct TFE_Context TFE_Context;
typedef struct TFE_TensorHandle TFE_TensorHandle;
typedef struct TFE_TensorDebugInfo TFE_TensorDebugInfo;
typedef struct TFE_Op TFE_Op;

/* ---- Contexts ---- */

/* What happens when an input is on another device than its op. */
typedef enum TFE_ContextDevicePlacementPolicy {
  TFE_DEVICE_PLACEMENT_EXPLICIT = 0,        /* An error. */
  TFE_DEVICE_PLACEMENT_WARN = 1,            /* A copy and a warning. */
  TFE_DEVICE_PLACEMENT_SILENT = 2,          /* A copy. This is the default. */
  TFE_DEVICE_PLACEMENT_SILENT_FOR_INT32 = 3 /* A copy for int32, and otherwise an error. */
} TFE_ContextDevicePlacementPolicy;

TFE_ContextOptions* TFE_NewContextOptions(void);
void TFE_DeleteContextOptions(TFE_ContextOptions* options);
/* Takes a serialized ConfigProto. */
void TFE_ContextOptionsSetConfig(TFE_ContextOptions* options, const void* proto, size_t size,
                                 TF_Status* status);
/* Makes TFE_Execute return at once. An error then comes from whatever waits for the result. */
void TFE_ContextOptionsSetAsync(TFE_ContextOptions* options, unsigned char on);
void TFE_ContextOptionsSetDevicePlacementPolicy(TFE_ContextOptions* options,
                                                TFE_ContextDevicePlacementPolicy policy);

TFE_Context* TFE_NewContext(const TFE_ContextOptions* options, TF_Status* status);
void TFE_DeleteContext(TFE_Context* context);
TF_DeviceList* TFE_ContextListDevices(TFE_Context* context, TF_Status* status);
/* Drops what has been prepared and compiled for its functions. */
void TFE_ContextClearCaches(TFE_Context* context);
void TFE_ContextSetThreadLocalDevicePlacementPolicy(TFE_Context* context,
                                                    TFE_ContextDevicePlacementPolicy policy);
TFE_ContextDevicePlacementPolicy TFE_ContextGetDevicePlacementPolicy(TFE_Context* context);
/* Never needed: what a step uses is freed with its last handle. */
void TFE_ContextStartStep(TFE_Context* context);
void TFE_ContextEndStep(TFE_Context* context);

/* A function that is added twice must be removed twice. */
void TFE_ContextAddFunction(TFE_Context* context, TF_Function* function, TF_Status* status);
void TFE_ContextAddFunctionDef(TFE_Context* context, const char* proto, size_t size,
                               TF_Status* status);
void TFE_ContextRemoveFunction(TFE_Context* context, const char* name, TF_Status* status);
unsigned char TFE_ContextHasFunction(TFE_Context* context, const char* name);

/* ---- Handles: tensors that are on a device, and may not have been computed yet ---- */

/* It shares the tensor's memory, and may outlive the tensor. Strings are copied. */
TFE_TensorHandle* TFE_NewTensorHandle(const TF_Tensor* tensor, TF_Status* status);
void TFE_DeleteTensorHandle(TFE_TensorHandle* handle);
TF_DataType TFE_TensorHandleDataType(TFE_TensorHandle* handle);
int TFE_TensorHandleNumDims(TFE_TensorHandle* handle, TF_Status* status);
int64_t TFE_TensorHandleDim(TFE_TensorHandle* handle, int axis, TF_Status* status);
int64_t TFE_TensorHandleNumElements(TFE_TensorHandle* handle, TF_Status* status);
const char* TFE_TensorHandleDeviceName(TFE_TensorHandle* handle, TF_Status* status);
const char* TFE_TensorHandleBackingDeviceName(TFE_TensorHandle* handle, TF_Status* status);
/* The caller deletes what these three return. Resolving waits for the value, and copies it. */
TF_Tensor* TFE_TensorHandleResolve(TFE_TensorHandle* handle, TF_Status* status);
TFE_TensorHandle* TFE_TensorHandleCopySharingTensor(TFE_TensorHandle* handle, TF_Status* status);
TFE_TensorHandle* TFE_TensorHandleCopyToDevice(TFE_TensorHandle* handle, TFE_Context* context,
                                               const char* device, TF_Status* status);

/* The shape as the device stores it, with any padding. */
TFE_TensorDebugInfo* TFE_TensorHandleTensorDebugInfo(TFE_TensorHandle* handle, TF_Status* status);
void TFE_DeleteTensorDebugInfo(TFE_TensorDebugInfo* info);
int TFE_TensorDebugInfoOnDeviceNumDims(TFE_TensorDebugInfo* info);
int64_t TFE_TensorDebugInfoOnDeviceDim(TFE_TensorDebugInfo* info, int axis);

/* ---- Ops ---- */

/* `type` names an op, or a function of the context. */
TFE_Op* TFE_NewOp(TFE_Context* context, const char* type, TF_Status* status);
void TFE_DeleteOp(TFE_Op* op);
/* `*count` goes in as the room in `results`, and comes out as the number of new handles there.
 * The op then has no inputs, but keeps its attributes. */
void TFE_Execute(TFE_Op* op, TFE_TensorHandle** results, int* count, TF_Status* status);

const char* TFE_OpGetName(const TFE_Op* op, TF_Status* status);
TFE_Context* TFE_OpGetContext(const TFE_Op* op, TF_Status* status);
void TFE_OpSetDevice(TFE_Op* op, const char* device, TF_Status* status);
const char* TFE_OpGetDevice(const TFE_Op* op, TF_Status* status);

/* Attributes that follow from the inputs need not be set. */
void TFE_OpAddInput(TFE_Op* op, TFE_TensorHandle* input, TF_Status* status);
void TFE_OpAddInputList(TFE_Op* op, TFE_TensorHandle** inputs, int count, TF_Status* status);
int TFE_OpGetFlatInputCount(const TFE_Op* op, TF_Status* status);
/* The handle is lent: do not delete it. */
TFE_TensorHandle* TFE_OpGetFlatInput(const TFE_Op* op, int index, TF_Status* status);
/* How many tensors make up the declared input or output with this name. */
int TFE_OpGetInputLength(TFE_Op* op, const char* name, TF_Status* status);
int TFE_OpGetOutputLength(TFE_Op* op, const char* name, TF_Status* status);

TF_AttrType TFE_OpGetAttrType(TFE_Op* op, const char* name, unsigned char* is_list,
                              TF_Status* status);
TF_AttrType TFE_OpNameGetAttrType(TFE_Context* context, const char* type, const char* name,
                                  unsigned char* is_list, TF_Status* status);

void TFE_OpSetAttrInt(TFE_Op* op, const char* name, int64_t value);
void TFE_OpSetAttrFloat(TFE_Op* op, const char* name, float value);
void TFE_OpSetAttrBool(TFE_Op* op, const char* name, unsigned char value);
void TFE_OpSetAttrType(TFE_Op* op, const char* name, TF_DataType value);
void TFE_OpSetAttrString(TFE_Op* op, const char* name, const void* data, size_t size);
void TFE_OpSetAttrShape(TFE_Op* op, const char* name, const int64_t* dims, int rank,
                        TF_Status* status);
void TFE_OpSetAttrTensor(TFE_Op* op, const char* name, TF_Tensor* value, TF_Status* status);
/* `function` is an op that was made from a function's name. */
void TFE_OpSetAttrFunction(TFE_Op* op, const char* name, const TFE_Op* function);
void TFE_OpSetAttrFunctionName(TFE_Op* op, const char* name, const char* data, size_t size);
void TFE_OpSetAttrIntList(TFE_Op* op, const char* name, const int64_t* values, int count);
void TFE_OpSetAttrFloatList(TFE_Op* op, const char* name, const float* values, int count);
void TFE_OpSetAttrBoolList(TFE_Op* op, const char* name, const unsigned char* values, int count);
void TFE_OpSetAttrTypeList(TFE_Op* op, const char* name, const TF_DataType* values, int count);
void TFE_OpSetAttrStringList(TFE_Op* op, const char* name, const void* const* values,
                             const size_t* sizes, int count);
void TFE_OpSetAttrShapeList(TFE_Op* op, const char* name, const int64_t** dims, const int* ranks,
                            int count, TF_Status* status);
void TFE_OpSetAttrFunctionList(TFE_Op* op, const char* name, const TFE_Op** functions, int count);

/* ---- Missing. These link, and report TF_UNIMPLEMENTED: in their status, or on stderr. ---- */

void TFE_ContextSetServerDef(TFE_Context*, int, const void*, size_t, TF_Status*);
void TFE_ContextEnableRunMetadata(TFE_Context*);
void TFE_ContextDisableRunMetadata(TFE_Context*);
void TFE_ContextExportRunMetadata(TFE_Context*, TF_Buffer*, TF_Status*);

TF_END_DECLARATIONS

#endif
