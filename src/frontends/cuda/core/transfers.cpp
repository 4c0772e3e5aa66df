#include "frontends/cuda/core/transfers.hpp"

#include <fmt/core.h>

#include <limits>
#include <span>

#include "frontends/cuda/core/arrays.hpp"
#include "frontends/cuda/core/libraries.hpp"
#include "frontends/cuda/core/memory.hpp"

namespace stridescope::cuda {
namespace {

using engine::Allocation;

// One end of a copy.
struct Side {
  std::uint64_t address = 0, pitch = 0, slice_pitch = 0;
  Allocation* allocation = nullptr;  // Null for ordinary host memory.

  std::uint64_t row(std::uint64_t y, std::uint64_t z) const { return address + y * pitch + z * slice_pitch; }
  runtime::Region region() const { return {address, pitch, slice_pitch, allocation != nullptr}; }
};

struct Plan {
  Side to, from;
  cudaExtent extent{};  // Its width counts bytes.
};

// From the first byte to the last; the largest number if that overflows.
std::uint64_t span_of(cudaExtent extent, std::uint64_t pitch, std::uint64_t slice_pitch) {
  std::uint64_t rows = 0, slices = 0, total = 0;
  const bool overflows = __builtin_mul_overflow(extent.height - 1, pitch, &rows) ||
                         __builtin_mul_overflow(extent.depth - 1, slice_pitch, &slices) ||
                         __builtin_add_overflow(rows, slices, &total) ||
                         __builtin_add_overflow(total, extent.width, &total);
  return overflows ? std::numeric_limits<std::uint64_t>::max() : total;
}

std::uint32_t element_bytes(cudaArray_const_t array) {
  return array == nullptr ? 1 : lookup<Array>(array).format.bytes();
}
std::uint32_t element_bytes(const Copy& copy) {
  return element_bytes(copy.srcArray != nullptr ? copy.srcArray : copy.dstArray);
}

Side side_of(cudaArray_const_t array, const cudaPitchedPtr& memory, cudaPos start, cudaExtent extent) {
  Side side;
  if (array != nullptr) {
    const Image& image = lookup<Array>(array).image;
    const auto inside = [](std::uint64_t first, std::uint64_t count, std::uint64_t size) {
      return first <= size && count <= size - first;
    };
    start.x *= element_bytes(array);
    if (!inside(start.x, extent.width, image.pitch) || !inside(start.y, extent.height, image.height) ||
        !inside(start.z, extent.depth, image.depth)) {
      refuse(cudaErrorInvalidValue, "the region does not fit in the array");
    }
    side = {image.address, image.pitch, image.pitch * image.height};
  } else {
    require(extent.width <= memory.pitch || (extent.height == 1 && extent.depth == 1), cudaErrorInvalidPitchValue);
    require(extent.depth == 1 || extent.height <= memory.ysize);
    const bool passes_a_row = (extent.height > 1 || extent.depth > 1) && start.x > memory.pitch - extent.width;
    if (passes_a_row || (extent.depth > 1 && start.y > memory.ysize - extent.height)) {
      refuse(cudaErrorInvalidValue, "the region does not fit in the pitched memory's rows");
    }
    side = {address_of(memory.ptr), memory.pitch, memory.pitch * memory.ysize};
  }
  side.address = side.row(start.y, start.z) + start.x;
  side.allocation = locate(side.address, span_of(extent, side.pitch, side.slice_pitch));
  if (side.allocation != nullptr && side.allocation->kind == engine::MemoryKind::heap) {
    refuse(cudaErrorInvalidValue, "memory from a kernel's malloc cannot be copied");
  }
  return side;
}

// The driver goes by the addresses, and only checks that an end which is said to be on the device is known to it.
void check_direction(const Plan& plan, cudaMemcpyKind kind) {
  const bool to_device = kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice;
  const bool from_device = kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice;
  if (to_device && plan.to.allocation == nullptr) {
    refuse(cudaErrorInvalidValue, "the direction says that the destination is on the device, and it is not");
  }
  if (from_device && plan.from.allocation == nullptr) {
    refuse(cudaErrorInvalidValue, "the direction says that the source is on the device, and it is not");
  }
}

// An empty copy has an empty plan.
Plan plan_of(const Copy& copy) {
  require(static_cast<unsigned>(copy.kind) <= cudaMemcpyDefault, cudaErrorInvalidMemcpyDirection);
  const cudaExtent extent{copy.extent.width * element_bytes(copy), copy.extent.height, copy.extent.depth};
  if (extent.width == 0 || extent.height == 0 || extent.depth == 0) return {};
  const Plan plan{side_of(copy.dstArray, copy.dstPtr, copy.dstPos, extent),
                  side_of(copy.srcArray, copy.srcPtr, copy.srcPos, extent), extent};
  check_direction(plan, copy.kind);
  return plan;
}

void* symbol_address(const void* symbol, std::size_t offset, std::size_t bytes) {
  const Allocation& variable = find_variable(symbol);
  if (!variable.holds(variable.address + offset, bytes)) {
    refuse(cudaErrorInvalidValue, fmt::format("{} bytes at offset {} do not fit in {}, which has {} bytes", bytes,
                                              offset, variable.name, variable.size));
  }
  return pointer_to(variable.address + offset);
}

// Null for an empty fill.
Allocation* target_of(const Fill& fill) {
  if (fill.width == 0 || fill.height == 0) return nullptr;
  require(fill.elementSize == 1 || fill.elementSize == 2 || fill.elementSize == 4);
  require(address_of(fill.dst) % fill.elementSize == 0 && fill.width <= SIZE_MAX / fill.elementSize);
  const cudaExtent extent{fill.width * fill.elementSize, fill.height, 1};
  require(fill.height == 1 || extent.width <= fill.pitch);
  Allocation* target = locate(address_of(fill.dst), span_of(extent, fill.pitch, 0));
  if (target == nullptr) refuse(cudaErrorInvalidValue, "the pointer is not to device memory");
  return target;
}

}  // namespace

Copy pitched_copy(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch, std::size_t width,
                  std::size_t height, cudaMemcpyKind kind) {
  return {.srcPtr = {const_cast<void*>(from), from_pitch, width, height},
          .dstPtr = {to, to_pitch, width, height},
          .extent = {width, height, 1},
          .kind = kind};
}

Copy flat_copy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind) {
  return pitched_copy(to, bytes, from, bytes, bytes, 1, kind);
}

Copy copy_to_symbol(const void* symbol, const void* from, std::size_t bytes, std::size_t offset, cudaMemcpyKind kind) {
  void* to = symbol_address(symbol, offset, bytes);
  require(kind != cudaMemcpyDeviceToHost && kind != cudaMemcpyHostToHost, cudaErrorInvalidMemcpyDirection);
  return flat_copy(to, from, bytes, kind);
}

Copy copy_from_symbol(void* to, const void* symbol, std::size_t bytes, std::size_t offset, cudaMemcpyKind kind) {
  const void* from = symbol_address(symbol, offset, bytes);
  require(kind != cudaMemcpyHostToDevice && kind != cudaMemcpyHostToHost, cudaErrorInvalidMemcpyDirection);
  return flat_copy(to, from, bytes, kind);
}

Copy counting_elements(Copy copy) {
  const auto convert = [](std::size_t& bytes, std::uint32_t element) {
    require(bytes % element == 0);
    bytes /= element;
  };
  convert(copy.srcPos.x, element_bytes(copy.srcArray));
  convert(copy.dstPos.x, element_bytes(copy.dstArray));
  convert(copy.extent.width, element_bytes(copy));
  return copy;
}

runtime::Copy lower(const Copy& copy) {
  const Plan plan = plan_of(copy);
  return {plan.to.region(), plan.from.region(), {plan.extent.width, plan.extent.height, plan.extent.depth}};
}

runtime::Fill lower(const Fill& fill) {
  if (target_of(fill) == nullptr) return {};
  const auto pattern = std::as_bytes(std::span(&fill.value, 1)).first(fill.elementSize);
  return {{address_of(fill.dst), fill.pitch},
          {fill.width * fill.elementSize, fill.height},
          {pattern.begin(), pattern.end()}};
}

}  // namespace stridescope::cuda
