/* TF_TString, the 24 bytes that stand for one string in a tensor. Little-endian machines only.
 *
 * Every form begins with its size times four, plus its TF_TString_Type. Programs build these
 * themselves, so the layout, and the use of malloc, are part of the binary interface. */
#ifndef TENSORBROOK_CTSTRING_H
#define TENSORBROOK_CTSTRING_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef enum TF_TString_Type {
  TF_TSTR_SMALL = 0,  /* The bytes are in the struct. */
  TF_TSTR_LARGE = 1,  /* They are on the heap, and its own. */
  TF_TSTR_OFFSET = 2, /* They lie at some distance after the struct. */
  TF_TSTR_VIEW = 3,   /* They are someone else's. */
  TF_TSTR_TYPE_MASK = 3
} TF_TString_Type;

enum { TF_TString_SmallCapacity = 22 };

/* What keeps the bytes of a view alive, if anything does. */
typedef struct TStringOwnerCApi {
  void (*ref)(struct TStringOwnerCApi* self);
  bool (*unref)(struct TStringOwnerCApi* self);
  void* obj;
} TStringOwnerCApi;

typedef struct TF_TString {
  union {
    struct { uint8_t size; char str[TF_TString_SmallCapacity + 1]; } smll;
    struct { size_t size, cap; char* ptr; } large;
    struct { uint32_t size, offset, count; } offset;
    struct { size_t size; const char* ptr; TStringOwnerCApi* owner_ref; } view;
  } u;
} TF_TString;

/* Makes raw memory an empty string. All other functions need that done. */
static inline void TF_TString_Init(TF_TString* s) { memset(s, 0, sizeof *s); }

static inline TF_TString_Type TF_TString_GetType(const TF_TString* s) {
  return (TF_TString_Type)(s->u.smll.size & TF_TSTR_TYPE_MASK);
}

static inline size_t TF_TString_GetSize(const TF_TString* s) {
  switch (TF_TString_GetType(s)) {
    case TF_TSTR_SMALL: return s->u.smll.size / 4;
    case TF_TSTR_OFFSET: return s->u.offset.size / 4;
    default: return s->u.large.size / 4;
  }
}

/* How long it may grow in place; 0 if the bytes are not its own. */
static inline size_t TF_TString_GetCapacity(const TF_TString* s) {
  switch (TF_TString_GetType(s)) {
    case TF_TSTR_SMALL: return TF_TString_SmallCapacity;
    case TF_TSTR_LARGE: return s->u.large.cap;
    default: return 0;
  }
}

static inline const char* TF_TString_GetDataPointer(const TF_TString* s) {
  switch (TF_TString_GetType(s)) {
    case TF_TSTR_SMALL: return s->u.smll.str;
    case TF_TSTR_LARGE: return s->u.large.ptr;
    case TF_TSTR_OFFSET: return (const char*)s + s->u.offset.offset;
    default: return s->u.view.ptr;
  }
}

/* Frees what it holds, and leaves it empty. */
static inline void TF_TString_Dealloc(TF_TString* s) {
  if (TF_TString_GetType(s) == TF_TSTR_LARGE) free(s->u.large.ptr);
  if (TF_TString_GetType(s) == TF_TSTR_VIEW && s->u.view.owner_ref)
    s->u.view.owner_ref->unref(s->u.view.owner_ref);
  TF_TString_Init(s);
}

/* Moves the first `kept` bytes into new memory of its own. It aborts if there is none. */
static inline void tensorbrook_string_rehouse(TF_TString* s, size_t kept, size_t capacity) {
  TF_TString moved;
  char* bytes = moved.u.smll.str;
  TF_TString_Init(&moved);
  if (capacity <= TF_TString_SmallCapacity) {
    moved.u.smll.size = (uint8_t)(kept * 4);
  } else {
    moved.u.large.size = kept * 4 + TF_TSTR_LARGE;
    moved.u.large.cap = capacity | 15;
    moved.u.large.ptr = bytes = (char*)malloc(moved.u.large.cap + 1);
    if (!bytes) abort();
  }
  if (kept) memcpy(bytes, TF_TString_GetDataPointer(s), kept);
  bytes[kept] = 0;
  TF_TString_Dealloc(s);
  *s = moved;
}

static inline void TF_TString_Reserve(TF_TString* s, size_t capacity) {
  size_t size = TF_TString_GetSize(s);
  if (capacity > TF_TString_GetCapacity(s))
    tensorbrook_string_rehouse(s, size, capacity > size ? capacity : size);
}

/* If it must grow, it at least doubles. */
static inline void TF_TString_ReserveAmortized(TF_TString* s, size_t capacity) {
  size_t now = TF_TString_GetCapacity(s);
  if (capacity > now) TF_TString_Reserve(s, capacity > 2 * now ? capacity : 2 * now);
}

/* Gives its bytes, which are now its own and are followed by a zero. */
static inline char* TF_TString_ResizeUninitialized(TF_TString* s, size_t size) {
  size_t before = TF_TString_GetSize(s), kept = before < size ? before : size;
  if (size > TF_TString_SmallCapacity) {
    if (size > TF_TString_GetCapacity(s)) tensorbrook_string_rehouse(s, kept, size);
    s->u.large.size = size * 4 + TF_TSTR_LARGE;
    s->u.large.ptr[size] = 0;
    return s->u.large.ptr;
  }
  tensorbrook_string_rehouse(s, kept, size);
  s->u.smll.size = (uint8_t)(size * 4);
  s->u.smll.str[size] = 0;
  return s->u.smll.str;
}

static inline char* TF_TString_Resize(TF_TString* s, size_t size, char filler) {
  size_t before = TF_TString_GetSize(s);
  char* bytes = TF_TString_ResizeUninitialized(s, size);
  if (size > before) memset(bytes + before, filler, size - before);
  return bytes;
}

static inline char* TF_TString_GetMutableDataPointer(TF_TString* s) {
  return TF_TString_ResizeUninitialized(s, TF_TString_GetSize(s));
}

static inline void TF_TString_Copy(TF_TString* s, const char* data, size_t size) {
  char* bytes = TF_TString_ResizeUninitialized(s, size);
  if (size) memcpy(bytes, data, size);
}

static inline void TF_TString_AppendN(TF_TString* s, const char* data, size_t size) {
  size_t before = TF_TString_GetSize(s);
  if (!size) return;
  TF_TString_ReserveAmortized(s, before + size);
  memcpy(TF_TString_ResizeUninitialized(s, before + size) + before, data, size);
}

static inline void TF_TString_Append(TF_TString* s, const TF_TString* other) {
  TF_TString_AppendN(s, TF_TString_GetDataPointer(other), TF_TString_GetSize(other));
}

static inline void TF_TString_AssignViewWithOwner(TF_TString* s, const char* data, size_t size,
                                                  TStringOwnerCApi* owner) {
  if (owner) owner->ref(owner);
  TF_TString_Dealloc(s);
  s->u.view.size = size * 4 + TF_TSTR_VIEW;
  s->u.view.ptr = data;
  s->u.view.owner_ref = owner;
}

/* Refers to `data`, which must outlive the string. */
static inline void TF_TString_AssignView(TF_TString* s, const char* data, size_t size) {
  TF_TString_AssignViewWithOwner(s, data, size, NULL);
}

/* Copies what `other` owns, and refers to what it does not. */
static inline void TF_TString_Assign(TF_TString* s, const TF_TString* other) {
  const char* data = TF_TString_GetDataPointer(other);
  size_t size = TF_TString_GetSize(other);
  if (s == other) return;
  switch (TF_TString_GetType(other)) {
    case TF_TSTR_VIEW:
      TF_TString_AssignViewWithOwner(s, data, size, other->u.view.owner_ref);
      break;
    case TF_TSTR_OFFSET: TF_TString_AssignView(s, data, size); break;
    default: TF_TString_Copy(s, data, size);
  }
}

/* Like TF_TString_Assign, but it takes over the heap memory of `other`. */
static inline void TF_TString_Move(TF_TString* s, TF_TString* other) {
  if (s == other || TF_TString_GetType(other) != TF_TSTR_LARGE) {
    TF_TString_Assign(s, other);
    return;
  }
  TF_TString_Dealloc(s);
  *s = *other;
  TF_TString_Init(other);
}

#endif
