// Twins for the flags of barriers and the scopes of atomics.

kernel void global_across_local_barrier(global int* in, global int* out, global int* spare) {
  const size_t i = get_global_id(0);
  spare[i] = in[i];
  barrier(FAULTY ? CLK_LOCAL_MEM_FENCE : CLK_GLOBAL_MEM_FENCE);
  out[i] = spare[i ^ 63];  // fault: data-race
}

kernel void local_across_global_barrier(global int* in, global int* out, global int* spare) {
  local int tile[64];
  tile[get_local_id(0)] = in[get_global_id(0)];
  barrier(FAULTY ? CLK_GLOBAL_MEM_FENCE : CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE);
  out[get_global_id(0)] = tile[63 - get_local_id(0)];  // fault: data-race
}

// A load is over by the time of any barrier.
kernel void reversed_in_place(global int* in, global int* out, global int* spare) {
  const int value = in[get_global_id(0) ^ 63];  // fault: data-race
  if (!FAULTY) barrier(CLK_LOCAL_MEM_FENCE);
  in[get_global_id(0)] = value;
}

kernel void scope_too_narrow(global int* in, global atomic_int* out, global int* spare) {
  global atomic_int* count = out + (FAULTY ? 0 : get_group_id(0));
  atomic_fetch_add_explicit(count, 1, memory_order_relaxed, memory_scope_work_group);  // fault: data-race
}

kernel void atomic_load_and_store(global int* in, global atomic_int* out, global int* spare) {
  const memory_scope scope = FAULTY ? memory_scope_work_group : memory_scope_device;
  if (get_global_id(0) == 0) atomic_store_explicit(out, 7, memory_order_relaxed, scope);
  spare[get_global_id(0)] = atomic_load_explicit(out, memory_order_relaxed, scope);  // fault: data-race
}

kernel void sum_without_a_start(global int* in, global int* out, global int* spare) {
  int sum;
  if (!FAULTY) sum = 0;
  for (int i = 0; i < in[9]; ++i) sum += in[i];  // fault: uninitialized-read
  out[get_global_id(0)] = sum;
}
