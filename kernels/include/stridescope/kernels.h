/* The kernels for C, and for any language that can call it. Link with `pkg-config --libs stridescope-kernels`.
 * The C++ headers in kernels/ say what each function computes. No function keeps a pointer that it is given. */
#ifndef STRIDESCOPE_KERNELS_H
#define STRIDESCOPE_KERNELS_H

#include <stddef.h>
#include <stdint.h>

#define SSK_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

typedef enum ssk_status {
  SSK_OK,
  SSK_INVALID_ARGUMENT, /* Nothing was written. */
  SSK_BAD_FORMAT,
  SSK_OUT_OF_MEMORY,
  SSK_FAILED
} ssk_status;

/* Why this thread's last failed call failed. The text lasts until another fails. */
SSK_API const char* ssk_last_error(void);

typedef enum ssk_type {
  SSK_INT8,
  SSK_UINT8,
  SSK_INT16,
  SSK_UINT16,
  SSK_INT32,
  SSK_UINT32,
  SSK_INT64,
  SSK_UINT64,
  SSK_FLOAT32
} ssk_type;

/* `shape` and `strides` have `rank` entries. Strides count elements; null means row-major without gaps. */
typedef struct ssk_array {
  void* data;
  ssk_type type;
  size_t rank;
  const int64_t* shape;
  const int64_t* strides;
} ssk_array;

/* c = a b, by NumPy's rules for shapes. 8-bit and 16-bit values give int32. */
SSK_API ssk_status ssk_matmul(const ssk_array* a, const ssk_array* b, const ssk_array* c);

/* Each key has 8 bytes, and each schedule 32 words. */
SSK_API ssk_status ssk_expand_des_keys(const uint8_t* keys, uint32_t* schedules, size_t count);

/* A circuit and a batch of stimuli. Buffers hold rows of (stimuli + 31) / 32 words, as in kernels/logic.hpp. */
typedef struct ssk_simulator ssk_simulator;

typedef struct ssk_failure {
  size_t assertion, stimulus;
  uint64_t cycle;
} ssk_failure;

/* From the bytes of an AIGER file. */
SSK_API ssk_status ssk_simulator_create(const void* aiger, size_t size, size_t stimuli, ssk_simulator** simulator);
SSK_API void ssk_simulator_destroy(ssk_simulator* simulator);
SSK_API size_t ssk_simulator_inputs(const ssk_simulator* simulator);
SSK_API size_t ssk_simulator_outputs(const ssk_simulator* simulator);
/* `inputs` has a row for each input and cycle. `outputs`, unless null, receives one for each output and cycle. */
SSK_API ssk_status ssk_simulator_run(ssk_simulator* simulator, const uint32_t* inputs, size_t cycles,
                                     uint32_t* outputs);
SSK_API ssk_status ssk_simulator_run_random(ssk_simulator* simulator, uint64_t seed, size_t cycles, uint32_t* outputs);
/* Keeps an input at 0 or 1 among random ones. A negative value makes it random again. */
SSK_API ssk_status ssk_simulator_hold(ssk_simulator* simulator, size_t input, int value);
/* One for each stimulus. */
SSK_API ssk_status ssk_simulator_signatures(const ssk_simulator* simulator, uint64_t* signatures);
/* Returns 1, and fills in the first failure, if an assertion has failed. */
SSK_API int ssk_simulator_failure(const ssk_simulator* simulator, ssk_failure* failure);

/* These are in stridescope-kernels-cuda. They take device memory, and queue their work on a cudaStream_t. */
SSK_API ssk_status ssk_cuda_matmul(const ssk_array* a, const ssk_array* b, const ssk_array* c, void* stream);
SSK_API ssk_status ssk_cuda_expand_des_keys(const uint8_t* keys, uint32_t* schedules, size_t count, void* stream);

#ifdef __cplusplus
}
#endif
#endif
