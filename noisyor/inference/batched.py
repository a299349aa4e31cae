"""The one loop that runs an engine over any number of rows."""

from dataclasses import replace
from typing import Any

from noisyor.inference.interface import Engine, Inference, MaxProduct, Posterior, Variational
from noisyor.network.documents import Documents
from noisyor.network.network import Network

_CELLS_AT_ONCE = 2**24  # Rows times topics. Unless an engine `lists_sparsely`, it holds them all.
_MOST_ROWS_AT_ONCE = 32_768

# Whatever trained a model, it is scored the same way: polished, then local VI from that state.
SCORING = Inference(MaxProduct(), Variational())


def infer_rows(
    engine: Engine[Any],
    network: Network,
    documents: Documents,
    inference: Inference = SCORING,
    *,
    threshold: float = 0.0,
    key: int = 0,
) -> Posterior:
    """Probabilities under `threshold` are left out."""
    width = 1 if getattr(engine, "lists_sparsely", False) else max(network.structure.n_hidden, 1)
    size = min(_MOST_ROWS_AT_ONCE, _CELLS_AT_ONCE // width + 1)
    documents = network.exposure.applied(documents)
    inference = replace(inference, least_odds=network.least_odds)
    batches = documents.batches(size) if len(documents) else [documents]
    found = Posterior.concatenate(
        [
            engine.infer(network.parameters, rows, inference, key, None, threshold)
            for rows in batches
        ]
    )
    if network.exposure.is_plain:
        return found
    priors = network.exposure.log_priors(documents)
    elbos = (None if each is None else each + priors for each in (found.log_joint, found.bound))
    return found._replace(log_joint=next(elbos), bound=next(elbos))
