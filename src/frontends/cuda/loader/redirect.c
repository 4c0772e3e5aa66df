// An auditor for the dynamic loader (LD_AUDIT). Wheels name NVIDIA's libraries by DT_RPATH or by their whole paths, and
// both beat LD_LIBRARY_PATH. This gives the program the stand-in that lies beside this file, however it asks.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))

static char folder[PATH_MAX];

EXPORT unsigned la_version(unsigned version) {
  Dl_info self;
  if (dladdr(folder, &self) == 0 || realpath(self.dli_fname, folder) == NULL) return 0;
  *strrchr(folder, '/') = '\0';
  return version < LAV_CURRENT ? version : LAV_CURRENT;
}

EXPORT char* la_objsearch(const char* name, uintptr_t* cookie, unsigned stage) {
  static char stand_in[2 * PATH_MAX];  // The loader holds its lock.
  const char* const slash = strrchr(name, '/');
  const char* const file = slash == NULL ? name : slash + 1;
  (void)cookie;
  // "/././" is how a stand-in asks for NVIDIA's own library (nvidias_library.cpp).
  if (stage != LA_SER_ORIG || strstr(name, "/././lib") != NULL) return (char*)name;
  if (strncmp(file, "libcu", 5) != 0 && strncmp(file, "libnv", 5) != 0) return (char*)name;
  snprintf(stand_in, sizeof stand_in, "%s/%s", folder, strcmp(file, "libcuda.so") == 0 ? "libcuda.so.1" : file);
  return access(stand_in, R_OK) == 0 ? stand_in : (char*)name;
}
