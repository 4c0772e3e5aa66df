#include "device/host.hpp"

#include <hwloc.h>
#include <unistd.h>

#include <algorithm>
#include <memory>

#include "support/error.hpp"
#include "support/files.hpp"

namespace stridescope::device {
namespace {

using Topology = std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)>;

Topology load_topology() {
  hwloc_topology_t handle = nullptr;
  if (hwloc_topology_init(&handle) != 0) throw Error("hwloc cannot start; name a CPU with --device");
  Topology topology(handle, hwloc_topology_destroy);
  // The x86 back end moves the process from core to core, which is slow, and adds little to what Linux says.
  hwloc_topology_set_flags(handle, HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING);
  if (hwloc_topology_load(handle) != 0) throw Error("hwloc cannot describe this machine; name a CPU with --device");
  return topology;
}

std::int64_t cores_in(hwloc_topology_t topology, hwloc_const_cpuset_t cpus) {
  return std::max(1, hwloc_get_nbobjs_inside_cpuset_by_type(topology, cpus, HWLOC_OBJ_CORE));
}

bool describe_cache(hwloc_topology_t topology, hwloc_obj_type_t type, const std::string& table, Description& into) {
  const hwloc_obj_t cache = hwloc_get_obj_by_type(topology, type, 0);
  if (!cache || cache->attr->cache.size == 0) return false;
  const auto& found = cache->attr->cache;
  auto& ways = std::get<std::int64_t>(into.values.at(table + ".ways"));
  auto& line = std::get<std::int64_t>(into.values.at(table + ".line"));
  if (found.associativity > 0) ways = found.associativity;
  if (found.linesize > 0) line = found.linesize;
  into.values[table + ".size"] = static_cast<std::int64_t>(found.size) / (ways * line) * (ways * line);
  if (type != HWLOC_OBJ_L1CACHE) into.values[table + ".shared_by"] = cores_in(topology, cache->cpuset);
  return true;
}

}  // namespace

void describe_host(Description& description) {
  const Topology owner = load_topology();
  hwloc_topology_t topology = owner.get();
  description.values["cores"] = cores_in(topology, hwloc_topology_get_topology_cpuset(topology));
  description.values["pages.size"] = std::int64_t{sysconf(_SC_PAGESIZE)};
  const std::string huge_pages = try_read_file("/sys/kernel/mm/transparent_hugepage/enabled").value_or("");
  description.values["pages.always_huge"] = huge_pages.find("[always]") != std::string::npos;
  const hwloc_obj_t package = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PACKAGE, 0);
  const char* model = package ? hwloc_obj_get_info_by_name(package, "CPUModel") : nullptr;
  std::string product = model ? model : "This machine";
  if (describe_cache(topology, HWLOC_OBJ_L1CACHE, "l1d", description)) {
    for (const auto& [type, table] : {std::pair{HWLOC_OBJ_L2CACHE, "l2"}, {HWLOC_OBJ_L3CACHE, "l3"}}) {
      if (!describe_cache(topology, type, table, description)) {
        description.values[std::string(table) + ".size"] = std::int64_t{0};
      }
    }
  } else {
    product += " (reports no caches, so typical ones are assumed)";
  }
  description.values["product"] = product;
}

}  // namespace stridescope::device
