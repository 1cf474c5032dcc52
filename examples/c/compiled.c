/* Runs the model through the library that `tensorbrook compile` made of it. */
#include <stdio.h>

#include "xor.h"

int main(void) {
  const xor_INPUT_0_TYPE bits[4][2] = {{0, 0}, {0, 1}, {1, 0}, {1, 1}};
  xor_OUTPUT_0_TYPE answers[xor_OUTPUT_0_SIZE];
  const void* inputs[] = {bits};
  void* outputs[] = {answers};

  xor_context* context = xor_create(0);
  if (!context || xor_run(context, inputs, outputs)) {
    fprintf(stderr, "%s\n", xor_error(context));
    return 1;
  }
  printf("compiled, with no Python\n");
  for (int i = 0; i < 4; i++) printf("%g xor %g = %.0f\n", bits[i][0], bits[i][1], answers[i]);
  xor_destroy(context);
  return 0;
}
