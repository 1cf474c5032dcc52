/* Statuses and buffers. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>

#include "internal.h"

typedef struct payload {
  char *key, *value;
  struct payload* next;
} payload;

struct TSL_Status {
  TF_Code code;
  char* message;
  payload* payloads;
};

TF_Status* TF_NewStatus(void) { return calloc(1, sizeof(TF_Status)); }

void TF_DeleteStatus(TF_Status* status) {
  TF_SetStatus(status, TF_OK, NULL);
  free(status);
}

TF_Code TF_GetCode(const TF_Status* status) { return status->code; }

const char* TF_Message(const TF_Status* status) { return status->message ? status->message : ""; }

void TF_SetStatus(TF_Status* status, TF_Code code, const char* message) {
  if (!status || (code == TF_OK && status->code == TF_OK)) return;
  /* Copied first, since it may be the status's own message. */
  char* copy = code != TF_OK && message ? strdup(message) : NULL;
  free(status->message);
  for (payload *each = status->payloads, *next; each; each = next) {
    next = each->next;
    free(each->key);
    free(each->value);
    free(each);
  }
  *status = (TF_Status){code, copy, NULL};
}

static TF_Code code_of_errno(int number) {
  switch (number) {
    case 0: return TF_OK;
    case ECANCELED: return TF_CANCELLED;
    case E2BIG: case EDESTADDRREQ: case EDOM: case EFAULT: case EILSEQ: case EINVAL:
    case ENAMETOOLONG: case ENOPROTOOPT: case ENOSTR: case ENOTSOCK: case ENOTTY: case EPROTOTYPE:
    case ESPIPE:
      return TF_INVALID_ARGUMENT;
    case ETIME: case ETIMEDOUT: return TF_DEADLINE_EXCEEDED;
    case ENODEV: case ENOENT: case ENXIO: case ESRCH: return TF_NOT_FOUND;
    case EADDRNOTAVAIL: case EALREADY: case EEXIST: return TF_ALREADY_EXISTS;
    case EACCES: case EPERM: case EROFS: return TF_PERMISSION_DENIED;
    case EDQUOT: case EMFILE: case EMLINK: case ENFILE: case ENOBUFS: case ENODATA: case ENOMEM:
    case ENOSPC: case ENOSR: case EUSERS:
      return TF_RESOURCE_EXHAUSTED;
    case EADDRINUSE: case EBADF: case EBUSY: case ECHILD: case EISCONN: case EISDIR: case ENOTBLK:
    case ENOTCONN: case ENOTDIR: case ENOTEMPTY: case EPIPE: case ESHUTDOWN: case ETXTBSY:
      return TF_FAILED_PRECONDITION;
    case EDEADLK: case ESTALE: return TF_ABORTED;
    case EFBIG: case EOVERFLOW: case ERANGE: return TF_OUT_OF_RANGE;
    case EAFNOSUPPORT: case ENOSYS: case ENOTSUP: case EPFNOSUPPORT: case EPROTONOSUPPORT:
    case ESOCKTNOSUPPORT: case EXDEV:
      return TF_UNIMPLEMENTED;
    case EAGAIN: case ECONNABORTED: case ECONNREFUSED: case ECONNRESET: case EHOSTDOWN:
    case EHOSTUNREACH: case EINTR: case ENETDOWN: case ENETRESET: case ENETUNREACH: case ENOLCK:
    case ENOLINK: case ENONET:
      return TF_UNAVAILABLE;
    default: return TF_UNKNOWN;
  }
}

void TF_SetStatusFromIOError(TF_Status* status, int number, const char* context) {
  char* message;
  if (asprintf(&message, "%s; %s", context, strerror(number)) < 0) message = NULL;
  TF_SetStatus(status, code_of_errno(number), message);
  free(message);
}

void TF_SetPayload(TF_Status* status, const char* key, const char* value) {
  if (status->code == TF_OK) return;
  payload** place = &status->payloads;
  while (*place && strcmp((*place)->key, key)) place = &(*place)->next;
  if (!*place) {
    if (!(*place = calloc(1, sizeof(payload)))) return;
    (*place)->key = strdup(key);
  }
  free((*place)->value);
  (*place)->value = strdup(value);
}

void TF_ForEachPayload(const TF_Status* status, TF_PayloadVisitor visitor, void* capture) {
  for (const payload* each = status->payloads; each; each = each->next)
    visitor(each->key, each->value, capture);
}

/* TensorFlow's headers declare each of those under a second name. */
#define ALIAS(name) extern __typeof__(TF_##name) TSL_##name __attribute__((alias("TF_" #name)))
ALIAS(NewStatus);
ALIAS(DeleteStatus);
ALIAS(GetCode);
ALIAS(Message);
ALIAS(SetStatus);
ALIAS(SetStatusFromIOError);
ALIAS(SetPayload);
ALIAS(ForEachPayload);

static void free_bytes(void* data, size_t length) {
  (void)length;
  free(data);
}

bool tb_fill_buffer(TF_Buffer* buffer, const void* data, size_t length) {
  void* copy = malloc(length ? length : 1);
  if (!copy) return false;
  if (length) memcpy(copy, data, length);
  *buffer = (TF_Buffer){copy, length, free_bytes};
  return true;
}

TF_Buffer* TF_NewBuffer(void) { return calloc(1, sizeof(TF_Buffer)); }

TF_Buffer* TF_NewBufferFromString(const void* data, size_t length) {
  TF_Buffer* buffer = TF_NewBuffer();
  if (buffer && tb_fill_buffer(buffer, data, length)) return buffer;
  free(buffer);
  return NULL;
}

TF_Buffer TF_GetBuffer(TF_Buffer* buffer) { return *buffer; }

void TF_DeleteBuffer(TF_Buffer* buffer) {
  if (buffer && buffer->data_deallocator)
    buffer->data_deallocator((void*)buffer->data, buffer->length);
  free(buffer);
}
