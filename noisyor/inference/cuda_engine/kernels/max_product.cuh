// Max-product with all factors at once. numba_engine/max_product.py has the equations.
// A sweep reads the beliefs in `cells`, and collects its changes in `sums`.

HELPER void start_messages(const Wiring& net, const Local& local) {
  each_factor(net, local, [&](Factor& factor, int topic) {
    EACH_LINK(link, local, factor) link->firing_odds = log_odds(link->weight), link->upward = 0;
    factor.from_above = factor.leak_odds;
    if (topic < 0) return;
    local.cells[topic].belief = local.fixed(factor.noise - factor.cost + factor.leak_odds);
    local.sums[topic] = 0;
  });
  barrier();
}

HELPER float offer_of(const Local& local, const Link& link) {
  return link.firing_odds + fminf(0, local.real(local.cells[link.parent].belief) - link.upward);
}

// Move a message by `step` of the way to `target`, and return the length of the whole way.
HELPER float move_message(const Local& local, float& message, float target, float step, int topic) {
  float way = target - message, moved = message + step * way;
  int change = local.fixed(moved) - local.fixed(message);
  if (change) add(local.sums + topic, change);
  message = moved;
  return fabsf(way);
}

HELPER float update_factor(const Local& local, Factor& factor, int topic, float step) {
  float total = fmaxf(0, factor.leak_odds), best = factor.leak_odds, second = -CERTAIN;
  const Link* leader = nullptr;
  EACH_LINK(link, local, factor) {
    float offer = offer_of(local, *link);
    total += fmaxf(0, offer), second = fmaxf(second, fminf(best, offer));
    if (offer > best) best = offer, leader = link;
  }
  float child = CERTAIN, longest = 0;
  if (topic >= 0) {
    child = local.real(local.cells[topic].belief) - factor.from_above;
    longest = move_message(local, factor.from_above, total + fminf(0, best), step, topic);
  }
  EACH_LINK(link, local, factor) {
    float others = total - fmaxf(0, offer_of(local, *link));
    float margin = fminf(child + others, -fminf(0, link == leader ? second : best));
    float target = fmaxf(0, link->firing_odds + margin);
    longest = fmaxf(longest, move_message(local, link->upward, target, step, link->parent));
  }
  return longest;
}

HELPER void pass_messages(const Wiring& net, const Plan& plan, const Local& local) {
  start_messages(net, local);
  for (int sweep = 0; sweep < plan.sweeps; sweep++) {
    float step = sweep ? 1 - plan.damping : 1, longest = 0;
    each_factor(net, local, [&](Factor& factor, int topic) {
      if (factor.first < factor.stop)
        longest = fmaxf(longest, update_factor(local, factor, topic, step));
    });
    bool is_moving = any_lane(longest > plan.tolerance);
    each_member(net, local, [&](Factor&, int topic) {
      local.cells[topic].belief += local.sums[topic], local.sums[topic] = 0;
    });
    barrier();
    if (!is_moving) break;
  }
  each_member(net, local, [&](Factor&, int topic) {
    local.standings[topic] = local.cells[topic].belief > 0 ? ON : OFF;
  });
  barrier();
}
