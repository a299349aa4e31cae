// What the lanes of a block do together. Every sum that they share is of integers, so no answer
// depends on their number or their order.

// All lanes call a helper that has a barrier. A loop by EACH has none.
#define EACH(index, first, stop) \
  for (int index = (first) + lane(); index < (stop); index += n_lanes())
#define EACH_IN_GRID(index, stop) \
  for (int index = block() * n_lanes() + lane(); index < (stop); index += n_blocks() * n_lanes())

// It opens every block's shared memory.
struct Header {
  long long reserved, by_warp[MOST_WARPS];
  int row, n_listed, n_links, cursor;
};
static_assert(sizeof(Header) == HEADER_BYTES, "source.py has this size");

HELPER Header& header() { return *(Header*)shared_memory(); }
HELPER int* shared_ints() { return (int*)(&header() + 1); }

// A block's tables by topic: in its part of `spilled`, or if that is null at `shared`.
HELPER void* topic_tables(const Spill& spilled, void* shared) {
  return spilled.memory ? spilled.memory + block() * spilled.bytes_a_block : shared;
}

// Within each warp first. A 64-bit atomic on shared memory would be a loop of compare-and-swap.
template <class Join>
HELPER long long over_lanes(long long own, Join join) {
  for (int offset = WARP / 2; offset; offset /= 2) {
    long long other = from_later_lane(own, offset);
    if (lane() % WARP < offset && lane() + offset < n_lanes()) own = join(own, other);
  }
  barrier();
  if (lane() % WARP == 0) header().by_warp[lane() / WARP] = own;
  barrier();
  long long all = header().by_warp[0];
  for (int warp = 1; warp * WARP < n_lanes(); warp++) all = join(all, header().by_warp[warp]);
  return all;
}

HELPER long long sum_over_lanes(long long own) {
  return over_lanes(own, [](long long a, long long b) { return a + b; });
}

HELPER long long max_over_lanes(long long own) {
  return over_lanes(own, [](long long a, long long b) { return a > b ? a : b; });
}

// Blocks draw rows from one counter, so long and short ones balance.
HELPER int draw_row(int* next_row) {
  barrier();
  if (lane() == 0) header().row = add(next_row, 1), header().n_listed = 0;
  barrier();
  return header().row;
}

// Where the row's `count` items go, or -1 if there is no room for them.
HELPER long long reserve(const Listing& listing, int row, int count) {
  barrier();
  if (lane() == 0) {
    header().reserved = listing.firsts[row] = add(listing.used, (long long)count);
    header().cursor = 0, listing.counts[row] = count;
  }
  barrier();
  return header().reserved + count <= listing.room ? header().reserved : -1;
}

struct Row {
  int index, n_words, n_gaps;
  const int *words, *gaps;
  float exposure, edge_scale;  // What multiplies its words' leaks, and the edges into them.
};

HELPER Row row_at(const Rows& rows, int index) {
  long long first = rows.starts[index], first_gap = rows.gap_starts[index];
  int n_words = rows.starts[index + 1] - first, n_gaps = rows.gap_starts[index + 1] - first_gap;
  float exposure = rows.exposures[index];
  return Row{index, n_words, n_gaps, rows.words + first, rows.gaps + first_gap,
             exposure, rows.power == 1 ? exposure : powf(exposure, rows.power)};
}
