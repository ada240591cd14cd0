// Adds up each row of a matrix, with a work-group for each row. GROUP and UNROLL come as macros.
__kernel void row_sums(__global float* sums, __global const float* rows, int length, __local float* parts) {
  const int item = get_local_id(0);
  __global const float* row = rows + get_group_id(0) * length;
  float sum = 0;
  for (int first = item * UNROLL; first < length; first += GROUP * UNROLL) {
    for (int i = 0; i < UNROLL; ++i) sum += row[first + i];
  }
  parts[item] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (item != 0) return;
  for (int other = 1; other < GROUP; ++other) sum += parts[other];
  sums[get_group_id(0)] = sum;
}
