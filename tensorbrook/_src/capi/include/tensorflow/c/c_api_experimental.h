/* The checkpoint reader, and some other parts of TensorFlow's experimental header. */
#ifndef TENSORBROOK_C_API_EXPERIMENTAL_H
#define TENSORBROOK_C_API_EXPERIMENTAL_H

#include "tensorflow/c/c_api.h"
#include "tensorflow/c/eager/c_api.h"

TF_BEGIN_DECLARATIONS

typedef struct TF_CheckpointReader TF_CheckpointReader;

TF_CheckpointReader* TF_NewCheckpointReader(const char* prefix, TF_Status* status);
void TF_DeleteCheckpointReader(TF_CheckpointReader* reader);
int TF_CheckpointReaderSize(TF_CheckpointReader* reader);
/* The names are sorted. */
const char* TF_CheckpointReaderGetVariable(TF_CheckpointReader* reader, int index);
int TF_CheckpointReaderHasTensor(TF_CheckpointReader* reader, const char* name);
TF_DataType TF_CheckpointReaderGetVariableDataType(TF_CheckpointReader* reader, const char* name);
int TF_CheckpointReaderGetVariableNumDims(TF_CheckpointReader* reader, const char* name);
void TF_CheckpointReaderGetVariableShape(TF_CheckpointReader* reader, const char* name,
                                         int64_t* dims, int rank, TF_Status* status);
/* The caller deletes the tensor. */
TF_Tensor* TF_CheckpointReaderGetTensor(TF_CheckpointReader* reader, const char* name,
                                        TF_Status* status);

/* While on, as it is at first, a node may be colocated only with one that the GraphDef has. */
void TF_ImportGraphDefOptionsSetValidateColocationConstraints(TF_ImportGraphDefOptions* options,
                                                              unsigned char on);

/* Makes a session compile each run at once, and not after interpreting it for a while. */
void TF_EnableXLACompilation(TF_SessionOptions* options, unsigned char on);
/* A serialized ConfigProto and RunOptions, which the caller deletes. */
TF_Buffer* TF_CreateConfig(unsigned char compile_at_once, unsigned char allow_growth,
                           unsigned int cpu_count);
TF_Buffer* TF_CreateRunOptions(unsigned char full_trace);

int TF_OpIsStateful(const char* type, TF_Status* status);
TFE_TensorHandle* TFE_NewTensorHandleFromScalar(TF_DataType type, void* data, size_t size,
                                                TF_Status* status);

TF_END_DECLARATIONS

#endif
