// The few topics that can be on in a row's MAP. numba_engine/flip_bound.py derives the bound.
// `sums` holds each topic's support from the words, and `cells` that from other topics.

constexpr int LANES_A_WORD = 8;  // Neighbouring lanes then read neighbouring edges.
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
      int most = local.ceiling(local.row.edge_scale * weight + lift), parent = net.parents[edge];
      if (most && !add(local.sums + parent, most)) reach(net, local, parent);
    }
  }
  barrier();
}

// Those that need no support. Noise might turn on any topic.
HELPER void reach_unsupported(const InferenceJob& job, const Local& local, bool prunes) {
  const bool all = !prunes || job.plan.temperature;
  EACH(at, 0, all ? job.net.n_topics : job.tables.totals[N_SPONTANEOUS]) {
    int topic = all ? at : job.tables.spontaneous[at];
    if (!local.sums[topic]) reach(job.net, local, topic), local.standings[topic] = REACHED;
  }
}

HELPER float worth_of(const Local& local, int topic, float cost, float noise) {
  return noise - cost + local.real(local.sums[topic] + local.cells[topic].belief);
}

// Calls `give(parent, support)` for each parent that gets any.
template <class Give>
HELPER void support_parents(const InferenceJob& job, const Local& local, const Factor& factor,
                            float worth, Give give) {
  float against = fminf(expf(worth), odds_against(job.tables.leaks[factor.node]));
  float bound = fmaxf(factor.top_odds + worth, 0);
  EACH_EDGE(edge, job.net, factor.node) {
    int support = local.ceiling(fminf(gain(job.tables.weights[edge], against), bound));
    if (support) give(job.net.parents[edge], support);
  }
}

// Upward through the topics that are reached. Every later pass reads only those that it lists.
HELPER void list_candidates(const InferenceJob& job, const Local& local, bool prunes) {
  const Wiring& net = job.net;
  const float temperature = job.plan.temperature;
  auto give = [&](int parent, int support) {
    bool is_first = !add(&local.cells[parent].belief, support);
    if (is_first && !local.sums[parent] && !local.standings[parent]) reach(net, local, parent);
  };
  open_members(local);
  for (int level = 0; level < net.n_levels; level++) {
    each_reached(net, local, level, [&](int topic) {
      int node = net.n_words + topic;
      float noise = temperature ? temperature * logistic_noise(local.salted_hash, node) : 0;
      float cost = cost_of(job.tables, local, topic), worth = worth_of(local, topic, cost, noise);
      bool is_pruned = prunes && job.tables.top_odds[topic] + worth < SLACK;
      local.standings[topic] = is_pruned ? ABSENT : OFF;
      if (is_pruned) return;
      Factor& factor = enlist(local, node, cost, noise);
      factor.top_odds = job.tables.top_odds[topic];
      if (prunes) support_parents(job, local, factor, worth, give);
    });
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
  auto give = [&](int parent, int support) {
    if (local.standings[parent]) add(&local.cells[parent].belief, support);
  };
  each_member(job.net, local, [&](Factor&, int topic) { local.cells[topic].belief = 0; });
  barrier();
  for (int level = 0; level < job.net.n_levels; level++) {
    each_at_level(job.net, local, level, [&](Factor& factor, int topic) {
      float worth = worth_of(local, topic, factor.cost, factor.noise);
      if (factor.top_odds + worth < SLACK) local.standings[topic] = ABSENT;
      else support_parents(job, local, factor, worth, give);
    });
    barrier();
  }
}

HELPER void find_candidates(const InferenceJob& job, const Local& local, bool prunes) {
  if (prunes) support_from_words(job, local);
  reach_unsupported(job, local, prunes);
  list_candidates(job, local, prunes);
  if (!prunes) return;
  prune_downward(job, local);
  for (int pass = 0; pass < LATER_PRUNINGS; pass++) {
    prune_upward(job, local);
    prune_downward(job, local);
  }
}
