// So many threads read the same lines.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
static volatile int a[1024][1024];
static pthread_barrier_t all;
static void* work(void* unused) {
  for (int i = 0; i < 2048; i++) (void)a[i % 1024][i / 1024];
  pthread_barrier_wait(&all);
  for (int i = 0; i < 2048; i++) (void)a[i % 1024][i / 1024];
  return unused;
}
int main(int argc, char** argv) {
  int n = atoi(argv[1]);
  pthread_t t[1000];
  pthread_barrier_init(&all, 0, n);
  for (int i = 0; i < n; i++) pthread_create(&t[i], 0, work, 0);
  for (int i = 0; i < n; i++) pthread_join(t[i], 0);
  puts("done");
}
