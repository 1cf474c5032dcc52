/* Tensors and their strings. Programs call these in their inner loops, so none enters Python. */
#include "internal.h"

enum { ALIGNMENT = 64 };

size_t TF_DataTypeSize(TF_DataType type) {
  switch (type) {
    case TF_COMPLEX128: return 16;
    case TF_DOUBLE: case TF_INT64: case TF_UINT64: case TF_COMPLEX64: return 8;
    case TF_FLOAT: case TF_INT32: case TF_UINT32: case TF_QINT32: return 4;
    case TF_HALF: case TF_BFLOAT16: case TF_INT16: case TF_UINT16: case TF_QINT16: case TF_QUINT16:
      return 2;
    case TF_STRING: case TF_RESOURCE: case TF_VARIANT: return 0;
    default: return type >= TF_FLOAT && type <= TF_FLOAT4_E2M1FN;
  }
}

static size_t element_size(TF_DataType type) {
  return type == TF_STRING ? sizeof(TF_TString) : TF_DataTypeSize(type);
}

/* `each` times the number of elements, or SIZE_MAX if that overflows or the shape is no shape. */
static size_t extent(size_t each, const int64_t* dims, int rank) {
  for (int axis = 0; axis < rank; axis++)
    if (dims[axis] < 0 || __builtin_mul_overflow(each, dims[axis], &each)) return SIZE_MAX;
  return rank < 0 ? SIZE_MAX : each;
}

static void* allocate(size_t length) {
  void* data;
  return posix_memalign(&data, ALIGNMENT, length ? length : 1) ? NULL : data;
}

static void free_data(void* data, size_t length, void* argument) {
  (void)length, (void)argument;
  free(data);
}

static void free_strings(void* data, size_t length, void* argument) {
  TF_TString* strings = data;
  for (size_t i = 0; i < length / sizeof *strings; i++) TF_TString_Dealloc(strings + i);
  free_data(data, length, argument);
}

void* tb_retain(const TF_Tensor* tensor) {
  __atomic_add_fetch(&tensor->storage->references, 1, __ATOMIC_RELAXED);
  return tensor->storage->data;
}

void tb_release(tb_storage* storage) {
  if (__atomic_sub_fetch(&storage->references, 1, __ATOMIC_ACQ_REL)) return;
  if (storage->deallocator) storage->deallocator(storage->data, storage->length, storage->argument);
  free(storage);
}

static bool reshape(TF_Tensor* tensor, const int64_t* dims, int rank) {
  int64_t* copy = rank < 0 ? NULL : calloc((size_t)rank + 1, sizeof *copy);
  if (!copy) return false;
  if (rank) memcpy(copy, dims, rank * sizeof *copy);
  free(tensor->dims);
  tensor->dims = copy;
  tensor->rank = rank;
  return true;
}

TF_Tensor* TF_NewTensor(TF_DataType type, const int64_t* dims, int rank, void* data, size_t length,
                        void (*deallocator)(void*, size_t, void*), void* argument) {
  size_t needed = extent(TF_DataTypeSize(type), dims, rank);
  TF_Tensor* tensor = calloc(1, sizeof *tensor);
  tb_storage* storage = malloc(sizeof *storage);
  bool must_copy = TF_DataTypeSize(type) && (uintptr_t)data % ALIGNMENT;
  void* aligned = must_copy ? allocate(length) : data;
  bool is_made = needed != SIZE_MAX && needed <= length && tensor && storage &&
                 (aligned || !must_copy) && reshape(tensor, dims, rank);
  if (is_made && must_copy) memcpy(aligned, data, length);
  if ((must_copy || !is_made) && deallocator) deallocator(data, length, argument);
  if (!is_made) {
    if (must_copy) free(aligned);
    free(storage);
    free(tensor);
    return NULL;
  }
  *storage = (tb_storage){aligned, length, must_copy ? free_data : deallocator, argument, 1};
  tensor->type = type;
  tensor->storage = storage;
  return tensor;
}

TF_Tensor* TF_AllocateTensor(TF_DataType type, const int64_t* dims, int rank, size_t length) {
  void* data = allocate(length);
  if (!data) return NULL;
  if (type == TF_STRING) memset(data, 0, length);
  return TF_NewTensor(type, dims, rank, data, length, free_data, NULL);
}

TF_Tensor* tb_new_result(TF_DataType type, const int64_t* dims, int rank, const void* data) {
  size_t length = extent(element_size(type), dims, rank);
  TF_Tensor* tensor = TF_AllocateTensor(type, dims, rank, length);
  if (!tensor) return NULL;
  if (type == TF_STRING) tensor->storage->deallocator = free_strings;
  if (data && length) memcpy(tensor->storage->data, data, length);
  return tensor;
}

void TF_DeleteTensor(TF_Tensor* tensor) {
  if (!tensor) return;
  tb_release(tensor->storage);
  free(tensor->dims);
  free(tensor);
}

TF_DataType TF_TensorType(const TF_Tensor* tensor) { return tensor->type; }

int TF_NumDims(const TF_Tensor* tensor) { return tensor->rank; }

int64_t TF_Dim(const TF_Tensor* tensor, int axis) {
  return axis >= 0 && axis < tensor->rank ? tensor->dims[axis] : -1;
}

int64_t TF_TensorElementCount(const TF_Tensor* tensor) {
  return (int64_t)extent(1, tensor->dims, tensor->rank);
}

size_t TF_TensorByteSize(const TF_Tensor* tensor) { return tensor->storage->length; }

void* TF_TensorData(const TF_Tensor* tensor) { return tensor->storage->data; }

size_t TF_TensorDefaultAlignment(void) { return ALIGNMENT; }

bool TF_TensorIsAligned(const TF_Tensor* tensor) {
  return (uintptr_t)tensor->storage->data % ALIGNMENT == 0;
}

void TF_SetShape(TF_Tensor* tensor, const int64_t* dims, int rank) { reshape(tensor, dims, rank); }

TF_Tensor* TF_TensorMaybeMove(TF_Tensor* tensor) {
  const tb_storage* storage = tensor->storage;
  bool is_own = storage->deallocator == free_data || storage->deallocator == free_strings;
  return is_own && __atomic_load_n(&storage->references, __ATOMIC_ACQUIRE) == 1 ? tensor : NULL;
}

void TF_TensorBitcastFrom(const TF_Tensor* from, TF_DataType type, TF_Tensor* to,
                          const int64_t* dims, int rank, TF_Status* status) {
  size_t size = TF_DataTypeSize(type), old_size = TF_DataTypeSize(from->type);
  if (!size || !old_size) {
    TF_SetStatus(status, TF_INVALID_ARGUMENT, "Only numbers and bools can be bitcast");
  } else if (extent(size, dims, rank) != extent(old_size, from->dims, from->rank)) {
    TF_SetStatus(status, TF_INVALID_ARGUMENT, "A bitcast must keep the tensor's size in bytes");
  } else if (!reshape(to, dims, rank)) {
    TF_SetStatus(status, TF_RESOURCE_EXHAUSTED, "There is no memory for the tensor's shape");
  } else {
    tb_retain(from);
    tb_release(to->storage);
    to->storage = from->storage;
    to->type = type;
    TF_SetStatus(status, TF_OK, NULL);
  }
}

void TF_StringInit(TF_TString* string) { TF_TString_Init(string); }

void TF_StringCopy(TF_TString* string, const char* data, size_t size) {
  TF_TString_Copy(string, data, size);
}

void TF_StringAssignView(TF_TString* string, const char* data, size_t size) {
  TF_TString_AssignView(string, data, size);
}

const char* TF_StringGetDataPointer(const TF_TString* string) {
  return TF_TString_GetDataPointer(string);
}

TF_TString_Type TF_StringGetType(const TF_TString* string) { return TF_TString_GetType(string); }

size_t TF_StringGetSize(const TF_TString* string) { return TF_TString_GetSize(string); }

size_t TF_StringGetCapacity(const TF_TString* string) { return TF_TString_GetCapacity(string); }

void TF_StringDealloc(TF_TString* string) { TF_TString_Dealloc(string); }
