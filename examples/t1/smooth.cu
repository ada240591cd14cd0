// A weighted sum of each element's neighbours. block_size_x and tile come as macros.
#define RADIUS 2

__constant__ float weights[2 * RADIUS + 1];

__global__ void smooth(float* out, const float* in, int n) {
  constexpr int width = block_size_x * tile;
  __shared__ float near[width + 2 * RADIUS];
  const int first = blockIdx.x * width;
  for (int i = threadIdx.x; i < width + 2 * RADIUS; i += block_size_x)
    near[i] = in[min(max(first + i - RADIUS, 0), n - 1)];
  __syncthreads();
  for (int i = threadIdx.x; i < width && first + i < n; i += block_size_x) {
    float sum = 0;
    for (int k = 0; k <= 2 * RADIUS; ++k) sum += weights[k] * near[i + k];
    out[first + i] = sum;
  }
}
