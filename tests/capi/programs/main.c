/* Usage: PROGRAM FOLDER TOPIC... */
#include "common.h"

#define TOPICS(X)                                                                         \
  X(values) X(graphs) X(attributes) X(importing) X(gradients) X(functions) X(loops)       \
  X(sessions) X(models) X(saving) X(checkpoints) X(eager) X(executors) X(threads)         \
  X(memory) X(turnover) X(plugin) X(host) X(deep_gradients) X(misuse)
#define DECLARE(topic) void topic(void);
#define RUN(topic) if (!strcmp(argv[i], #topic)) topic();

TOPICS(DECLARE)

int main(int argc, char** argv) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  s = TF_NewStatus();
  folder = argv[1];
  for (int i = 2; i < argc; i++) {
    printf("== %s\n", argv[i]);
    TOPICS(RUN)
  }
  return 0;
}
