/* What the native code shares with Python, and with nobody else. */
#ifndef TENSORBROOK_INTERNAL_H
#define TENSORBROOK_INTERNAL_H

#include "tensorflow/c/c_api.h"

/* Memory that tensors and arrays share. */
typedef struct tb_storage {
  void* data;
  size_t length;
  void (*deallocator)(void* data, size_t length, void* argument);
  void* argument;
  long references;
} tb_storage;

struct TF_Tensor {
  TF_DataType type;
  int rank;
  int64_t* dims;
  tb_storage* storage;
};

/* The data of a tensor, which stays until it is given to tb_release with `tensor->storage`. */
void* tb_retain(const TF_Tensor* tensor);
void tb_release(tb_storage* storage);
/* A tensor with a copy of `data`. Strings start empty, take no data, and are freed with it. */
TF_Tensor* tb_new_result(TF_DataType type, const int64_t* dims, int rank, const void* data);
/* False if there is no memory for the copy. */
bool tb_fill_buffer(TF_Buffer* buffer, const void* data, size_t length);

#endif
