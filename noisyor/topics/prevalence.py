"""A comparison as a table, with a row for each topic and group."""

import numpy as np
import pandas as pd

from noisyor.evaluation.hierarchy import hierarchy_of
from noisyor.network.arrays import Floats
from noisyor.topics.comparison import Comparison
from noisyor.topics.differences import Evidence
from noisyor.topics.grouping import Groups
from noisyor.topics.model import TopicModel


def as_frame(found: Comparison, groups: Groups, model: TopicModel) -> pd.DataFrame:
    """For the topics in use. Those that differ most come first."""
    estimate, differences = found.tags.estimate, found.against_rest()
    kinds, differs = np.array(model.kinds, object), np.abs(differences.excess).max(axis=0)
    topics, n_groups = np.flatnonzero(kinds != "unused"), len(groups.labels)
    order = topics[np.argsort(-differs[topics], kind="stable")]
    each, within = order.repeat(n_groups), np.tile(np.arange(n_groups), len(order))
    trend: Floats | float = np.nan if groups.positions is None else found.trend().excess[each]
    return pd.DataFrame(
        {
            "topic": each,
            "group": pd.Series(groups.labels).take(within).array,
            "share": estimate.shares[within, each],
            "low": estimate.lows[within, each],
            "high": estimate.highs[within, each],
            "documents": found.n_rows[within],
            "name": np.array(model.topic_names_, object)[each],
            "kind": kinds[each],
            "layer": hierarchy_of(model.network_).layers[each],
            "others": differences.others[within, each],
            "excess": differences.excess[within, each],
            "difference": differs[each],
            "trend": trend,
            "mentions": differences.mentions[within, each],
            "listed": differences.evidence[within, each] == Evidence.LISTED,
        }
    )
