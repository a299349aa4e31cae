// gpu.cuh's words on CPU threads, one for each lane of each block.

#include <math.h>
#include <pthread.h>

#include <cstring>
#include <deque>
#include <thread>
#include <vector>

#define HELPER inline
#define KERNEL(name, Job)                                                             \
  static void run_##name(const Job job);                                              \
  extern "C" void name(const Job* job, int blocks, int lanes, int shared_bytes) {     \
    run_grid([job] { run_##name(*job); }, blocks, lanes, shared_bytes);               \
  }                                                                                   \
  static void run_##name(const Job job)

constexpr int WARP = 4;  // So that a few threads make several warps.

struct HostBlock {
  std::vector<char> memory;
  long long offered[MOST_WARPS * WARP];
  pthread_barrier_t gate;
  int votes = 0;

  // Shared memory starts as rubbish on a card, so here it does too.
  HostBlock(int lanes, int bytes) : memory(bytes, 0x5a) {
    pthread_barrier_init(&gate, nullptr, lanes);
  }
  ~HostBlock() { pthread_barrier_destroy(&gate); }
};

struct Place {
  int lane, n_lanes, block, n_blocks;
  HostBlock* shared;
};
static thread_local Place place;

template <class Work>
static void run_grid(Work work, int blocks, int lanes, int shared_bytes) {
  std::deque<HostBlock> grid;
  std::vector<std::thread> threads;
  for (int block = 0; block < blocks; block++) {
    HostBlock* shared = &grid.emplace_back(lanes, shared_bytes);
    for (int lane = 0; lane < lanes; lane++)
      threads.emplace_back([=] {
        place = Place{lane, lanes, block, blocks, shared};
        work();
      });
  }
  for (std::thread& thread : threads) thread.join();
}

HELPER int lane() { return place.lane; }
HELPER int n_lanes() { return place.n_lanes; }
HELPER int block() { return place.block; }
HELPER int n_blocks() { return place.n_blocks; }
HELPER void* shared_memory() { return place.shared->memory.data(); }

HELPER void barrier() {
  if (place.n_lanes > 1) pthread_barrier_wait(&place.shared->gate);
}

// As on a card, a lane that asks beyond its warp gets its own value back.
HELPER long long from_later_lane(long long own, int offset) {
  place.shared->offered[lane()] = own;
  barrier();
  if (lane() % WARP + offset < WARP && lane() + offset < n_lanes())
    own = place.shared->offered[lane() + offset];
  barrier();
  return own;
}

// Relaxed like CUDA's, so that ThreadSanitizer does not take them for barriers.
HELPER int add(int* sum, int value) { return __atomic_fetch_add(sum, value, __ATOMIC_RELAXED); }
HELPER long long add(long long* sum, long long value) {
  return __atomic_fetch_add(sum, value, __ATOMIC_RELAXED);
}
HELPER int take(int* sum) { return __atomic_exchange_n(sum, 0, __ATOMIC_RELAXED); }
HELPER long long claim(long long* slot, long long value) {
  long long seen = 0;
  __atomic_compare_exchange_n(slot, &seen, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return seen;
}
HELPER void clear(long long* sum) { __atomic_store_n(sum, 0, __ATOMIC_RELAXED); }
HELPER void raise_to(long long* most, long long value) {
  long long seen = __atomic_load_n(most, __ATOMIC_RELAXED);
  while (seen < value && !__atomic_compare_exchange_n(most, &seen, value, true, __ATOMIC_RELAXED,
                                                      __ATOMIC_RELAXED)) {
  }
}

HELPER bool any_lane(bool vote) {
  int* votes = &place.shared->votes;
  if (vote) add(votes, 1);
  barrier();
  bool found = *votes;
  barrier();
  if (lane() == 0) *votes = 0;
  barrier();
  return found;
}
