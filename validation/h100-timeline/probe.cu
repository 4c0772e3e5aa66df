// Measures what the timeline needs from a card: the costs of calls, copies, graphs, allocation and managed memory.
// Each line is a name, a size, and the median of several runs in microseconds: on the host's clock while the calls
// are made, and until the device is idle.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <vector>

using Work = std::function<void()>;

__global__ void empty() {}
__global__ void spin(long long cycles) {
  for (const long long start = clock64(); clock64() - start < cycles;) {
  }
}
__global__ void doze(unsigned ns, int times) {
  for (int i = 0; i < times; ++i) __nanosleep(ns);
}
__global__ void count_clock_reads(int* out) {
  int reads = 0;
  for (const long long start = clock64(); clock64() - start < 100000;) ++reads;
  *out = reads;
}
__global__ void read_words(const int* in, int* out, int stride, int mask) {
  if (in[((blockIdx.x * blockDim.x + threadIdx.x) & mask) * size_t(stride)] == 12345) *out = 1;
}
__global__ void write_words(int* out, int stride) { out[(blockIdx.x * blockDim.x + threadIdx.x) * size_t(stride)] = 1; }
__global__ void add_one(int* data) { data[blockIdx.x * blockDim.x + threadIdx.x] += 1; }
__global__ void add_atomically(int* data) { atomicAdd(data + blockIdx.x * blockDim.x + threadIdx.x, 1); }
__global__ void chase(const volatile int* next, int* out, int steps) {
  int at = 0;
  for (int i = 0; i < steps; ++i) at = next[at];
  *out = at;
}

double now_us() {
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

void measure(const char* name, size_t size, int times, const Work& work, const Work& before = [] {}) {
  std::vector<double> host, total;
  for (int run = 0; run < 5; ++run) {
    before();
    cudaDeviceSynchronize();
    const double start = now_us();
    for (int i = 0; i < times; ++i) work();
    host.push_back((now_us() - start) / times);
    cudaDeviceSynchronize();
    total.push_back((now_us() - start) / times);
  }
  printf("%-28s %10zu %10.2f %10.2f %s\n", name, size, median(host), median(total),
         cudaGetLastError() == cudaSuccess ? "" : "failed");
}

// The device's time for each piece of work when it is all queued before the first begins.
void measure_queued(const char* name, size_t size, int times, cudaStream_t stream, const Work& work) {
  cudaEvent_t start, end;
  cudaEventCreate(&start), cudaEventCreate(&end);
  std::vector<double> total;
  for (int run = 0; run < 5; ++run) {
    spin<<<1, 1, 0, stream>>>(6000000);
    cudaEventRecord(start, stream);
    for (int i = 0; i < times; ++i) work();
    cudaEventRecord(end, stream);
    cudaDeviceSynchronize();
    float ms;
    cudaEventElapsedTime(&ms, start, end);
    total.push_back(1000 * ms / times);
  }
  printf("queued %-21s %10zu %10s %10.2f\n", name, size, "-", median(total));
}

void measure_between_events(const char* name, const Work& work) {
  cudaEvent_t start, end;
  cudaEventCreate(&start), cudaEventCreate(&end);
  std::vector<double> total;
  for (int run = 0; run < 21; ++run) {
    cudaEventRecord(start), work(), cudaEventRecord(end), cudaEventSynchronize(end);
    float ms;
    cudaEventElapsedTime(&ms, start, end);
    total.push_back(1000 * ms);
  }
  printf("events %-21s %10d %10s %10.2f\n", name, 0, "-", median(total));
}

constexpr size_t kLargest = 64 << 20;
char *device, *second, *pinned, *pageable;
cudaStream_t streams[8];

void probe_launches() {
  cudaStream_t s = streams[0];
  cudaEvent_t event;
  cudaEventCreate(&event);
  measure("launch", 0, 500, [] { empty<<<1, 32>>>(); });
  measure("launch in a stream", 0, 500, [&] { empty<<<1, 32, 0, s>>>(); });
  measure("launch", 20000, 20000, [] { empty<<<1, 32>>>(); });
  measure("launch 10 us", 5000, 5000, [] { spin<<<1, 32>>>(19800); });
  measure("launch, synchronize", 0, 200, [] { empty<<<1, 32>>>(), cudaDeviceSynchronize(); });
  measure("launch 10 us, synchronize", 0, 200, [] { spin<<<1, 32>>>(19800), cudaDeviceSynchronize(); });
  measure("synchronize", 0, 200, [] { cudaDeviceSynchronize(); });
  measure("query", 0, 200, [&] { cudaStreamQuery(s); });
  measure("record", 0, 200, [&] { cudaEventRecord(event, s); });
  measure("record, synchronize", 0, 200, [&] { cudaEventRecord(event, s), cudaEventSynchronize(event); });
  measure("launch, record, wait", 0, 200, [&] {
    empty<<<1, 32, 0, s>>>(), cudaEventRecord(event, s), cudaStreamWaitEvent(streams[1], event);
    std::swap(streams[0], streams[1]), s = streams[0];
  });
  measure("host function, launch", 0, 100,
          [&] { cudaLaunchHostFunc(s, [](void*) {}, nullptr), empty<<<1, 32, 0, s>>>(); });
  measure("fill", 256, 200, [] { cudaMemset(device, 0, 256); });
  measure("stream create, destroy", 0, 50, [] {
    cudaStream_t made;
    cudaStreamCreate(&made), cudaStreamDestroy(made);
  });
  measure_queued("empty", 0, 200, s, [&] { empty<<<1, 32, 0, s>>>(); });
  measure_queued("add_one", 256, 200, s, [&] { add_one<<<1, 256, 0, s>>>((int*)device); });
  measure_queued("add_one", 65536, 200, s, [&] { add_one<<<256, 256, 0, s>>>((int*)device); });
  measure_queued("10 us", 0, 200, s, [&] { spin<<<1, 32, 0, s>>>(19800); });
  measure_queued("fill", 256, 200, s, [&] { cudaMemsetAsync(device, 0, 256, s); });
  measure_queued("record", 0, 200, s, [&] { cudaEventRecord(event, s); });
  measure_between_events("nothing", [] {});
  measure_between_events("empty", [] { empty<<<1, 32>>>(); });
  measure_between_events("10 us", [] { spin<<<1, 32>>>(19800); });
  measure_between_events("add_one", [] { add_one<<<256, 256>>>((int*)device); });
  measure_between_events("10 us, synchronize", [] { spin<<<1, 32>>>(19800), cudaDeviceSynchronize(); });
  for (const unsigned ns : {100U, 1000U, 3000U, 10000U, 100000U, 500000U, 5000000U}) {
    measure("nanosleep 20 times", ns, 1, [&] { doze<<<1, 1>>>(ns, 20); });
  }
  int reads;
  count_clock_reads<<<1, 1>>>((int*)device);
  cudaMemcpy(&reads, device, sizeof reads, cudaMemcpyDeviceToHost);
  printf("cycles for each turn of a loop on clock64: %.1f\n", 100000.0 / reads);
}

void probe_graphs() {
  for (const int nodes : {1, 10, 100, 1000}) {
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal);
    for (int i = 0; i < nodes; ++i) add_one<<<1, 256, 0, streams[0]>>>((int*)device);
    cudaStreamEndCapture(streams[0], &graph);
    measure("instantiate", nodes, 1, [&] { cudaGraphInstantiate(&executable, graph); });
    const Work launch = [&] { cudaGraphLaunch(executable, streams[0]); };
    measure("first graph launch", nodes, 1, launch, [&] { cudaGraphInstantiate(&executable, graph); });
    measure("graph launch", nodes, 1, launch);
    measure("graph launch, 20 times", nodes, 20, launch);
  }
}

void probe_copies() {
  cudaStream_t s = streams[0];
  for (const size_t size : {4UL, 1024UL, 16384UL, 65536UL, 262144UL, 1UL << 20, 4UL << 20, 16UL << 20, kLargest}) {
    const int times = size > (1 << 20) ? 4 : 100;
    for (char* host : {pinned, pageable}) {
      printf("%s:\n", host == pinned ? "pinned" : "pageable");
      measure("upload", size, times, [&] { cudaMemcpy(device, host, size, cudaMemcpyHostToDevice); });
      measure("download", size, times, [&] { cudaMemcpy(host, device, size, cudaMemcpyDeviceToHost); });
      measure("upload, async", size, times, [&] { cudaMemcpyAsync(device, host, size, cudaMemcpyHostToDevice, s); });
      measure("download, async", size, times, [&] { cudaMemcpyAsync(host, device, size, cudaMemcpyDeviceToHost, s); });
    }
    measure("both ways, pinned", size, times, [&] {
      cudaMemcpyAsync(device, pinned, size, cudaMemcpyHostToDevice, streams[0]);
      cudaMemcpyAsync(pinned + kLargest, second, size, cudaMemcpyDeviceToHost, streams[1]);
    });
    measure("upload, launch, download", size, times, [&] {
      cudaMemcpyAsync(device, pinned, size, cudaMemcpyHostToDevice, s), empty<<<1, 32, 0, s>>>();
      cudaMemcpyAsync(pinned, device, size, cudaMemcpyDeviceToHost, s);
    });
    measure("within the device", size, times, [&] { cudaMemcpy(second, device, size, cudaMemcpyDeviceToDevice); });
  }
  for (const size_t width : {4UL, 64UL, 1024UL}) {
    measure("upload of 4096 rows", width, 4,
            [&] { cudaMemcpy2D(device, 2048, pinned, 4096, width, 4096, cudaMemcpyHostToDevice); });
  }
}

void probe_allocation() {
  void* memory;
  for (const size_t size : {1024UL, 262144UL, 1UL << 20, 4UL << 20, kLargest, 1UL << 30}) {
    measure("malloc, free", size, 10, [&] { cudaMalloc(&memory, size), cudaFree(memory); });
    measure("malloc", size, 1, [&] { cudaMalloc(&memory, size); });
    measure("free", size, 1, [&] { cudaFree(memory); }, [&] { cudaMalloc(&memory, size); });
    measure("malloc, free, beside another", size, 10, [&] { cudaMalloc(&memory, size), cudaFree(memory); });
    const Work pooled = [&] { cudaMallocAsync(&memory, size, streams[0]), cudaFreeAsync(memory, streams[0]); };
    measure("pooled", size, 50, pooled);
    measure("pooled, synchronize", size, 10, [&] { pooled(), cudaDeviceSynchronize(); });
    measure("managed, free", size, 10, [&] { cudaMallocManaged(&memory, size), cudaFree(memory); });
    if (size > kLargest) continue;
    measure("pin, free", size, 3, [&] { cudaMallocHost(&memory, size), cudaFreeHost(memory); });
    measure("pin", size, 1, [&] { cudaMallocHost(&memory, size); });
    measure("register, unregister", size, 3,
            [&] { cudaHostRegister(pageable, size, 0), cudaHostUnregister(pageable); });
  }
}

void probe_managed() {
  for (const size_t size : {4096UL, 65536UL, 262144UL, 2UL << 20, 8UL << 20, kLargest}) {
    char* managed;
    cudaMallocManaged(&managed, size);
    const Work on_device = [&] { add_one<<<size / 1024, 256>>>((int*)managed); };
    const Work on_host = [&] {
      for (size_t at = 0; at < size; at += 4096) managed[at]++;
    };
    const Work renew = [&] { cudaFree(managed), cudaMallocManaged(&managed, size); };
    const auto prefetch = [&](cudaMemLocationType to) { cudaMemPrefetchAsync(managed, size, {to, 0}, 0); };
    measure("first touch by the device", size, 1, on_device, renew);
    measure("first touch by the host", size, 1, on_host, renew);
    measure("first faults to the device", size, 1, on_device, [&] { renew(), on_host(); });
    measure("faults to the device", size, 1, on_device, on_host);
    measure("faults to the host", size, 1, on_host, on_device);
    measure("back and forth", size, 10, [&] { on_device(), cudaDeviceSynchronize(), on_host(); });
    measure(
        "one word back and forth", size, 10, [&] { on_device(), cudaDeviceSynchronize(), managed[0]++; }, on_device);
    measure("prefetch to the device", size, 1, [&] { prefetch(cudaMemLocationTypeDevice); }, on_host);
    measure("prefetch to the host", size, 1, [&] { prefetch(cudaMemLocationTypeHost); }, on_device);
    cudaFree(managed);
  }
}

void probe_bus() {
  int *in = (int*)pinned, *out = (int*)device;
  memset(pinned, 0, kLargest);
  for (const int stride : {1, 8, 32}) {
    const int threads = 1 << 19;
    measure("read 512 Ki words, stride", stride, 3, [&] { read_words<<<threads / 256, 256>>>(in, out, stride, -1); });
    measure("write 512 Ki words, stride", stride, 3, [&] { write_words<<<threads / 256, 256>>>(in, stride); });
  }
  measure("read", kLargest, 3, [&] { read_words<<<kLargest / 1024, 256>>>(in, out, 1, -1); });
  measure("read and write", kLargest, 3, [&] { add_one<<<kLargest / 1024, 256>>>(in); });
  for (const int bytes : {4096, 65536, 1 << 20, 4 << 20}) {
    measure("read 16 MiB from", bytes, 3, [&] { read_words<<<16384, 256>>>(in, out, 1, bytes / 4 - 1); });
  }
  measure("atomics", 65536, 3, [&] { add_atomically<<<256, 256>>>(in); });
  memset(pinned, 0, 64);
  measure("dependent loads", 1000, 1, [&] { chase<<<1, 1>>>(in, out, 1000); });
}

int main() {
  cudaMalloc(&device, kLargest), cudaMalloc(&second, kLargest), cudaMallocHost(&pinned, 2 * kLargest);
  pageable = static_cast<char*>(aligned_alloc(4096, kLargest));
  memset(pageable, 1, kLargest);
  for (cudaStream_t& stream : streams) cudaStreamCreate(&stream);
  for (const auto probe : {probe_launches, probe_graphs, probe_copies, probe_allocation, probe_managed, probe_bus})
    probe();
}
