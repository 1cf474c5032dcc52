/* Runs a GPU kernel on the host. The lanes of a warp are coroutines, which meet at each exchange. */
#include <stdint.h>
#include <stdlib.h>
#include <ucontext.h>

#define WARP 32
#define STACK_BYTES 65536

static void (*entry)(const uint64_t *);
static const uint64_t *arguments;
static int block, first_thread, lane, is_done[WARP];
static uint32_t offered[WARP];
static ucontext_t scheduler, lanes[WARP];
static char stacks[WARP][STACK_BYTES];

int emulated_ctaid(void) { return block; }
int emulated_tid(void) { return first_thread + lane; }

uint32_t emulated_bfly(uint32_t members, uint32_t value, int distance, int last) {
  if (members != 0xffffffff || last != WARP - 1) abort();
  offered[lane] = value;
  swapcontext(&lanes[lane], &scheduler);
  if (is_done[lane ^ distance]) abort(); /* On a GPU the result would be undefined. */
  value = offered[lane ^ distance];
  swapcontext(&lanes[lane], &scheduler);
  return value;
}

static void run_lane(void) {
  entry(arguments);
  is_done[lane] = 1;
}

static void run_coroutines(void) {
  for (lane = 0; lane < WARP; lane++) {
    getcontext(&lanes[lane]);
    lanes[lane].uc_stack.ss_sp = stacks[lane];
    lanes[lane].uc_stack.ss_size = STACK_BYTES;
    lanes[lane].uc_link = &scheduler;
    makecontext(&lanes[lane], run_lane, 0);
    is_done[lane] = 0;
  }
  for (int running = WARP; running;)
    for (running = lane = 0; lane < WARP; lane++)
      if (!is_done[lane]) {
        swapcontext(&scheduler, &lanes[lane]);
        running += !is_done[lane];
      }
}

/* Warps run last to first and lanes first to last, so a kernel that needs either order fails. */
void run_grid(void (*kernel)(const uint64_t *), const uint64_t *given, int blocks, int threads,
              int exchanges) {
  entry = kernel, arguments = given;
  for (block = blocks - 1; block >= 0; block--)
    for (first_thread = threads - WARP; first_thread >= 0; first_thread -= WARP)
      if (exchanges)
        run_coroutines();
      else
        for (lane = 0; lane < WARP; lane++) entry(arguments);
}
