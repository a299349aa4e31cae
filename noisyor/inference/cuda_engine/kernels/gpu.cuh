// The few words in which the kernels speak of a grid. host.cuh has the same, on CPU threads.

#define HELPER __device__ __forceinline__
#define KERNEL(name, Job) \
  extern "C" __global__ void __launch_bounds__(MOST_LANES) name(const Job job)

constexpr int WARP = 32;
static_assert(MOST_WARPS * WARP == MOST_LANES, "source.py has both");

HELPER int lane() { return threadIdx.x; }
HELPER int n_lanes() { return blockDim.x; }
HELPER int block() { return blockIdx.x; }
HELPER int n_blocks() { return gridDim.x; }
HELPER void barrier() { __syncthreads(); }
HELPER bool any_lane(bool vote) { return __syncthreads_or(vote); }
HELPER long long from_later_lane(long long own, int offset) {
  return __shfl_down_sync(0xFFFFFFFFu, own, offset);
}

HELPER void* shared_memory() {
  extern __shared__ long long memory[];
  return memory;
}

HELPER int add(int* sum, int value) { return atomicAdd(sum, value); }
HELPER long long add(long long* sum, long long value) {
  return atomicAdd((unsigned long long*)sum, (unsigned long long)value);
}
HELPER int take(int* sum) { return atomicExch(sum, 0); }
// Sets the slot if it is 0, and returns what it held.
HELPER long long claim(long long* slot, long long value) {
  return atomicCAS((unsigned long long*)slot, 0ull, (unsigned long long)value);
}
HELPER void clear(long long* sum) { atomicExch((unsigned long long*)sum, 0ull); }
HELPER void raise_to(long long* most, long long value) { atomicMax(most, value); }
