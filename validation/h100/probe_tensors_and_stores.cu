// Times matrix instructions by shape and type, and loads that follow a store.
//
//     nvcc -std=c++17 -O2 -arch=native probe_tensors_and_stores.cu -o probe && ./probe > tensors_and_stores.txt
#include <cstring>

#include "programs/common.h"

__device__ long long elapsed;
__device__ unsigned sink;
constexpr int kRounds = 512;

double cycles() {
    long long host;
    check(cudaGetLastError());
    check(cudaMemcpyFromSymbol(&host, elapsed, sizeof host));
    return double(host) / kRounds;
}

// ---- Matrix instructions: latency of one chain on one warp, and SM cycles an instruction with the SM full ----

#define MMA(name, T, constraint, text)                                                                          \
    struct name {                                                                                               \
        using Sum = T;                                                                                          \
        static constexpr const char* kText = text;                                                              \
        __device__ static void step(T (&c)[4], unsigned a, double d) {                                          \
            asm volatile("mma.sync.aligned." text ";"                                                           \
                         : constraint(c[0]), constraint(c[1]), constraint(c[2]), constraint(c[3]) : "r"(a), "d"(d)); \
        }                                                                                                       \
    }
#define C4 "{%0,%1,%2,%3}"
MMA(Half8, float, "+f", "m16n8k8.row.col.f32.f16.f16.f32 " C4 ",{%4,%4},{%4}," C4);
MMA(Half16, float, "+f", "m16n8k16.row.col.f32.f16.f16.f32 " C4 ",{%4,%4,%4,%4},{%4,%4}," C4);
MMA(HalfSum16, unsigned, "+r", "m16n8k16.row.col.f16.f16.f16.f16 {%0,%1},{%4,%4,%4,%4},{%4,%4},{%0,%1}");
MMA(Brain16, float, "+f", "m16n8k16.row.col.f32.bf16.bf16.f32 " C4 ",{%4,%4,%4,%4},{%4,%4}," C4);
MMA(Tf4, float, "+f", "m16n8k4.row.col.f32.tf32.tf32.f32 " C4 ",{%4,%4},{%4}," C4);
MMA(Tf8, float, "+f", "m16n8k8.row.col.f32.tf32.tf32.f32 " C4 ",{%4,%4,%4,%4},{%4,%4}," C4);
MMA(Byte816, int, "+r", "m8n8k16.row.col.s32.s8.s8.s32 {%0,%1},{%4},{%4},{%0,%1}");
MMA(Byte16, int, "+r", "m16n8k16.row.col.s32.s8.s8.s32 " C4 ",{%4,%4},{%4}," C4);
MMA(Byte32, int, "+r", "m16n8k32.row.col.s32.s8.s8.s32 " C4 ",{%4,%4,%4,%4},{%4,%4}," C4);
MMA(Double884, double, "+d", "m8n8k4.row.col.f64.f64.f64.f64 {%0,%1},{%5},{%5},{%0,%1}");
MMA(Double4, double, "+d", "m16n8k4.row.col.f64.f64.f64.f64 " C4 ",{%5,%5},{%5}," C4);
MMA(Double8, double, "+d", "m16n8k8.row.col.f64.f64.f64.f64 " C4 ",{%5,%5,%5,%5},{%5,%5}," C4);

template <class Mma, int Chains>
__global__ void products(unsigned a, double d) {
    typename Mma::Sum sums[Chains][4];
    for (int c = 0; c < Chains; ++c)
        for (auto& sum : sums[c]) sum = threadIdx.x + c;
    for (int pass = 0; pass < 2; ++pass) {
        __syncthreads();
        long long start = clock64();
#pragma unroll 16
        for (int i = 0; i < kRounds; ++i)
            for (int c = 0; c < Chains; ++c) Mma::step(sums[c], a, d);
        for (int c = 0; c < Chains; ++c)
            if (sums[c][0] == 123457) sink = 1;
        __syncthreads();
        if (threadIdx.x == 0) elapsed = clock64() - start;
    }
}

template <class... Mma>
void matrix_instructions() {
    ((products<Mma, 1><<<1, 32>>>(1, 1), std::printf("%.*s: latency %.1f", int(std::strcspn(Mma::kText, " ")), Mma::kText, cycles()),
      products<Mma, 4><<<1, 512>>>(1, 1), std::printf(", cycles %.2f\n", cycles() / 64)),
     ...);
}

// ---- A store, and then a load that the next store depends on. The load lies `apart` words from the store. ----

__global__ void reload(unsigned* to, const unsigned* from, int pitch, int lanes, int apart) {
    const int at = (blockIdx.x * blockDim.x + threadIdx.x) * pitch;
    unsigned value = 0;
    for (int pass = 0; pass < 2; ++pass) {
        __syncthreads();
        long long start = clock64();
        if (threadIdx.x % 32 < lanes) {
#pragma unroll 8
            for (int i = 0; i < kRounds; ++i) {
                to[at] = value;
                value = from[at + apart] + i;
            }
        }
        if (value == 123457) sink = 1;
        __syncthreads();
        if (blockIdx.x + threadIdx.x == 0) elapsed = clock64() - start;
    }
}

int main() {
    int sms;
    check(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0));
    matrix_instructions<Half8, Half16, HalfSum16, Brain16, Tf4, Tf8, Byte816, Byte16, Byte32, Double884, Double4, Double8>();
    unsigned* data = device_output<unsigned>(1 << 24);
    const int cases[][3] = {{1, 32, 0}, {1, 32, 1 << 23}, {1, 8, 0}, {1, 8, 8}, {1, 1, 0}, {1, 1, 1}, {1, 1, 8},
                            {1, 1, 1 << 23}, {2, 32, 0}, {8, 32, 0}, {32, 32, 0}, {32, 32, 1 << 23}};
    for (const auto& [pitch, lanes, apart] : cases) {
        std::printf("store and load, pitch %d lanes %d apart %d, cycles by warps of one SM and then of all:", pitch, lanes, apart);
        for (int blocks : {1, sms})
            for (int warps : {1, 4, 16, 32}) {
                reload<<<blocks, 32 * warps>>>(data, data, pitch, lanes, apart);
                std::printf(" %.1f", cycles());
            }
        std::printf("\n");
    }
}
