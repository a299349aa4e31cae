// The exact log joint of a local state, and the flips that raise it. `sums` starts and ends at 0.

constexpr float WORTHWHILE = 1e-3f;  // A smaller gain may be rounding.
constexpr int TURNS_A_MEMBER = 8;    // Never reached, unless two states seem to beat each other.
constexpr int CAREFUL_TURNS = 8;     // Of one flip each. Few rows need more.

HELPER Drive drive_of(const Local& local, const Factor& factor) {
  Drive drive{factor.leak, 0};
  EACH_LINK(link, local, factor) if (local.standings[link->parent] == ON) drive.include(link->weight);
  return drive;
}

// Add this factor's part to what each topic in it gains from being on.
HELPER void score_flips(const Local& local, const Factor& factor, int topic) {
  Drive drive = drive_of(local, factor);
  if (topic >= 0) {
    add(local.sums + topic, local.fixed(log_odds(drive.total()) - factor.cost + factor.noise));
    if (local.standings[topic] != ON) return;
  }
  if (factor.first == factor.stop) return;
  float against = odds_against(drive.total());
  EACH_LINK(link, local, factor) {
    bool is_on = local.standings[link->parent] == ON;
    float without = is_on ? odds_against(drive.without(link->weight)) : against;
    add(local.sums + link->parent, local.fixed(gain(link->weight, without)));
  }
}

// The topic whose flip gains most, or -1. It marks every topic whose flip would gain.
HELPER int best_flip(const Wiring& net, const Local& local) {
  each_factor(net, local, [&](Factor& factor, int topic) { score_flips(local, factor, topic); });
  barrier();
  long long best = 0;
  each_member(net, local, [&](Factor& factor, int topic) {
    long long gained = local.standings[topic] == ON ? -local.sums[topic] : local.sums[topic];
    local.sums[topic] = 0, factor.would_gain = gained > local.ceiling(WORTHWHILE);
    if (factor.would_gain && (gained << 32 | topic) > best) best = gained << 32 | topic;
  });
  best = max_over_lanes(best);
  return best ? (int)(best & 0x7FFFFFFF) : -1;
}

HELPER void flip(const Local& local, int topic) {
  local.standings[topic] = local.standings[topic] == ON ? OFF : ON;
}

HELPER long long perturbed_joint(const Wiring& net, const Local& local) {
  long long own = 0;
  each_factor(net, local, [&](Factor& factor, int topic) {
    if (topic < 0 || local.standings[topic] == ON)
      own += wide(log_odds(drive_of(local, factor).total())) + wide(factor.noise - factor.cost);
  });
  return sum_over_lanes(own);
}

// Flip one in 2^halvings of the other marked topics at once, and undo that unless it gains.
HELPER bool flip_crowd(const Wiring& net, const Local& local, int best, int turn, int halvings) {
  auto flip_all = [&] {
    each_member(net, local, [&](Factor& factor, int topic) {
      bool is_drawn = !(scramble(scramble(turn) + topic) & ((1u << halvings) - 1));
      if (factor.would_gain && is_drawn && topic != best) flip(local, topic);
    });
    barrier();
  };
  long long before = perturbed_joint(net, local);
  flip_all();
  bool is_kept = perturbed_joint(net, local) >= before;
  if (!is_kept) flip_all();
  return is_kept;
}

// A long row in a wide network may need thousands of flips, and a turn reads all its links.
HELPER void polish(const Wiring& net, const Local& local) {
  const int most = TURNS_A_MEMBER * (n_factors(net, local) - local.row.n_words);
  for (int turn = 0, halvings = 1; turn < most; turn++) {
    int best = best_flip(net, local);
    if (best < 0) return;
    if (lane() == 0) flip(local, best);
    barrier();
    if (turn < CAREFUL_TURNS) continue;
    if (flip_crowd(net, local, best, turn, halvings)) halvings -= halvings > 0;
    else halvings += halvings < 30;
  }
}

// This lane's part of the log joint, but for the sum of all leaks. It sets the drives and values.
HELPER long long score_state(const Wiring& net, const Local& local) {
  long long own = 0;
  each_factor(net, local, [&](Factor& factor, int topic) {
    bool is_on = topic < 0 || local.standings[topic] == ON;
    if (topic >= 0) local.cells[topic].value = is_on;
    if (!is_on) return;
    factor.drive = drive_of(local, factor).total();
    own += wide(log_odds(factor.drive)) - wide(factor.cost);
  });
  return own;
}
