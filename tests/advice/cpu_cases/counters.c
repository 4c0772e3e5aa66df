// Each thread counts in its own element of one array.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>

enum { THREADS = 4 };
struct Counter {
  volatile long value;
#ifdef FIXED
  char padding[56];
#endif
};
_Alignas(64) struct Counter counters[THREADS];
pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void* count(void* argument) {
  struct Counter* mine = argument;
#ifdef UNDER_LOCK
  pthread_mutex_lock(&lock);
#endif
#ifdef BY_FLAG
  static _Alignas(64) int turn;
  while (__atomic_load_n(&turn, __ATOMIC_ACQUIRE) != mine - counters) sched_yield();
#endif
#ifdef SAME_COUNTER
  for (int i = 0; i < 500000; i++) __atomic_fetch_add(&counters[0].value, 1, __ATOMIC_RELAXED);
#else
  for (int i = 0; i < 500000; i++) mine->value++;  // slow
#endif
#ifdef UNDER_LOCK
  pthread_mutex_unlock(&lock);
#endif
#ifdef BY_FLAG
  __atomic_fetch_add(&turn, 1, __ATOMIC_RELEASE);
#endif
  return mine;
}

int main(void) {
#ifdef ONE_CORE
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof one, &one);
#endif
#ifdef AS_TASKS
#pragma omp parallel num_threads(THREADS)
#pragma omp single
  for (int i = 0; i < THREADS; i++) {
#pragma omp task depend(inout : counters)
    count(&counters[i]);
  }
  return 0;
#endif
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; i++) {
    pthread_create(&threads[i], NULL, count, &counters[i]);
#ifdef IN_TURN
    pthread_join(threads[i], NULL);
#endif
  }
#ifndef IN_TURN
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
#endif
  printf("%ld\n", counters[0].value);
}
