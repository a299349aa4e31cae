// A row's local network: a factor for each of its words and each member topic, with the links from
// the members. Each topic has nine bytes in tables that are clear between rows. A row lists the
// topics that it reaches, and visits and clears only those.

enum Standing : unsigned char { ABSENT, OFF, ON, REACHED };

struct Factor {
  int node, first, stop;  // Of its links.
  float leak, leak_odds, cost, noise;
  union {  // One for each phase.
    float top_odds, from_above, drive, from_parents;
  };
  union {
    int would_gain;
    float entropy;
  };
};

struct Link {
  int parent, edge;
  float weight;
  union {
    float firing_odds, share;
  };
  union {
    float upward, coupling;
  };
  float share_slope;
};
static_assert(sizeof(Factor) == FACTOR_BYTES && sizeof(Link) == LINK_BYTES, "see source.py");

union Cell {
  int belief;   // In the row's fixed point. The flip bound keeps the topics' support here.
  float value;  // The state, or the probability.
};

struct Local {
  Row row;
  unsigned salted_hash;
  float steps, step;  // Of the row's fixed point: in one nat, and the size of one.
  int* level_starts;  // Into the factors. The words come first.
  int* n_reached;     // By level.
  int* reached;
  int* sums;          // By topic, like the next three.
  Cell* cells;
  Standing* standings;
  long long* spared;
  Factor* factors;
  Link* links;

  HELPER int fixed(float value) const { return (int)rintf(value * steps); }
  HELPER int ceiling(float value) const { return (int)ceilf(value * steps); }
  HELPER float real(int value) const { return value * step; }
  HELPER float value_of(int topic) const { return standings[topic] ? cells[topic].value : 0; }
};

#define EACH_EDGE(edge, net, node) \
  for (int edge = (net).edge_starts[node], stop_ = (net).edge_starts[(node) + 1]; edge < stop_; edge++)
#define EACH_LINK(link, local, factor) \
  for (Link *link = (local).links + (factor).first, *stop_ = (local).links + (factor).stop; \
       link < stop_; link++)

HELPER int n_factors(const Wiring& net, const Local& local) {
  return local.level_starts[net.n_levels];
}

HELPER Local open_local(const InferenceJob& job) {
  const long long own = block(), n_topics = job.net.n_topics;
  Local local;
  local.level_starts = shared_ints();
  local.n_reached = local.level_starts + job.net.n_levels + 1;
  local.reached = job.scratch.reached + own * n_topics;
  local.sums = (int*)topic_tables(job.spill, local.n_reached + job.net.n_levels);
  local.cells = (Cell*)(local.sums + n_topics);
  local.standings = (Standing*)(local.cells + n_topics);
  local.spared = job.scratch.spared + own * n_topics;
  local.factors = (Factor*)job.scratch.factors + own * (job.scratch.longest + n_topics);
  local.links = (Link*)job.scratch.links + own * job.scratch.link_room;
  const bool has_gaps = job.rows.gap_starts[job.rows.count] > job.rows.gap_starts[0];
  EACH(level, 0, job.net.n_levels) local.n_reached[level] = 0;
  EACH(topic, 0, n_topics) {
    local.sums[topic] = local.cells[topic].belief = 0, local.standings[topic] = ABSENT;
    if (has_gaps) local.spared[topic] = 0;
  }
  return local;
}

// Only one lane may call it for a topic, and only once before the list is forgotten.
HELPER void reach(const Wiring& net, const Local& local, int topic) {
  const int level = net.levels[topic];
  local.reached[net.level_starts[level] + add(local.n_reached + level, 1)] = topic;
}

template <class Visit>
HELPER void each_reached(const Wiring& net, const Local& local, int level, Visit visit) {
  EACH(at, 0, local.n_reached[level]) visit(local.reached[net.level_starts[level] + at]);
}

// Clear the tables and the list. With `keeps_state`, a topic that is on keeps its standing.
HELPER void forget_reached(const Wiring& net, const Local& local, bool keeps_state) {
  barrier();
  for (int level = 0; level < net.n_levels; level++)
    each_reached(net, local, level, [&](int topic) {
      local.sums[topic] = local.cells[topic].belief = 0;
      if (!keeps_state || local.standings[topic] != ON) local.standings[topic] = ABSENT;
    });
  barrier();
  EACH(level, 0, net.n_levels) local.n_reached[level] = 0;
  barrier();
}

// The finest fixed point in which no sum of this row can pass 2^30, however long or heavy it is.
HELPER void choose_fixed_point(const InferenceJob& job, Local& local) {
  const Tables& tables = job.tables;
  const Row& row = local.row;
  const float dilution = row.edge_scale / row.exposure;
  long long own = 0;
  EACH(at, 0, row.n_words) {
    float heaviest = tables.heaviest[row.words[at]];
    float lift = log1pf(dilution * heaviest / tables.leaks[row.words[at]]);
    own += (long long)ceilf(row.edge_scale * heaviest + lift);
  }
  float range = sum_over_lanes(own) + from_wide(tables.totals[MOST_TOPIC_RANGE]) +
                row.edge_scale * from_wide(tables.totals[MOST_WORD_COST]) +
                MOST_NOISE * job.plan.temperature + 64;
  int bits = 29 - ilogbf(range);
  local.steps = ldexpf(1, bits), local.step = ldexpf(1, -bits);
}

// An unobserved leaf costs nothing. Returns this lane's part of their leaks.
HELPER long long spare_gaps(const InferenceJob& job, const Local& local) {
  const Row& row = local.row;
  if (!row.n_gaps) return 0;
  long long leaks = 0;
  EACH(at, 0, row.n_gaps) {
    leaks += wide(row.exposure * job.tables.leaks[row.gaps[at]]);
    EACH_EDGE(edge, job.net, row.gaps[at])
      add(local.spared + job.net.parents[edge], wide(row.edge_scale * job.tables.weights[edge]));
  }
  barrier();
  return leaks;
}

HELPER void forget_gaps(const Wiring& net, const Local& local) {
  EACH(at, 0, local.row.n_gaps)
    EACH_EDGE(edge, net, local.row.gaps[at]) clear(local.spared + net.parents[edge]);
}

HELPER float cost_of(const Tables& tables, const Local& local, int topic) {
  float cost = tables.topic_costs[topic] + local.row.edge_scale * tables.word_costs[topic];
  return local.row.n_gaps ? cost - from_wide(local.spared[topic]) : cost;
}

HELPER void open_members(const Local& local) {
  barrier();
  if (lane() == 0) local.level_starts[0] = header().n_listed = local.row.n_words;
  barrier();
}

HELPER Factor& enlist(const Local& local, int node, float cost, float noise) {
  Factor& factor = local.factors[add(&header().n_listed, 1)];
  factor.node = node, factor.cost = cost, factor.noise = noise;
  return factor;
}

HELPER void close_level(const Local& local, int level) {
  barrier();
  if (lane() == 0) local.level_starts[level + 1] = header().n_listed;
  barrier();
}

HELPER void link_factor(const InferenceJob& job, const Local& local, Factor& factor, float scale,
                        float edge_scale) {
  const Wiring& net = job.net;
  int count = 0;
  EACH_EDGE(edge, net, factor.node) count += local.standings[net.parents[edge]] != ABSENT;
  factor.first = count ? add(&header().n_links, count) : 0;
  factor.stop = factor.first + count;
  factor.leak = scale * job.tables.leaks[factor.node];
  factor.leak_odds = log_odds(factor.leak);
  if (!count) return;
  Link* link = local.links + factor.first;
  EACH_EDGE(edge, net, factor.node) {
    if (!local.standings[net.parents[edge]]) continue;
    link->parent = net.parents[edge], link->edge = edge;
    link++->weight = edge_scale * job.tables.weights[edge];
  }
}

// A topic that was listed and then pruned keeps its place, as a factor with no links.
HELPER void link_factors(const InferenceJob& job, const Local& local) {
  if (lane() == 0) header().n_links = 0;
  barrier();
  EACH(at, 0, n_factors(job.net, local)) {
    Factor& factor = local.factors[at];
    if (at < local.row.n_words) {
      factor.node = local.row.words[at], factor.cost = factor.noise = 0;
      link_factor(job, local, factor, local.row.exposure, local.row.edge_scale);
    } else if (local.standings[factor.node - job.net.n_words]) {
      link_factor(job, local, factor, 1, 1);
    } else {
      factor.first = factor.stop = 0;
    }
  }
  barrier();
}

// Calls `visit(factor, topic)` for this lane's part of the members that were not pruned.
template <class Visit>
HELPER void each_member(const Wiring& net, const Local& local, int first, int stop, Visit visit) {
  EACH(at, first, stop) {
    int topic = local.factors[at].node - net.n_words;
    if (local.standings[topic]) visit(local.factors[at], topic);
  }
}

template <class Visit>
HELPER void each_member(const Wiring& net, const Local& local, Visit visit) {
  each_member(net, local, local.row.n_words, n_factors(net, local), visit);
}

template <class Visit>
HELPER void each_at_level(const Wiring& net, const Local& local, int level, Visit visit) {
  each_member(net, local, local.level_starts[level], local.level_starts[level + 1], visit);
}

// The same with the words too, whose topic is negative.
template <class Visit>
HELPER void each_factor(const Wiring& net, const Local& local, Visit visit) {
  EACH(at, 0, n_factors(net, local)) {
    int topic = local.factors[at].node - net.n_words;
    if (topic < 0 || local.standings[topic]) visit(local.factors[at], topic);
  }
}
