#include "c/calls.hpp"
#include "stridescope/kernels/des_cuda.hpp"
#include "stridescope/kernels/matmul_cuda.hpp"

using namespace stridescope::kernels;

ssk_status ssk_cuda_matmul(const ssk_array* a, const ssk_array* b, const ssk_array* out, void* stream) {
  return c::guarded([&] {
    cuda::array_matmul(c::Array(a).view(), c::Array(b).view(), c::Array(out).view(), static_cast<cudaStream_t>(stream));
  });
}

ssk_status ssk_cuda_expand_des_keys(const uint8_t* keys, uint32_t* schedules, size_t count, void* stream) {
  return c::guarded([&] {
    cuda::expand_des_keys(c::keys_of(keys, count), c::schedules_of(schedules, count),
                          static_cast<cudaStream_t>(stream));
  });
}
