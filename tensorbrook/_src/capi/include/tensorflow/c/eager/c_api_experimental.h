/* Executors, and some other parts of TensorFlow's experimental eager header. */
#ifndef TENSORBROOK_EAGER_C_API_EXPERIMENTAL_H
#define TENSORBROOK_EAGER_C_API_EXPERIMENTAL_H

#include "tensorflow/c/eager/c_api.h"

TF_BEGIN_DECLARATIONS

typedef struct TFE_Executor TFE_Executor;

/* An asynchronous executor runs ops in order on its own thread. After an error it runs no more
 * until that is cleared. `limit`, unless 0, makes TFE_Execute wait while so many are unfinished. */
TFE_Executor* TFE_NewExecutor(bool is_async, bool is_streaming, int limit);
void TFE_DeleteExecutor(TFE_Executor* executor);
bool TFE_ExecutorIsAsync(TFE_Executor* executor);
void TFE_ExecutorWaitForAllPendingNodes(TFE_Executor* executor, TF_Status* status);
void TFE_ExecutorClearError(TFE_Executor* executor);
void TFE_ContextSetExecutorForThread(TFE_Context* context, TFE_Executor* executor);
/* The caller deletes the result, which leaves the context's executor as it is. */
TFE_Executor* TFE_ContextGetExecutorForThread(TFE_Context* context);
/* Waits for the context's executor and this thread's, and reports and clears their error. */
void TFE_ContextAsyncWait(TFE_Context* context, TF_Status* status);

/* Makes `op` as good as new. `device` may be NULL. */
void TFE_OpReset(TFE_Op* op, const char* type, const char* device, TF_Status* status);
void TFE_OpSetAttrValueProto(const TFE_Op* op, const char* name, const void* proto, size_t size,
                             TF_Status* status);

void TFE_ContextGetFunctionDef(TFE_Context* context, const char* name, TF_Buffer* function_def,
                               TF_Status* status);
/* The caller deletes the result. */
TF_Function* TFE_ContextGetFunction(TFE_Context* context, const char* name, TF_Status* status);
/* While on, the first CPU stands in for a device that does not exist. */
void TFE_ContextSetSoftDevicePlacement(TFE_Context* context, unsigned char on, TF_Status* status);

TF_Tensor* TFE_AllocateHostTensor(TFE_Context* context, TF_DataType type, const int64_t* dims,
                                  int rank, TF_Status* status);
TFE_TensorHandle* TFE_NewTensorHandleFromTensor(TFE_Context* context, TF_Tensor* tensor,
                                                TF_Status* status);
const char* TFE_TensorHandleDeviceType(TFE_TensorHandle* handle, TF_Status* status);
int TFE_TensorHandleDeviceID(TFE_TensorHandle* handle, TF_Status* status);
/* Waits for the op that computes the handle, and reports its error. */
void TFE_TensorHandleGetStatus(TFE_TensorHandle* handle, TF_Status* status);

TF_END_DECLARATIONS

#endif
