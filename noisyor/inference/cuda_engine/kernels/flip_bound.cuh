// The few topics that can be on in a row's MAP. numba_engine/flip_bound.py derives the bound.
// `sums` holds each topic's support from the words, and `cells` that from other topics.

constexpr float SLACK = -1e-2f;    // Rounding must not prune a tie.
constexpr int LANES_A_WORD = 8;    // Neighbouring lanes then read neighbouring edges.
constexpr int LATER_PRUNINGS = 1;

HELPER void support_from_words(const InferenceJob& job, const Local& local) {
  const Wiring& net = job.net;
  const int group = n_lanes() < LANES_A_WORD ? n_lanes() : LANES_A_WORD;
  const float dilution = local.row.edge_scale / local.row.exposure;
  EACH(part, 0, local.row.n_words * group) {
    int word = local.row.words[part / group], stop = net.edge_starts[word + 1];
    for (int edge = net.edge_starts[word] + part % group; edge < stop; edge += group) {
      // The table's lifts hold only while a weight and its leak are scaled alike.
      float weight = job.tables.weights[edge];
      float lift = dilution == 1 ? job.tables.lifts[edge]
                                 : log1pf(dilution * weight / job.tables.leaks[word]);
      float most = local.row.edge_scale * weight + lift;
      add(local.sums + net.parents[edge], local.ceiling(most));
    }
  }
}

HELPER float worth_of(const Local& local, int topic, float cost, float noise) {
  return noise - cost + local.real(local.sums[topic] + local.cells[topic].belief);
}

HELPER void support_parents(const InferenceJob& job, const Local& local, const Factor& factor,
                            float worth) {
  float against = fminf(expf(worth), odds_against(job.tables.leaks[factor.node]));
  float bound = fmaxf(factor.top_odds + worth, 0);
  EACH_EDGE(edge, job.net, factor.node) {
    float support = fminf(gain(job.tables.weights[edge], against), bound);
    add(&local.cells[job.net.parents[edge]].belief, local.ceiling(support));
  }
}

// The one pass over all topics. Every later one reads only those that it lists.
HELPER void list_candidates(const InferenceJob& job, const Local& local, bool prunes) {
  const Wiring& net = job.net;
  const float temperature = job.plan.temperature;
  open_members(local);
  for (int level = 0; level < net.n_levels; level++) {
    EACH_AT_LEVEL(at, net.level_starts, level) {
      int topic = net.upward[at], node = net.n_words + topic;
      float noise = temperature ? temperature * logistic_noise(local.salted_hash, node) : 0;
      float cost = cost_of(job.tables, local, topic), worth = worth_of(local, topic, cost, noise);
      if (prunes && job.tables.top_odds[topic] + worth < SLACK) continue;
      Factor& factor = enlist(local, node, cost, noise);
      factor.top_odds = job.tables.top_odds[topic], local.standings[topic] = OFF;
      if (prunes) support_parents(job, local, factor, worth);
    }
    close_level(local, level);
  }
}

// Lower each member's largest drive to that of the parents which are left.
HELPER void prune_downward(const InferenceJob& job, const Local& local) {
  const Wiring& net = job.net;
  for (int level = net.n_levels - 2; level >= 0; level--) {
    each_at_level(net, local, level, [&](Factor& factor, int topic) {
      float drive = job.tables.leaks[factor.node];
      EACH_EDGE(edge, net, factor.node)
        if (local.standings[net.parents[edge]]) drive += job.tables.weights[edge];
      factor.top_odds = log_odds(drive);
      if (factor.top_odds + worth_of(local, topic, factor.cost, factor.noise) < SLACK)
        local.standings[topic] = ABSENT;
    });
    barrier();
  }
}

// Lower each member's support to that of the children which are left.
HELPER void prune_upward(const InferenceJob& job, const Local& local) {
  each_member(job.net, local, [&](Factor&, int topic) { local.cells[topic].belief = 0; });
  barrier();
  for (int level = 0; level < job.net.n_levels; level++) {
    each_at_level(job.net, local, level, [&](Factor& factor, int topic) {
      float worth = worth_of(local, topic, factor.cost, factor.noise);
      if (factor.top_odds + worth < SLACK) local.standings[topic] = ABSENT;
      else support_parents(job, local, factor, worth);
    });
    barrier();
  }
}

HELPER void find_candidates(const InferenceJob& job, const Local& local, bool prunes) {
  if (prunes) support_from_words(job, local);
  list_candidates(job, local, prunes);
  if (!prunes) return;
  prune_downward(job, local);
  for (int pass = 0; pass < LATER_PRUNINGS; pass++) {
    prune_upward(job, local);
    prune_downward(job, local);
  }
}
