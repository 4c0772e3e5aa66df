// A nested function is an extension that GCC has and clang has not.
#include <stdio.h>

int main(int argc, char** argv) {
  int scaled(int x, int factor) { return x * factor; }
  printf("%d\n", scaled(3, argc));
}
