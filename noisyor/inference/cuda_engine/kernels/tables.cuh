// What every row needs of the weights, computed when they change.

enum Outgoing { TO_WORDS, TO_TOPICS, LIFTS_OF_TOPICS };
enum Total { WORD_LEAKS, TOPIC_LEAKS, MOST_WORD_COST, MOST_TOPIC_RANGE, N_SPONTANEOUS };

constexpr float SLACK = -1e-2f;  // Rounding must not prune a tie.

HELPER float theta(const TableJob& job, int index) {
  return fmaxf(job.parameters[job.ties[index]], LEAST_THETA);
}

HELPER long long* outgoing(const TableJob& job, Outgoing kind, int topic) {
  return job.outgoing + kind * job.net.n_topics + topic;
}

KERNEL(spread_thetas, TableJob) {
  const Wiring& net = job.net;
  const int n_nodes = net.n_words + net.n_topics;
  EACH_IN_GRID(node, n_nodes) {
    bool is_word = node < net.n_words;
    float leak = theta(job, net.edge_starts[n_nodes] + node), heaviest = 0;
    for (int edge = net.edge_starts[node]; edge < net.edge_starts[node + 1]; edge++) {
      float weight = theta(job, edge), lift = log1pf(weight / leak);
      job.tables.weights[edge] = weight, job.tables.lifts[edge] = lift;
      heaviest = fmaxf(heaviest, weight);
      add(outgoing(job, is_word ? TO_WORDS : TO_TOPICS, net.parents[edge]), wide(weight));
      if (!is_word) add(outgoing(job, LIFTS_OF_TOPICS, net.parents[edge]), wide(lift));
    }
    job.tables.leaks[node] = leak, job.tables.heaviest[node] = heaviest;
    add(job.tables.totals + (is_word ? WORD_LEAKS : TOPIC_LEAKS), wide(leak));
  }
}

KERNEL(total_topics, TableJob) {
  const Wiring& net = job.net;
  const Tables& tables = job.tables;
  EACH_IN_GRID(topic, net.n_topics) {
    int node = net.n_words + topic;
    float drive = tables.leaks[node];
    for (int edge = net.edge_starts[node]; edge < net.edge_starts[node + 1]; edge++)
      drive += tables.weights[edge];
    long long to_words = *outgoing(job, TO_WORDS, topic);
    long long to_topics = *outgoing(job, TO_TOPICS, topic);
    tables.top_odds[topic] = log_odds(drive);
    tables.word_costs[topic] = from_wide(to_words);
    tables.topic_costs[topic] = from_wide(to_topics);
    // What its words cost depends on the row, and may be nothing.
    if (tables.top_odds[topic] - tables.topic_costs[topic] >= 2 * SLACK)
      tables.spontaneous[add(tables.totals + N_SPONTANEOUS, 1ll)] = topic;
    // How far other topics can move its belief: by its cost, from below, and from above.
    long long from_above = wide(drive - logf(on_probability(tables.leaks[node])));
    long long range = 2 * to_topics + *outgoing(job, LIFTS_OF_TOPICS, topic) + from_above;
    raise_to(tables.totals + MOST_TOPIC_RANGE, range);
    raise_to(tables.totals + MOST_WORD_COST, to_words);
  }
}
