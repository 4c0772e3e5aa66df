// Nearly all the time is in the C library's strlen. FIXED takes the length once.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { N = 1 << 22, EDITS = 4000 };

int main(void) {
  char* text = malloc(N + 1);
  memset(text, 'a', N);
  text[N] = 0;
#ifdef FIXED
  const size_t length = strlen(text);
  for (size_t i = 0; i < EDITS && i < length; i++) text[i] ^= 32;
#else
  for (size_t i = 0; i < EDITS && i < strlen(text); i++) text[i] ^= 32;  // expect: unseen-code
#endif
  printf("%.8s\n", text);
}
