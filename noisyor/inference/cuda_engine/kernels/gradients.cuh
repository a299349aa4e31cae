// Gradients as credits less chances. numba_engine/gradients.py has the equations.

HELPER void credit(long long* sum, float amount) {
  long long steps = wide(fminf(amount, MOST_CREDIT));
  if (steps) add(sum, steps);
}

HELPER long long* leak_credits(const InferenceJob& job) {
  return job.answers.credits + job.net.edge_starts[job.net.n_words + job.net.n_topics];
}

HELPER void credit_state(const InferenceJob& job, const Local& local) {
  each_factor(job.net, local, [&](Factor& factor, int topic) {
    if (!probability_of(local, topic)) return;
    float probability = on_probability(factor.drive);
    credit(leak_credits(job) + factor.node, (topic < 0 ? local.row.exposure : 1) / probability);
    float amount = (topic < 0 ? local.row.edge_scale : 1) / probability;
    EACH_LINK(link, local, factor)
      if (local.standings[link->parent] == ON) credit(job.answers.credits + link->edge, amount);
  });
}

HELPER void credit_mean_field(const InferenceJob& job, const Local& local) {
  each_factor(job.net, local, [&](Factor& factor, int topic) {
    float scale = topic < 0 ? local.row.exposure : local.cells[topic].value;
    float edge_scale = topic < 0 ? local.row.edge_scale : scale;
    float leak_slope = 0, unexplained = factor.first == factor.stop;
    EACH_LINK(link, local, factor) {
      float cause = local.cells[link->parent].value;
      float slope = cause / on_probability(factor.leak + link->weight / link->share);
      leak_slope += link->share * slope, unexplained += link->share * (1 - cause);
      credit(job.answers.credits + link->edge, edge_scale * slope);
    }
    leak_slope += unexplained / on_probability(factor.leak);
    credit(leak_credits(job) + factor.node, scale * leak_slope);
  });
}

// The row itself counts as one more topic, which is the parent of every leak.
HELPER void count_chances(const InferenceJob& job, const Local& local) {
  const int n_topics = job.net.n_topics;
  auto count = [&](int topic, float value, float scale) {
    credit(job.answers.chances + topic, value);
    credit(job.answers.chances + n_topics + 1 + topic, value * scale);
  };
  each_member(job.net, local, [&](Factor&, int topic) {
    count(topic, local.cells[topic].value, local.row.edge_scale);
  });
  if (lane() == 0) count(n_topics, 1, local.row.exposure);
}

// Cancel what the row is charged for these leaves' being off.
HELPER void credit_gaps(const InferenceJob& job, const Local& local) {
  const Row& row = local.row;
  EACH(at, 0, row.n_gaps) {
    credit(leak_credits(job) + row.gaps[at], row.exposure);
    EACH_EDGE(edge, job.net, row.gaps[at])
      credit(job.answers.credits + edge, local.value_of(job.net.parents[edge]) * row.edge_scale);
  }
}

KERNEL(collect_gradient, GradientJob) {
  const Wiring& net = job.net;
  const int n_nodes = net.n_words + net.n_topics;
  EACH_IN_GRID(node, n_nodes) {
    const long long* chances = job.chances + (node < net.n_words ? net.n_topics + 1 : 0);
    EACH_EDGE(edge, net, node)
      add(job.gradient + job.ties[edge], job.credits[edge] - chances[net.parents[edge]]);
    int leak = net.edge_starts[n_nodes] + node;
    add(job.gradient + job.ties[leak], job.credits[leak] - chances[net.n_topics]);
  }
  long long elbo = 0, topics_on = 0;
  EACH_IN_GRID(row, job.n_rows) elbo += llrint(job.elbos[row] / WIDE_UNIT);
  EACH_IN_GRID(topic, net.n_topics) topics_on += job.chances[topic];
  if (elbo) add(job.gradient + job.n_parameters, elbo);
  if (topics_on) add(job.gradient + job.n_parameters + 1, topics_on);
}
