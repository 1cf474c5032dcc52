/* Bytes, which are mostly serialized messages. */
#ifndef TENSORBROOK_TF_BUFFER_H
#define TENSORBROOK_TF_BUFFER_H

#include "tensorflow/c/c_api_macros.h"

TF_BEGIN_DECLARATIONS

typedef struct TF_Buffer {
  const void* data;
  size_t length;
  void (*data_deallocator)(void* data, size_t length); /* TF_DeleteBuffer calls it, if it is set. */
} TF_Buffer;

/* An empty buffer, as the functions that fill one require. */
TF_Buffer* TF_NewBuffer(void);
/* A buffer with its own copy of the bytes. */
TF_Buffer* TF_NewBufferFromString(const void* data, size_t length);
TF_Buffer TF_GetBuffer(TF_Buffer* buffer);
void TF_DeleteBuffer(TF_Buffer* buffer);

TF_END_DECLARATIONS

#endif
