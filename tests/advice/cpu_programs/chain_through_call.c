// Each address comes from the load before it, by way of a call. With -DINLINE the chain is plain to see.
#include <stdio.h>
#include <stdlib.h>

enum { N = 1 << 19 };
struct Node {
  struct Node* next;
  long rest[7];
};

__attribute__((noinline)) static struct Node* successor(struct Node* node) {
  return node->next;  // expect: capacity-misses
}

int main(void) {
  struct Node* nodes = malloc(N * sizeof *nodes);
  for (long i = 0; i < N; i++) nodes[i].next = &nodes[(i * 1664525 + 1013904223) % N];
  struct Node* node = nodes;
  for (int i = 0; i < 2 * N + 1; i++)
#ifdef INLINE
    node = node->next;
#else
    node = successor(node);
#endif
  printf("%td\n", node - nodes);
}
