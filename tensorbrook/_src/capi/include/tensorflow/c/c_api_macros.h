/* Macros that the other headers share. */
#ifndef TENSORBROOK_C_API_MACROS_H
#define TENSORBROOK_C_API_MACROS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TF_CAPI_EXPORT __attribute__((visibility("default")))
#define TF_Bool unsigned char

#ifdef __cplusplus
#define TF_BEGIN_DECLARATIONS extern "C" {
#define TF_END_DECLARATIONS }
#else
#define TF_BEGIN_DECLARATIONS
#define TF_END_DECLARATIONS
#endif

#endif
