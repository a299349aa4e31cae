// Mean-field VI. numba_engine/variational.py has the bound. Topics of one level share no edge, so
// to update them all at once is still coordinate ascent. `sums` holds their children's support.

constexpr float TINY = 1e-30f;  // Keeps shares defined when all the probabilities are zero.
// As parts of the tolerance:
constexpr float NEGLIGIBLE = 0.03f;  // A gain that is not worth a refit.
constexpr float DORMANT = 0.003f;    // A probability that is not worth updating.

HELPER void mark(const Wiring& net, const Local& local, int topic) {
  if (!add(local.sums + topic, 1)) reach(net, local, topic);
}

HELPER void mark_parents(const Wiring& net, const Local& local, int node) {
  EACH_EDGE(edge, net, node) mark(net, local, net.parents[edge]);
}

// Make the members the topics that are on, and all those above them or above a word.
HELPER void list_ancestors(const InferenceJob& job, const Local& local) {
  const Wiring& net = job.net;
  if (job.plan.finds_state) {
    forget_reached(net, local, true);
    each_member(net, local, [&](Factor&, int topic) { mark(net, local, topic); });
  }
  if (job.plan.vi_everywhere || local.row.n_gaps)
    EACH(topic, 0, net.n_topics) mark(net, local, topic);
  EACH(at, 0, local.row.n_words) mark_parents(net, local, local.row.words[at]);
  open_members(local);
  for (int level = 0; level < net.n_levels; level++) {
    each_reached(net, local, level, [&](int topic) {
      local.cells[topic].value = job.plan.finds_state ? local.standings[topic] == ON : 0.5f;
      local.standings[topic] = OFF, local.sums[topic] = 0;
      enlist(local, net.n_words + topic, cost_of(job.tables, local, topic), 0);
      mark_parents(net, local, net.n_words + topic);
    });
    close_level(local, level);
  }
}

HELPER float probability_of(const Local& local, int topic) {
  return topic < 0 ? 1 : local.cells[topic].value;
}

// Divide the factor's shares by their `total`, and update what follows from them.
HELPER void set_shares(const Local& local, const Factor& factor, float total, float against) {
  EACH_LINK(link, local, factor) {
    link->share = fmaxf(link->share / total, MIN_SHARE);
    float boost = link->weight / link->share, lift = log1pf(on_probability(boost) * against);
    link->coupling = link->weight + link->share * lift;
    link->share_slope = fmaxf(lift - boost * odds_against(factor.leak + boost), 0);
  }
}

// Each support is rounded by itself, so taking one back leaves nothing behind.
HELPER void change_support(const Local& local, const Factor& factor, float before, float after) {
  EACH_LINK(link, local, factor) {
    int change = local.fixed(after * link->coupling) - local.fixed(before * link->coupling);
    if (change) add(local.sums + link->parent, change);
  }
}

HELPER void start_mean_field(const Wiring& net, const Local& local) {
  each_factor(net, local, [&](Factor& factor, int topic) {
    float total = 0;
    EACH_LINK(link, local, factor) {
      float cause = fmaxf(local.cells[link->parent].value, IDLE_PARENT_SHARE);
      total += link->share = link->weight * cause + TINY;
    }
    set_shares(local, factor, total, odds_against(factor.leak));
    change_support(local, factor, 0, probability_of(local, topic));
    factor.from_parents = CERTAIN;
  });
  barrier();
}

HELPER void update_probability(const Local& local, Factor& factor, int topic, float from_below) {
  factor.from_parents = 0;
  EACH_LINK(link, local, factor)
    factor.from_parents += local.cells[link->parent].value * link->coupling;
  float odds = from_below + factor.from_parents, ratio = expf(-fabsf(odds));
  float rarer = ratio / (1 + ratio), probability = odds > 0 ? 1 - rarer : rarer;
  change_support(local, factor, local.cells[topic].value, probability);
  local.cells[topic].value = probability;
  factor.entropy = rarer * fabsf(odds) + log1pf(ratio);
}

// Update the probabilities, children first. Returns the topics' part of the bound.
HELPER long long sweep_topics(const Wiring& net, const Local& local, float dormant) {
  const float dormant_odds = dormant ? logf(dormant) : -CERTAIN;
  long long own = 0;
  for (int level = 0; level < net.n_levels; level++) {
    each_at_level(net, local, level, [&](Factor& factor, int topic) {
      float from_below = factor.leak_odds - factor.cost + local.real(local.sums[topic]);
      if (from_below + factor.from_parents > dormant_odds || local.cells[topic].value > dormant)
        update_probability(local, factor, topic, from_below);
      own += wide(factor.entropy + local.cells[topic].value * from_below);
    });
    barrier();
  }
  return sum_over_lanes(own);
}

HELPER void refit_shares(const Local& local, const Factor& factor, int topic, const Plan& plan) {
  const float probability = probability_of(local, topic), least = NEGLIGIBLE * plan.vi_tolerance;
  if (probability < least) return;
  float against = odds_against(factor.leak), room = 0;
  EACH_LINK(link, local, factor)
    room += local.cells[link->parent].value * (gain(link->weight, against) - link->coupling);
  if (probability * room < least) return;
  change_support(local, factor, probability, 0);
  for (int refit = 0; refit < plan.vi_refits; refit++) {
    float total = 0;
    EACH_LINK(link, local, factor)
      total += link->share *= sqrtf(local.cells[link->parent].value * link->share_slope + TINY);
    set_shares(local, factor, total, against);
  }
  change_support(local, factor, 0, probability);
}

// Alternate until a round gains less than the tolerance. Returns the topics' part of the bound.
HELPER long long fit_mean_field(const Wiring& net, const Plan& plan, const Local& local) {
  const long long tolerance = wide(fminf(plan.vi_tolerance, 1e9f));
  long long bound = -(1ll << 62);
  start_mean_field(net, local);
  for (int round = 0; round < plan.vi_rounds; round++) {
    const long long before_round = bound;
    if (round) {
      each_factor(net, local, [&](Factor& f, int topic) { refit_shares(local, f, topic, plan); });
      barrier();
    }
    for (int sweep = 0; sweep < plan.vi_sweeps; sweep++) {
      const long long before = bound;
      bound = sweep_topics(net, local, DORMANT * plan.vi_tolerance);
      if (bound - before < tolerance) break;
    }
    if (bound - before_round < tolerance) break;
  }
  return bound;
}
