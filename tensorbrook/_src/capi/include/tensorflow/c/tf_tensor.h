/* Dense, row-major arrays in the caller's memory. */
#ifndef TENSORBROOK_TF_TENSOR_H
#define TENSORBROOK_TF_TENSOR_H

#include "tensorflow/c/tf_datatype.h"
#include "tensorflow/c/tf_status.h"

TF_BEGIN_DECLARATIONS

typedef struct TF_Tensor TF_Tensor;

/* Takes over `data`, and calls `deallocator` once nothing uses it. Numbers that are not aligned to
 * TF_TensorDefaultAlignment are copied, and given back at once. NULL if `length` is too small. */
TF_Tensor* TF_NewTensor(TF_DataType type, const int64_t* dims, int rank, void* data, size_t length,
                        void (*deallocator)(void* data, size_t length, void* argument),
                        void* argument);
/* A tensor for the caller to fill. The elements of TF_STRING are TF_TStrings, which the caller
 * frees. Those of a tensor that the library returns are freed with it. */
TF_Tensor* TF_AllocateTensor(TF_DataType type, const int64_t* dims, int rank, size_t length);
void TF_DeleteTensor(TF_Tensor* tensor);

TF_DataType TF_TensorType(const TF_Tensor* tensor);
int TF_NumDims(const TF_Tensor* tensor);
int64_t TF_Dim(const TF_Tensor* tensor, int axis);
int64_t TF_TensorElementCount(const TF_Tensor* tensor);
size_t TF_TensorByteSize(const TF_Tensor* tensor);
void* TF_TensorData(const TF_Tensor* tensor);
size_t TF_TensorDefaultAlignment(void);
bool TF_TensorIsAligned(const TF_Tensor* tensor);

void TF_SetShape(TF_Tensor* tensor, const int64_t* dims, int rank);
/* The tensor itself if the library allocated its memory and nothing shares that; otherwise NULL. */
TF_Tensor* TF_TensorMaybeMove(TF_Tensor* tensor);
/* Makes `to` a view of the memory of `from`, with a type and shape of the same size in bytes. */
void TF_TensorBitcastFrom(const TF_Tensor* from, TF_DataType type, TF_Tensor* to,
                          const int64_t* dims, int rank, TF_Status* status);

TF_END_DECLARATIONS

#endif
