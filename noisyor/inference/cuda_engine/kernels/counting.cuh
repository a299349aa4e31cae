// The search's sums. inference/statistics.py says what each is.

// A row's entries are its words, and then its topics.
struct KnownRow {
  Row row;
  int n_entries, first_topic_node;
  const int* topics;
  unsigned short *word_marks, *topic_marks;

  HELPER int node(int entry) const {
    return entry < row.n_words ? row.words[entry] : first_topic_node + topics[entry - row.n_words];
  }
  HELPER unsigned short& mark(int entry) const {
    return entry < row.n_words ? word_marks[entry] : topic_marks[entry - row.n_words];
  }
  HELPER bool is_unexplained(int entry) const { return word_marks && mark(entry) & 1; }
};

HELPER KnownRow known_row(const Entries& all, int index) {
  Row row = row_at(all.rows, index);
  long long first = all.states.firsts[index];
  return KnownRow{row,
                  row.n_words + all.states.counts[index],
                  all.n_words,
                  all.states.items + first,
                  all.word_marks ? all.word_marks + all.rows.starts[index] : nullptr,
                  all.word_marks ? all.topic_marks + first : nullptr};
}

HELPER unsigned short mark_of(float surprise, bool is_unexplained) {
  float steps = floorf((surprise - LEAST_SURPRISE) * (1 / SURPRISE_UNIT) + 0.5f);
  return 2 * (int)fminf(fmaxf(steps, 0), MOST_SURPRISE_STEPS) + is_unexplained;
}

// An entry is a Poisson count of at least one, which its causes share by their drives.
HELPER void credit_entry(const CreditJob& job, const KnownRow& known, int entry,
                         const bool* is_on) {
  const int node = known.node(entry);
  const float scale = entry < known.row.n_words ? known.row.exposure : 1;
  const float edge_scale = entry < known.row.n_words ? known.row.edge_scale : 1;
  const float leak = scale * job.leaks[node];
  Drive drive{leak, 0};
  EACH_EDGE(edge, job, node)
    if (is_on[job.parents[edge]]) drive.include(edge_scale * job.weights[edge]);
  const float probability = on_probability(drive.total());
  add(job.times_on + node, wide(1));
  add(job.by_leak + node, wide(leak / probability));
  if (job.log_odds) {
    add(job.log_odds + node, wide(drive.total() + logf(probability)));
    known.mark(entry) = mark_of(logf(scale / probability), 2 * leak > drive.total());
  }
  if (!drive.heaviest) return;
  EACH_EDGE(edge, job, node) {
    if (!is_on[job.parents[edge]]) continue;
    float weight = edge_scale * job.weights[edge];
    add(job.by_edge + edge, wide(weight / probability));
    if (job.log_odds) add(job.worth + edge, wide(gain(weight, odds_against(drive.without(weight)))));
  }
}

HELPER void credit_row(const CreditJob& job, const KnownRow& known, bool* is_on) {
  const Row& row = known.row;
  const long long exposure = wide(row.exposure), edge_scale = wide(row.edge_scale);
  EACH(entry, row.n_words, known.n_entries) {
    is_on[known.topics[entry - row.n_words]] = true;
    add(job.exposure_on + known.node(entry), edge_scale);
  }
  if (lane() == 0) {
    int n_nodes = job.entries.n_words + job.entries.n_topics;
    add(job.times_on + n_nodes, wide(1)), add(job.exposure_on + n_nodes, exposure);
  }
  barrier();
  EACH(entry, 0, known.n_entries) credit_entry(job, known, entry, is_on);
  EACH(at, 0, row.n_gaps) {
    add(job.missed_by_leak + row.gaps[at], exposure);
    EACH_EDGE(edge, job, row.gaps[at])
      if (is_on[job.parents[edge]]) add(job.missed_by_edge + edge, edge_scale);
  }
  barrier();
  EACH(entry, row.n_words, known.n_entries) is_on[known.topics[entry - row.n_words]] = false;
}

KERNEL(credit_rows, CreditJob) {
  bool* is_on = (bool*)topic_tables(job.spill, shared_ints());
  EACH(topic, 0, job.entries.n_topics) is_on[topic] = false;
  for (int index; (index = draw_row(job.entries.next_row)) < job.entries.rows.count;)
    credit_row(job, known_row(job.entries, index), is_on);
}

// Calls `visit(event)` for the entry's one or two events.
template <class Visit>
HELPER void each_event(const Entries& all, const KnownRow& known, int entry, Visit visit) {
  visit(known.node(entry));
  if (known.is_unexplained(entry)) visit(all.n_words + all.n_topics + known.node(entry));
}

template <class Visit>
HELPER void each_vote(const RuleJob& job, const KnownRow& known, Visit visit) {
  EACH(entry, 0, known.n_entries) each_event(job.entries, known, entry, [&](int event) {
    for (int at = job.vote_starts[event]; at < job.vote_starts[event + 1]; at++)
      visit(job.voted[at], job.votes[at]);
  });
  barrier();
}

KERNEL(derive_rows, RuleJob) {
  int *tallies = (int*)topic_tables(job.spill, shared_ints()), *elected = tallies + job.n_new_topics;
  EACH(topic, 0, job.n_new_topics) tallies[topic] = 0;
  for (int index; (index = draw_row(job.entries.next_row)) < job.entries.rows.count;) {
    KnownRow known = known_row(job.entries, index);
    each_vote(job, known, [&](int topic, int votes) { add(tallies + topic, votes); });
    each_vote(job, known, [&](int topic, int) {
      if (take(tallies + topic) >= job.thresholds[topic]) elected[add(&header().n_listed, 1)] = topic;
    });
    const int count = header().n_listed;
    const long long first = reserve(job.found, index, count);
    if (first >= 0) EACH(at, 0, count) job.found.items[first + at] = elected[at];
  }
}

// Returns whether the cell is new. The table has room for all that the rows could make.
HELPER bool add_to_cell(const CellTable& table, int line, int column, long long value) {
  if (!table.n_slots) return true;
  const long long key = (line + 1ll) << 32 | column;
  int slot = scramble(scramble(line) + column) * (long long)table.n_slots >> 32;
  long long found;
  while ((found = claim(table.keys + slot, key)) && found != key) slot = (slot + 1) % table.n_slots;
  add(table.values + slot, value);
  return !found;
}

// Returns how many cells this lane has made.
HELPER int add_to_line(const MeetingJob& job, const KnownRow& known, int line) {
  const int first = job.first_node, stop = job.stop_node;
  int n_new = 0;
  auto count = [&](int node, long long value) {
    n_new += add_to_cell(job.table, line, node - first, value);
  };
  EACH(entry, first < job.entries.n_words ? 0 : known.row.n_words, known.n_entries) {
    int node = known.node(entry);
    if (first <= node && node < stop)
      count(node, 1 + ((long long)(known.mark(entry) >> 1) << 2 * COUNT_BITS));
  }
  EACH(at, 0, known.row.n_gaps) {
    int word = known.row.gaps[at];
    if (first <= word && word < stop) count(word, 1ll << COUNT_BITS);
  }
  if (lane() == 0) count(stop, 1), count(stop + 1, wide(known.row.exposure));
  return n_new;
}

// Each lane looks at one entry, and then all of them add the row to each anchor that samples it.
KERNEL(meet_rows, MeetingJob) {
  int* lines = shared_ints();  // Two for each lane.
  long long n_new = 0;
  for (int index; (index = draw_row(job.entries.next_row)) < job.entries.rows.count;) {
    const KnownRow known = known_row(job.entries, index);
    const unsigned hash = scramble(hash_id(job.entries.rows.ids[index]) ^ job.salt);
    for (int first = 0; first < known.n_entries; first += n_lanes()) {
      if (first + lane() < known.n_entries)
        each_event(job.entries, known, first + lane(), [&](int event) {
          int line = job.lines[event];
          if (line >= 0 && hash <= job.limits[line]) lines[add(&header().n_listed, 1)] = line;
        });
      barrier();
      for (int at = 0; at < header().n_listed; at++) n_new += add_to_line(job, known, lines[at]);
      barrier();
      if (lane() == 0) header().n_listed = 0;
      barrier();
    }
  }
  if (n_new) add(job.table.count, n_new);
}

// The cells come out in no order.
KERNEL(drain_table, DrainJob) {
  EACH_IN_GRID(slot, job.table.n_slots) {
    const long long key = job.table.keys[slot], value = job.table.values[slot];
    const int column = key & 0x7FFFFFFF, n_rows = value & ((1 << COUNT_BITS) - 1);
    if (!value || (n_rows < job.least && column < job.n_nodes)) continue;
    const int at = add(job.count, 1);
    job.lines[at] = (key >> 32) - 1, job.columns[at] = column, job.values[at] = value;
  }
}
