"""What the validation rows choose: the priors' strength, and the price of a topic."""

from collections.abc import Callable
from copy import copy

import numpy as np

from noisyor.network.arrays import Bools
from noisyor.network.network import Network
from noisyor.training.search.passes import KnownRows
from noisyor.training.search.working import WorkingNetwork

_DISCOUNT_STEP = 1.5
_DISCOUNTS = (0.2, 4.0)
EDGE_PRICE = 2.0  # In nats. An edge that luck chose gains about that.
# In nats for each word of a mean row. The validation rows may have none of a rare topic's, so they
# cannot retire one that gains more than the last.
_PRICES = (0.75, 1.5, 3.0, 6.0, 12.0, 24.0)
_PRICE_UNJUDGED = 3.0
# In tolerances, by the corpus's words. In a small one, such topics differ from seed to seed.
_CORPUS_WORDS, _LOSSES = (800_000, 1_800_000), (3.0, 0.25)


def choose_discount(net: WorkingNetwork, discount: float, held: KnownRows, n_held: int) -> float:
    """A step up or down, if that suits the validation rows. `net` is refitted with it."""

    def refitted(target: WorkingNetwork, candidate: float) -> WorkingNetwork:
        target.discount = target.strictness * candidate
        target.maximise()
        return target

    steps = np.clip(discount * _DISCOUNT_STEP ** np.array([0.0, -1, 1]), *_DISCOUNTS).tolist()
    best: float = max(steps, key=lambda step: refitted(copy(net), step).log_joint_of(held, n_held))
    refitted(net, best)
    return best


def least_price(net: WorkingNetwork) -> float:
    return _in_nats(net, _PRICES[0])


def choose_price(
    net: WorkingNetwork, score: Callable[[Network], float] | None, tolerance: float
) -> float:
    """The highest at which the topics that go cost the validation Elbo little."""
    if score is None:
        return _in_nats(net, _PRICE_UNJUDGED)
    scores: dict[int, float] = {}
    chosen = least_price(net)
    loss = tolerance * np.interp(net.times_on[: net.n_words].sum(), _CORPUS_WORDS, _LOSSES)
    for price in (_in_nats(net, each) for each in _PRICES):
        dear, trial = find_dear(net, price), copy(net)
        if (count := int(dear.sum())) not in scores:
            trial.keep_edges(~dear[net.edges.parents])
            scores[count] = score(trial.network(only_used=True))
        if scores[count] < max(scores.values()) - loss:
            break
        chosen = price
    return chosen


def find_dear(net: WorkingNetwork, price: float) -> Bools:
    """The topics of the first layer that do not gain their price."""
    return np.asarray((net.topic_gains(EDGE_PRICE) < price) & (net.layer == 1) & ~net.pinned)


def _in_nats(net: WorkingNetwork, price: float) -> float:
    return float(price * net.strictness * net.times_on[: net.n_words].sum() / net.n_rows)
