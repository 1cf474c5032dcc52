/* The part of a compiled model that is the same for all: contexts, threads and errors.
 *
 * "model.inc" defines PUBLIC(name), the executor's symbols and layout, and the model's variants. */

#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define ALIGNMENT 64
#define MOST_THREADS 1024

typedef enum { UNUSED, INPUT, OUTPUT, DATA } kind;

typedef struct {
  kind kind;
  int64_t at; /* A position among the inputs or the outputs, or an offset in the data. */
} place;

typedef struct {
  int threads;
  const int64_t *table;
  int64_t arena_bytes, scratch_bytes;
  int slot_count;
  const place *slots;   /* All but the arena. */
  const place *results; /* Where each output's value is after a run. */
  const char *(*failure)(int64_t step);
} variant;

#include "model.inc"

struct PUBLIC(context) {
  const variant *variant;
  const char *error;
  void **slots;
  int64_t *pool;
  pthread_t *workers;
  int worker_count;
};

static __thread const char *why_refused = "";

static void *aligned(size_t bytes) {
  void *memory;
  return posix_memalign(&memory, ALIGNMENT, bytes + 1) ? NULL : memory;
}

static int usable_cores(void) {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) ? 1 : CPU_COUNT(&cores);
}

static pthread_mutex_t *mutex_of(int64_t *pool) { return (void *)(pool + POOL_MUTEX); }
static pthread_cond_t *condition_of(int64_t *pool) { return (void *)(pool + POOL_CONDITION); }

/* If a thread cannot be started, the others do its share. */
static int start_workers(PUBLIC(context) *context, int threads) {
  size_t bytes = (POOL_SHARES + (size_t)threads * WORDS_PER_LINE) * sizeof(int64_t);
  context->workers = calloc(threads, sizeof(pthread_t));
  if (!context->workers || !(context->pool = aligned(bytes))) return 0;
  int64_t *pool = memset(context->pool, 0, bytes);
  pool[POOL_THREADS] = threads;
  pthread_mutex_init(mutex_of(pool), NULL);
  pthread_cond_init(condition_of(pool), NULL);
  for (int thread = 1; thread < threads; thread++)
    if (!pthread_create(&context->workers[context->worker_count], NULL, WORKER, pool))
      context->worker_count++;
  return 1;
}

static void stop_workers(PUBLIC(context) *context) {
  int64_t *pool = context->pool;
  pthread_mutex_lock(mutex_of(pool));
  __atomic_store_n(pool + POOL_STOP, 1, __ATOMIC_SEQ_CST);
  pthread_cond_broadcast(condition_of(pool));
  pthread_mutex_unlock(mutex_of(pool));
  while (context->worker_count) pthread_join(context->workers[--context->worker_count], NULL);
  pthread_cond_destroy(condition_of(pool));
  pthread_mutex_destroy(mutex_of(pool));
}

static PUBLIC(context) *refuse(PUBLIC(context) *context, const char *reason) {
  PUBLIC(destroy)(context);
  why_refused = reason;
  return NULL;
}

PUBLIC(context) *PUBLIC(create)(int threads) {
  const char *lacking = missing_feature();
  if (lacking) return refuse(NULL, lacking);
  if (threads < 0 || threads > MOST_THREADS)
    return refuse(NULL, "the number of threads must be from 0 to 1024");
  threads = threads ? threads : usable_cores();
  const variant *chosen = variants, *last = variants + sizeof variants / sizeof *variants - 1;
  while (chosen < last && chosen->threads < threads) chosen++;

  PUBLIC(context) *context = calloc(1, sizeof *context);
  if (!context) return refuse(NULL, "out of memory");
  context->variant = chosen;
  context->error = why_refused = "";
  context->slots = calloc(1 + chosen->slot_count, sizeof(void *));
  if (!context->slots ||
      !(context->slots[0] = aligned(chosen->arena_bytes + threads * chosen->scratch_bytes)) ||
      (threads > 1 && !start_workers(context, threads)))
    return refuse(context, "out of memory");
  return context;
}

static void *address(place where, const void *const *inputs, void *const *outputs) {
  switch (where.kind) {
    case INPUT: return (void *)inputs[where.at];
    case OUTPUT: return outputs[where.at];
    case DATA: return (void *)(MODEL_DATA + where.at);
    default: return NULL;
  }
}

static int has_null(const void *const *buffers, int count) {
  for (int each = 0; each < count; each++)
    if (!buffers || !buffers[each]) return 1;
  return 0;
}

int PUBLIC(run)(PUBLIC(context) *context, const void *const *inputs, void *const *outputs) {
  if (!context) return 1;
  const variant *plan = context->variant;
  if (has_null(inputs, INPUT_COUNT) || has_null((const void *const *)outputs, OUTPUT_COUNT)) {
    context->error = "an input or an output is a null pointer";
    return 1;
  }
  for (int slot = 0; slot < plan->slot_count; slot++)
    context->slots[1 + slot] = address(plan->slots[slot], inputs, outputs);
  int64_t status = 0;
  do /* A long loop pauses, and says where to go on. */
    status = RUN(plan->table, context->slots, context->pool, -status);
  while (status < 0);
  context->error = status ? plan->failure(status) : "";
  for (int output = 0; output < OUTPUT_COUNT && !status; output++) {
    void *value = address(plan->results[output], inputs, outputs);
    if (value != outputs[output]) memcpy(outputs[output], value, output_bytes[output]);
  }
  return status != 0;
}

const char *PUBLIC(error)(PUBLIC(context) *context) {
  return context ? context->error : why_refused;
}

void PUBLIC(destroy)(PUBLIC(context) *context) {
  if (!context) return;
  if (context->pool) stop_workers(context);
  if (context->slots) free(context->slots[0]);
  free(context->slots);
  free(context->pool);
  free(context->workers);
  free(context);
}
