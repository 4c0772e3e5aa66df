// Nothing wrote the array, so all its pages are the kernel's one zero page, and it hardly misses.
#include <stdio.h>
#define COUNT 20000000
int values[COUNT];

int main(void) {
  long sum = 0;
  for (int pass = 0; pass < 2; pass++)
    for (int i = 0; i < COUNT; i++) sum += ((volatile int*)values)[i];
  printf("%ld\n", sum);
}
