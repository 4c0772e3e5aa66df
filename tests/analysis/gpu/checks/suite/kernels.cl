// Built with -DFAULTY=1 each kernel has the fault that a "fault:" comment names on its line; with 0 it is correct.
// `in` counts up from 0, `out` starts as zeros, and `fresh` was never written. Each holds 256 ints, and the launch is
// 4 work-groups of 64.
#define ARRAYS global int *in, global int *out, global int *fresh

kernel void reverse_in_local(ARRAYS) {
  local int tile[64];
  tile[get_local_id(0)] = in[get_global_id(0)];
  if (!FAULTY) barrier(CLK_LOCAL_MEM_FENCE);
  out[get_global_id(0)] = tile[63 - get_local_id(0)];  // fault: data-race
}

kernel void tree_sum(ARRAYS) {
  local int partial[64];
  const int i = get_local_id(0);
  partial[i] = in[get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int gap = get_local_size(0) / 2; gap > 0; gap /= 2) {
    if (i < gap) partial[i] += partial[i + gap];  // fault: data-race
    if (!FAULTY) barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (i == 0) out[get_group_id(0)] = partial[0];
}

kernel void lost_update(ARRAYS) {
  if (FAULTY) out[get_local_id(0)] += 1;  // fault: data-race
  if (!FAULTY) atomic_inc(&out[get_local_id(0)]);
}

kernel void barrier_across_groups(ARRAYS) {
  out[get_global_id(0)] = in[get_global_id(0)] + 1;
  barrier(CLK_GLOBAL_MEM_FENCE);
  in[get_global_id(0)] = out[get_global_id(0) ^ (FAULTY ? 64 : 32)];  // fault: data-race
}

kernel void last_writer_wins(ARRAYS) {
  if (in[get_global_id(0)] % 100 == 7) out[0] = FAULTY ? get_global_id(0) : 1;  // fault: data-race
}

kernel void barrier_in_branch(ARRAYS) {
  if ((FAULTY ? get_local_id(0) : get_group_id(0)) % 2 == 0) {
    out[get_global_id(0)] = in[get_global_id(0)];
    barrier(CLK_GLOBAL_MEM_FENCE);  // fault: barrier-divergence
  }
  in[get_global_id(0)] += 1;
}

kernel void one_past_the_end(ARRAYS) {
  out[get_global_id(0)] = in[get_global_id(0) + FAULTY];  // fault: out-of-bounds
}

kernel void local_neighbour(ARRAYS) {
  local int first[64], second[64];
  const int i = get_local_id(0);
  first[i] = second[i] = in[i];
  barrier(CLK_LOCAL_MEM_FENCE);
  out[get_global_id(0)] = first[FAULTY ? i + 1 : (i + 1) % 64] + second[63 - i];  // fault: out-of-bounds
}

kernel void misaligned_vector(ARRAYS) {
  const global int4* fours = (global int4*)(in + in[FAULTY ? 1 : 4]);
  if (get_global_id(0) < 32)
    ((global int4*)out)[get_global_id(0)] = fours[get_global_id(0)];  // fault: misaligned-access
}

kernel void sum_into_fresh_memory(ARRAYS) {
  const int i = get_global_id(0);
  out[i] = in[i] + (FAULTY ? fresh : out)[i];  // fault: uninitialized-read
}

kernel void local_half_written(ARRAYS) {
  local int partial[64];
  const int i = get_local_id(0);
  if (!FAULTY || i < 48) partial[i] = in[i];
  barrier(CLK_LOCAL_MEM_FENCE);
  out[get_global_id(0)] = 2 * partial[63 - i];  // fault: uninitialized-read
}
