// One row's inference, from its words to its answer.

HELPER void list_topics(const Wiring& net, const Local& local, float least, const Listing& listing,
                        float* values) {
  int own = 0;
  each_member(net, local, [&](Factor&, int topic) { own += local.cells[topic].value >= least; });
  long long first = reserve(listing, local.row.index, (int)sum_over_lanes(own));
  if (first < 0) return;
  each_member(net, local, [&](Factor&, int topic) {
    if (local.cells[topic].value < least) return;
    long long at = first + add(&header().cursor, 1);
    listing.items[at] = topic;
    if (values) values[at] = local.cells[topic].value;
  });
}

HELPER double less_all_leaks(const InferenceJob& job, const Row& row, long long total) {
  const long long* totals = job.tables.totals;
  double of_words = job.rows.exposures[row.index] * totals[WORD_LEAKS];
  return (total - totals[TOPIC_LEAKS] - of_words) * WIDE_UNIT;
}

HELPER void take_initial_state(const InferenceJob& job, const Local& local) {
  const unsigned char* state = job.initial_states + (long long)local.row.index * job.net.n_topics;
  EACH(topic, 0, job.net.n_topics) local.standings[topic] = state[topic] ? ON : OFF;
  barrier();
}

HELPER void find_state(const InferenceJob& job, const Local& local, long long spared) {
  const Answers& answers = job.answers;
  find_candidates(job, local, job.plan.prunes && !job.initial_states);
  link_factors(job, local);
  if (job.initial_states) take_initial_state(job, local);
  else pass_messages(job.net, job.plan, local);
  if (job.plan.polishes) polish(job.net, local);
  long long total = sum_over_lanes(spared + score_state(job.net, local));
  if (lane() == 0) answers.log_joints[local.row.index] = less_all_leaks(job, local.row, total);
  if (answers.states.used) list_topics(job.net, local, 1, answers.states, nullptr);
}

HELPER void find_probabilities(const InferenceJob& job, const Local& local, long long own) {
  const Answers& answers = job.answers;
  list_ancestors(job, local);
  link_factors(job, local);
  long long total = fit_mean_field(job.net, job.plan, local);
  EACH(at, 0, local.row.n_words) own += wide(local.factors[at].leak_odds);
  total += sum_over_lanes(own);
  if (lane() == 0) answers.bounds[local.row.index] = less_all_leaks(job, local.row, total);
  if (answers.probable.used)
    list_topics(job.net, local, answers.least_probability, answers.probable, answers.probabilities);
}

HELPER void solve_row(const InferenceJob& job, Local& local) {
  local.salted_hash = scramble(hash_id(job.rows.ids[local.row.index]) ^ job.plan.key);
  choose_fixed_point(job, local);
  long long spared = spare_gaps(job, local);
  if (job.plan.finds_state) find_state(job, local, spared);
  if (job.plan.vi_rounds) find_probabilities(job, local, spared);
  if (job.answers.credits) {
    if (job.plan.vi_rounds) credit_mean_field(job, local);
    else credit_state(job, local);
    count_chances(job, local);
    credit_gaps(job, local);
  }
  forget_reached(job.net, local, false);
  forget_gaps(job.net, local);
}

KERNEL(infer_rows, InferenceJob) {
  Local local = open_local(job);
  for (int index; (index = draw_row(job.next_row)) < job.rows.count;) {
    local.row = row_at(job.rows, index);
    if (job.scratch.shortest <= local.row.n_words && local.row.n_words <= job.scratch.longest)
      solve_row(job, local);
  }
}
