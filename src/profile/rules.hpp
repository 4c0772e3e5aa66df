// The causes that a finding can name. Findings of equal cost keep this order, in which causes precede their effects.
#pragma once

#include "profile/schema.hpp"

namespace stridescope::profile {

STRIDESCOPE_ENUM(Rule,
                 // Faults.
                 bool_complement, out_of_bounds, misaligned_access, use_after_free, barrier_divergence, deadlock,
                 refused_launch, invalid_operand, missing_synchronization, data_race, uninitialized_read, failed_kernel,
                 failed_call, memory_leak,
                 // Costs in a kernel.
                 redundant_store, needless_fence, uncoalesced_access, constant_serialization, bank_conflict,
                 local_memory, atomic_contention, divergence, low_occupancy, small_grid, repeated_loads,
                 repeated_stores, narrow_access, double_precision, slow_arithmetic, uneven_work, unfused_kernels,
                 host_memory_access, shallow_pipeline, missing_swizzle,
                 // Costs of a whole GPU program.
                 small_launches, small_copies, pageable_copy, needless_copy, repeated_allocation, managed_migration,
                 // Costs on the CPU.
                 false_sharing, true_sharing, conflict_misses, strided_access, capacity_misses, tlb_misses, unseen_code,
                 page_faults, branch_misses, not_vectorized)

}  // namespace stridescope::profile
