/* The elements of string tensors, for callers that cannot use inline functions. */
#ifndef TENSORBROOK_TF_TSTRING_H
#define TENSORBROOK_TF_TSTRING_H

#include "tensorflow/c/tf_tensor.h"
#include "tensorflow/core/platform/ctstring.h"

TF_BEGIN_DECLARATIONS

/* Each does what its inline namesake in ctstring.h does. */
void TF_StringInit(TF_TString* string);
void TF_StringCopy(TF_TString* string, const char* data, size_t size);
void TF_StringAssignView(TF_TString* string, const char* data, size_t size);
const char* TF_StringGetDataPointer(const TF_TString* string);
TF_TString_Type TF_StringGetType(const TF_TString* string);
size_t TF_StringGetSize(const TF_TString* string);
size_t TF_StringGetCapacity(const TF_TString* string);
void TF_StringDealloc(TF_TString* string);

TF_END_DECLARATIONS

#endif
