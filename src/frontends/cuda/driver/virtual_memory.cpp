// Reserving addresses and mapping memory to them. The addresses are the host's own, and the memory is a file in memory.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <map>
#include <span>

#include "frontends/cuda/core/memory.hpp"
#include "frontends/cuda/core/streams.hpp"
#include "support/bits.hpp"

namespace stridescope::cuda {
namespace {

using std::size_t;

constexpr size_t kGranularity = 2 << 20;

struct Physical {
  static constexpr cudaError_t kBadHandle = cudaErrorInvalidValue;

  FileDescriptor copy_of_file() const { return FileDescriptor(fcntl(file.get(), F_DUPFD_CLOEXEC, 0)); }
  size_t size() const { return static_cast<size_t>(lseek(file.get(), 0, SEEK_END)); }

  FileDescriptor file;
};

struct Reservation {
  size_t size = 0;
  std::map<CUdeviceptr, SharedPages> mappings;
  std::map<CUdeviceptr, CUmemAccess_flags> access;  // Of each mapping.
  std::vector<const void*> blocks;
};

struct Reservations : std::map<CUdeviceptr, Reservation> {};

Reservation& reservation_holding(CUdeviceptr address, size_t size) {
  auto& all = singleton<Reservations>();
  const auto after = all.upper_bound(address);
  require(after != all.begin() && size != 0 && (address | size) % kGranularity == 0);
  auto& [start, reservation] = *std::prev(after);
  require(size <= reservation.size && address - start <= reservation.size - size);
  return reservation;
}

// Mappings that touch and allow the same make one array.
void renew_blocks(Reservation& reservation) {
  if (!runtime::is_idle()) finish_work();
  for (const void* pointer : std::exchange(reservation.blocks, {})) {
    if (MemoryObject* block = block_holding(pointer)) release(*block);
  }
  for (auto mapping = reservation.mappings.begin(); mapping != reservation.mappings.end();) {
    const CUdeviceptr start = mapping->first;
    CUdeviceptr end = start;
    const CUmemAccess_flags access = reservation.access[start];
    for (; mapping != reservation.mappings.end() && mapping->first == end && reservation.access[end] == access;
         ++mapping) {
      end += mapping->second.size();
    }
    adopt(pointer_to(start), end - start, MemoryObject::Source::mapped).access = access;
    reservation.blocks.push_back(pointer_to(start));
  }
}

CUmemGenericAllocationHandle new_physical(FileDescriptor file) {
  require(static_cast<bool>(file));
  auto& physical = create<Physical>();
  physical.file = std::move(file);
  return address_of(&physical);
}

}  // namespace

DRIVER(cuMemGetAllocationGranularity)(size_t* granularity, const CUmemAllocationProp* /*properties*/,
                                      CUmemAllocationGranularity_flags /*which*/) {
  return api([&] { at(granularity) = kGranularity; });
}

DRIVER(cuMemAddressReserve)(CUdeviceptr* address, size_t size, size_t alignment, CUdeviceptr /*hint*/,
                            unsigned long long /*flags*/) {
  return api([&] {
    alignment = std::max(alignment, kGranularity);
    require(address != nullptr && size != 0 && size % kGranularity == 0 && size + alignment > size);
    void* const area = mmap(nullptr, size + alignment, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    require(area != MAP_FAILED, cudaErrorMemoryAllocation);
    *address = round_up(address_of(area), alignment);
    const size_t before = *address - address_of(area);
    munmap(area, before);
    munmap(pointer_to(*address + size), alignment - before);
    singleton<Reservations>()[*address].size = size;
  });
}

DRIVER(cuMemAddressFree)(CUdeviceptr address, size_t size) {
  return api([&] {
    const Reservation& reservation = reservation_holding(address, size);
    require(reservation.size == size && reservation.mappings.empty());
    munmap(pointer_to(address), size);
    singleton<Reservations>().erase(address);
  });
}

DRIVER(cuMemCreate)(CUmemGenericAllocationHandle* handle, size_t size, const CUmemAllocationProp* /*properties*/,
                    unsigned long long /*flags*/) {
  return api([&] {
    require(size != 0 && size % kGranularity == 0);
    require(size <= Context::get().memory().capacity() - Context::get().memory().used(), cudaErrorMemoryAllocation);
    at(handle) = new_physical(SharedPages::new_file(size));
  });
}

DRIVER(cuMemRelease)(CUmemGenericAllocationHandle handle) {
  return api([&] { destroy<Physical>(pointer_to(handle)); });
}

DRIVER(cuMemMap)(CUdeviceptr address, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                 unsigned long long /*flags*/) {
  return api([&] {
    const auto& physical = lookup<Physical>(pointer_to(handle));
    require(size <= physical.size() && offset <= physical.size() - size);
    Reservation& reservation = reservation_holding(address, size);
    const auto after = reservation.mappings.lower_bound(address + size);
    require(after == reservation.mappings.begin() ||
            std::prev(after)->first + std::prev(after)->second.size() <= address);
    reservation.mappings.try_emplace(address, physical.copy_of_file(), size, offset, pointer_to(address));
    reservation.access[address] = CU_MEM_ACCESS_FLAGS_PROT_NONE;
    renew_blocks(reservation);
  });
}

DRIVER(cuMemUnmap)(CUdeviceptr address, size_t size) {
  return api([&] {
    Reservation& reservation = reservation_holding(address, size);
    finish_work();
    reservation.mappings.erase(reservation.mappings.lower_bound(address),
                               reservation.mappings.lower_bound(address + size));
    renew_blocks(reservation);
  });
}

DRIVER(cuMemSetAccess)(CUdeviceptr address, size_t size, const CUmemAccessDesc* descriptions, size_t count) {
  return api([&] {
    Reservation& reservation = reservation_holding(address, size);
    require(reservation.mappings.contains(address) && descriptions != nullptr);
    for (const CUmemAccessDesc& description : std::span(descriptions, count)) {
      if (description.location.type != CU_MEM_LOCATION_TYPE_DEVICE) continue;
      for (auto mapping = reservation.access.find(address); mapping != reservation.access.lower_bound(address + size);
           ++mapping) {
        mapping->second = description.flags;
      }
    }
    renew_blocks(reservation);
  });
}

DRIVER(cuMemExportToShareableHandle)(void* file, CUmemGenericAllocationHandle handle, CUmemAllocationHandleType type,
                                     unsigned long long /*flags*/) {
  return api([&] {
    require(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, cudaErrorNotSupported);
    at(static_cast<int*>(file)) = dup(lookup<Physical>(pointer_to(handle)).file.get());
  });
}

DRIVER(cuMemImportFromShareableHandle)(CUmemGenericAllocationHandle* handle, void* file,
                                       CUmemAllocationHandleType type) {
  return api([&] {
    require(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, cudaErrorNotSupported);
    at(handle) = new_physical(FileDescriptor(fcntl(static_cast<int>(address_of(file)), F_DUPFD_CLOEXEC, 0)));
  });
}

}  // namespace stridescope::cuda
