/* Runs the model "net" on standard input, from several threads, and writes its outputs. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "net.h"

#define CALLERS 3
#define OUTPUT_BYTES (net_OUTPUT_0_SIZE * sizeof(net_OUTPUT_0_TYPE))

static net_INPUT_0_TYPE input[net_INPUT_0_SIZE];
static net_OUTPUT_0_TYPE results[CALLERS][net_OUTPUT_0_SIZE];

static void *call(void *number) {
  net_context *context = net_create(1 + 2 * (int)(size_t)number);
  const void *inputs[] = {input};
  void *outputs[] = {results[(size_t)number]};
  if (!context || net_run(context, inputs, outputs) || net_run(context, inputs, outputs)) {
    fprintf(stderr, "%s\n", net_error(context));
    exit(3);
  }
  net_destroy(context);
  return NULL;
}

int main(void) {
  pthread_t callers[CALLERS];
  if (fread(input, sizeof input, 1, stdin) != 1) return 2;
  for (size_t each = 0; each < CALLERS; each++) pthread_create(&callers[each], NULL, call, (void *)each);
  for (size_t each = 0; each < CALLERS; each++) pthread_join(callers[each], NULL);
  return fwrite(results, OUTPUT_BYTES, CALLERS, stdout) != CALLERS;
}
