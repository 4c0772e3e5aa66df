/* A C program, built against the installed library with the flags that pkg-config gives. */
#include <stdio.h>
#include <stridescope/kernels.h>
#include <string.h>

static int failures;

static void expect(int holds, const char* what) {
  if (!holds) failures += printf("FAILED: %s (%s)\n", what, ssk_last_error()) > 0;
}

static void multiply(void) {
  int8_t a[] = {100, 100, 100, -1, 2, 3}, b[] = {100, 100, 100, 1, 0, 1};
  int32_t c[4] = {0};
  const int64_t wide[] = {2, 3}, tall[] = {3, 2}, square[] = {2, 2}, transposed[] = {1, 3};
  const ssk_array left = {a, SSK_INT8, 2, wide, NULL}, right = {b, SSK_INT8, 2, tall, transposed};
  const ssk_array out = {c, SSK_INT32, 2, square, NULL};
  expect(ssk_matmul(&left, &left, &out) == SSK_INVALID_ARGUMENT && c[0] == 0, "mismatched shapes");
  expect(strstr(ssk_last_error(), "a is (2, 3) and b is (2, 3)") != NULL, "the cause");
  expect(ssk_matmul(&left, NULL, &out) == SSK_INVALID_ARGUMENT, "a null array");
  expect(ssk_matmul(&left, &right, &out) == SSK_OK, "a product");
  expect(c[0] == 30000 && c[1] == 200 && c[2] == 400 && c[3] == 2, "its values");
}

/* A weak key gives the same subkey in every round. */
static void expand(void) {
  const uint8_t keys[16] = {1, 1, 1, 1, 1, 1, 1, 1, 0xfe, 0xfe, 0xfe, 0xfe, 0xfe, 0xfe, 0xfe, 0xfe};
  uint32_t schedules[64];
  memset(schedules, 0x5a, sizeof schedules);
  expect(ssk_expand_des_keys(keys, schedules, 2) == SSK_OK, "two keys");
  expect(schedules[0] == 0 && schedules[31] == 0 && schedules[32] == 0xfcfcfcfc && schedules[62] == 0xfcfcfcfc,
         "their schedules");
}

/* A latch that follows the input, and is both the output and the bad state. */
static void simulate(void) {
  const char circuit[] = "aag 2 1 1 1 0 1\n2\n4 2\n4\n4\n";
  const uint32_t inputs[] = {0, 4, 0};
  uint32_t outputs[3];
  ssk_simulator* simulator = NULL;
  ssk_failure failure;
  expect(ssk_simulator_create("aag", 3, 1, &simulator) == SSK_BAD_FORMAT && simulator == NULL, "a bad circuit");
  expect(ssk_simulator_create(circuit, strlen(circuit), 8, &simulator) == SSK_OK, "a circuit");
  expect(ssk_simulator_hold(simulator, 0, 0) == SSK_OK && ssk_simulator_run_random(simulator, 1, 10, NULL) == SSK_OK,
         "a held input");
  expect(!ssk_simulator_failure(simulator, &failure), "no failure yet");
  expect(ssk_simulator_run(simulator, inputs, 3, outputs) == SSK_OK && (outputs[2] & 0xff) == 4, "the outputs");
  expect(ssk_simulator_failure(simulator, &failure) && failure.stimulus == 2 && failure.cycle == 12, "the failure");
  ssk_simulator_destroy(simulator);
}

int main(void) {
  multiply();
  expand();
  simulate();
  return failures != 0;
}
