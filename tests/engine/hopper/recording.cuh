// For programs that run both on a card and under stridescope, and print a hash of each result.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

using Bytes = std::vector<std::uint8_t>;

struct Random {
  std::uint64_t state = 1;

  std::uint32_t operator()() { return (state = state * 6364136223846793005ULL + 1442695040888963407ULL) >> 32; }
};

template <class T = void>
T* on_device(const Bytes& bytes) {
  void* memory = nullptr;
  cudaMalloc(&memory, bytes.size());
  cudaMemcpy(memory, bytes.data(), bytes.size(), cudaMemcpyHostToDevice);
  return static_cast<T*>(memory);
}

inline Bytes on_host(const void* memory, std::size_t size) {
  Bytes bytes(size);
  if (const cudaError_t error = cudaMemcpy(bytes.data(), memory, size, cudaMemcpyDeviceToHost))
    std::printf("%s\n", cudaGetErrorName(error));
  return bytes;
}

// With DUMP set to a folder, the bytes themselves are kept there, to see how two results differ.
inline void keep(const std::string& name, const Bytes& bytes) {
  const char* folder = std::getenv("DUMP");
  if (std::FILE* file = folder ? std::fopen((folder + ("/" + name)).c_str(), "wb") : nullptr) {
    std::fwrite(bytes.data(), 1, bytes.size(), file);
    std::fclose(file);
  }
}

inline void record(const std::string& name, const Bytes& bytes) {
  std::uint64_t hash = 14695981039346656037ULL;
  for (const std::uint8_t byte : bytes) hash = (hash ^ byte) * 1099511628211ULL;
  std::printf("%s %016llx\n", name.c_str(), static_cast<unsigned long long>(hash));
  keep(name, bytes);
}

__device__ inline unsigned shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }
