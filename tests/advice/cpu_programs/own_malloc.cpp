// The program has its own malloc, which the C++ library calls before stridescope's runtime is loaded.
#include <stddef.h>
#include <stdio.h>
#include <string.h>
alignas(16) static char arena[1 << 26];
static size_t used;
extern "C" void* malloc(size_t n) {
  void* p = arena + used;
  used += (n + 15) & ~15ul;
  return p;
}
extern "C" void free(void* p) {}
extern "C" void* calloc(size_t a, size_t b) { return malloc(a * b); }
extern "C" void* realloc(void* p, size_t n) { return p ? memmove(malloc(n), p, n) : malloc(n); }
int main(void) {
  volatile float* m = (float*)malloc(4 << 20);
  float s = 0;
  for (int j = 0; j < 1024; j++)
    for (int i = 0; i < 1024; i++) s += m[i * 1024 + j];
  printf("%g\n", s);
}
