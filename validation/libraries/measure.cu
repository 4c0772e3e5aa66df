// Times calls of cuBLAS, cuFFT and cuRAND with events, each after itself, and prints a line of CSV for each.
//
//     nvcc measure.cu -lcublas -lcufft -lcurand -o measure && ./measure > h100.csv
//
// An argument leaves out the calls of more floating-point operations or elements than that.
#include <cublas_v2.h>
#include <cufft.h>
#include <curand.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

double most_work = 1e30;
int repeats = 20;

template <class Call>
void measure(const std::string& name, double work, const Call& call) {
  if (work > most_work) return;
  cudaStream_t stream = cudaStreamPerThread;
  cudaEvent_t start, stop;
  cudaEventCreate(&start), cudaEventCreate(&stop);
  if (call() != 0) std::fprintf(stderr, "%s failed\n", name.c_str()), std::exit(1);
  // The host's own time for a call is kept out by replaying a graph.
  cudaGraph_t graph;
  cudaGraphExec_t launchable;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed);
  for (int i = 0; i < repeats; ++i) call();
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&launchable, graph);
  if (repeats > 1) cudaGraphLaunch(launchable, stream);
  cudaEventRecord(start, stream);
  cudaGraphLaunch(launchable, stream);
  cudaEventRecord(stop, stream);
  float ms = 0;
  cudaEventSynchronize(stop), cudaEventElapsedTime(&ms, start, stop);
  std::printf("%s,%.0f\n", name.c_str(), ms * 1e6 / repeats);
  cudaGraphExecDestroy(launchable), cudaGraphDestroy(graph);
}

// Values near 1 or 0.01 in each floating-point format, with random low bits.
__global__ void fill(unsigned* words) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  words[i] = (((i * 2654435761U) ^ (i * 40503U >> 3)) & 0x83FF83FF) | 0x3C003C00;
}

int main(int argc, char** argv) {
  if (argc > 1) most_work = std::atof(argv[1]), repeats = 1;
  const std::size_t bytes = argc > 1 ? 64 << 20 : 1 << 30;
  float *a, *b, *c;
  for (float** array : {&a, &b, &c}) {
    cudaMalloc(array, bytes);
    if (argc > 1)
      cudaMemset(*array, 0x3C, bytes);
    else
      fill<<<bytes / 1024, 256>>>(reinterpret_cast<unsigned*>(*array));
  }
  cudaDeviceSynchronize();
  cublasHandle_t blas;
  cublasCreate(&blas), cublasSetStream(blas, cudaStreamPerThread);
  const auto text = [](auto... numbers) { return ((" " + std::to_string(numbers)) + ...); };
  const float one = 1, zero = 0;
  const double wide_one = 1, wide_zero = 0;
  std::puts("call,ns");

  struct Format {
    std::string name;
    cudaDataType type;
    cublasComputeType_t compute;
  };
  const std::vector<std::array<int, 4>> shapes = {
      {128, 128, 128, 1},    {256, 256, 256, 1},   {512, 512, 512, 1},   {1024, 1024, 1024, 1}, {2048, 2048, 2048, 1},
      {4096, 4096, 4096, 1}, {3072, 8192, 768, 1}, {768, 768, 8192, 1},  {4096, 16, 4096, 1},   {2048, 2048, 64, 1},
      {64, 64, 64, 512},     {1024, 1024, 64, 48}, {64, 1024, 1024, 48}, {768, 1536, 384, 1}};
  for (const Format& f :
       {Format{"fp32", CUDA_R_32F, CUBLAS_COMPUTE_32F}, Format{"fp64", CUDA_R_64F, CUBLAS_COMPUTE_64F},
        Format{"tf32", CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32}, Format{"fp16", CUDA_R_16F, CUBLAS_COMPUTE_32F},
        Format{"bf16", CUDA_R_16BF, CUBLAS_COMPUTE_32F}}) {
    const void* alpha = f.type == CUDA_R_64F ? static_cast<const void*>(&wide_one) : &one;
    const void* beta = f.type == CUDA_R_64F ? static_cast<const void*>(&wide_zero) : &zero;
    for (const auto& shape : shapes) {
      const int m = shape[0], n = shape[1], k = shape[2], batch = shape[3];
      if (8.0 * batch * std::max({m * n, m * k, k * n}) > bytes) continue;
      measure("gemm " + f.name + text(m, n, k, batch), 2.0 * m * n * k * batch, [&] {
        return cublasGemmStridedBatchedEx(blas, CUBLAS_OP_N, CUBLAS_OP_N, m, n, k, alpha, a, f.type, m, m * k, b,
                                          f.type, k, k * n, beta, c, f.type, m, m * n, batch, f.compute,
                                          CUBLAS_GEMM_DEFAULT);
      });
    }
  }
  for (const int n : {256, 2048, 8192}) {
    if (4.0 * n * n > bytes) continue;
    measure("gemv" + text(n), n * n,
            [&] { return cublasSgemv(blas, CUBLAS_OP_N, n, n, &one, a, n, b, 1, &zero, c, 1); });
    measure("geam" + text(n), n * n,
            [&] { return cublasSgeam(blas, CUBLAS_OP_T, CUBLAS_OP_N, n, n, &one, a, n, &one, b, n, c, n); });
  }
  curandGenerator_t generator;
  curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_DEFAULT), curandSetStream(generator, cudaStreamPerThread);
  for (const int n : {1 << 12, 1 << 18, 1 << 21, 1 << 24, 1 << 26}) {
    if (8.0 * n > bytes) continue;
    cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_HOST);
    measure("axpy" + text(n), n, [&] { return cublasSaxpy(blas, n, &one, a, 1, c, 1); });
    cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_DEVICE);
    measure("dot" + text(n), n, [&] { return cublasSdot(blas, n, a, 1, b, 1, c); });
    measure("uniform" + text(n), n, [&] { return curandGenerateUniform(generator, c, n); });
    measure("normal" + text(n), n, [&] { return curandGenerateNormal(generator, c, n, 0, 1); });
  }
  const std::vector<std::pair<std::vector<int>, int>> transforms = {
      {{1024}, 1},       {{1024}, 1024},    {{4096}, 8192},       {{1000}, 4096},
      {{1 << 16}, 64},   {{1 << 20}, 1},    {{1 << 24}, 1},       {{256, 256}, 1},
      {{1024, 1024}, 1}, {{4096, 4096}, 1}, {{128, 128, 128}, 1}, {{256, 256, 256}, 1}};
  for (auto transform : transforms) {
    std::string name = "fft";
    double points = transform.second;
    for (const int n : transform.first) name += text(n), points *= n;
    if (8 * points > bytes) continue;
    cufftHandle plan;
    cufftPlanMany(&plan, transform.first.size(), transform.first.data(), nullptr, 1, 0, nullptr, 1, 0, CUFFT_C2C,
                  transform.second);
    cufftSetStream(plan, cudaStreamPerThread);
    measure(name + " batch" + text(transform.second), points, [&] {
      return cufftExecC2C(plan, reinterpret_cast<cufftComplex*>(a), reinterpret_cast<cufftComplex*>(c), CUFFT_FORWARD);
    });
    cufftDestroy(plan);
  }
}
