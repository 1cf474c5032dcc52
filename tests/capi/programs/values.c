/* Statuses, buffers, tensors and strings. */
#include <errno.h>

#include "common.h"

static void count_call(void* data, size_t size, void* calls) { ++*(int*)calls; }

static void show_payload(const char* key, const char* value, void* unused) {
  printf("%s: %s\n", key, value);
}

static void statuses(void) {
  TF_Status* status = TF_NewStatus();
  SHOW(TF_GetCode(status));
  SHOW_TEXT(TF_Message(status));
  TF_SetPayload(status, "ignored", "while all is well");
  TF_SetStatus(status, TF_CANCELLED, "stop");
  TF_SetPayload(status, "key", "old");
  TF_SetPayload(status, "key", "new");
  TF_ForEachPayload(status, show_payload, NULL);
  SHOW_TEXT(TF_Message(status));
  TF_SetStatus(status, TF_OK, "unused");
  SHOW_TEXT(TF_Message(status));
  for (int number = 1; number <= EDQUOT + 3; number++) {
    TF_SetStatusFromIOError(status, number, "file");
    printf("%d %s\n", TF_GetCode(status), TF_Message(status));
  }
  TF_DeleteStatus(status);
}

static void tensors(void) {
  _Alignas(64) static float data[7] = {1, 2, 3, 4, 5, 6, 7};
  for (int type = TF_FLOAT; type <= TF_FLOAT4_E2M1FN; type++) SHOW(TF_DataTypeSize(type));
  for (int offset = 0; offset < 2; offset++) {
    int calls = 0;
    TF_Tensor* t = TF_NewTensor(TF_FLOAT, DIMS(2, 3), data + offset, 24, count_call, &calls);
    SHOW(calls);
    SHOW(TF_TensorData(t) == data + offset);
    SHOW(TF_TensorIsAligned(t));
    SHOW(TF_TensorMaybeMove(t) != NULL);
    TF_Tensor* view = TF_AllocateTensor(TF_INT32, DIMS(0), 0);
    TRY(TF_TensorBitcastFrom(t, TF_INT32, view, DIMS(5), s));
    TRY(TF_TensorBitcastFrom(t, TF_UINT16, view, DIMS(6, 2), s));
    TF_SetShape(t, DIMS(3, 2));
    show_tensor(t);
    SHOW(calls);
    show_tensor(view);
    SHOW(calls);
  }
  int calls = 0;
  SHOW(TF_NewTensor(TF_FLOAT, DIMS(2, 3), data, 20, count_call, &calls) == NULL);
  SHOW(calls);
  SHOW(TF_TensorDefaultAlignment());
  show_tensor(tensor(TF_DOUBLE, NULL, DIMS(2, 0)));

  TF_Tensor* t = tensor(TF_FLOAT, data, SCALAR);
  TF_Buffer* proto = TF_NewBufferFromString("\x08\x03\x12\x04\x12\x02\x08\x03\x38\x09", 10);
  SHOW(TF_GetBuffer(proto).length);
  TRY(TF_TensorFromProto(proto, t, s));
  show_tensor(t);
  TF_DeleteBuffer(proto);
}

static void show_string(const TF_TString* t) {
  printf("type %d, room for %zu: '%.*s'\n", TF_StringGetType(t), TF_StringGetCapacity(t),
         (int)TF_StringGetSize(t), TF_StringGetDataPointer(t));
}

static void strings(void) {
  const char* text = "The bytes of this string do not fit into the struct itself.";
  TF_TString t, other;
  TF_StringInit(&t);
  TF_TString_Init(&other);
  size_t sizes[] = {0, 22, 23, 32, 59, 3};
  for (int i = 0; i < COUNT(sizes); i++) {
    TF_StringCopy(&t, text, sizes[i]);
    show_string(&t);
  }
  TF_StringAssignView(&t, text, 9);
  show_string(&t);
  TF_TString_AppendN(&t, text, 30);
  TF_TString_Assign(&other, &t);
  TF_TString_Append(&t, &other);
  TF_TString_Resize(&t, 80, '.');
  TF_TString_GetMutableDataPointer(&t)[0] = 't';
  TF_TString_Move(&other, &t);
  printf("%s\n", TF_TString_GetDataPointer(&other));
  TF_StringDealloc(&other);
  show_string(&other);
  show_string(&t);
}

void values(void) {
  printf("%.4s\n", TF_Version());
  statuses();
  tensors();
  strings();
  TF_DeleteStatus(NULL), TF_DeleteBuffer(NULL), TF_DeleteTensor(NULL), TF_DeleteGraph(NULL);
  TF_DeleteSessionOptions(NULL), TF_DeleteFunction(NULL), TF_DeleteImportGraphDefOptions(NULL);
  TF_DeleteImportGraphDefResults(NULL), TF_DeleteDeviceList(NULL), TFE_DeleteOp(NULL);
  TFE_DeleteContext(NULL), TFE_DeleteTensorHandle(NULL), TF_DeleteApiDefMap(NULL);
  TRY(TF_DeleteSession(NULL, s));
}
