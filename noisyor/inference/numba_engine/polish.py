"""The exact log joint of a local state, and greedy flips that raise it."""

from noisyor.inference.numba_engine.compiler import inlined, kernel
from noisyor.inference.numba_engine.layout import Flips, Local, Tables, Wiring
from noisyor.inference.numba_engine.numerics import log_odds

_WORTHWHILE = 1e-9  # A smaller gain may be rounding, and could be flipped back for ever.


@inlined
def _refresh_drive(tables: Tables, local: Local, flips: Flips, slot: int) -> None:
    """Sum afresh: subtracting a weight could wipe out a tiny leak."""
    node = local.members[slot]
    caused = 0.0
    for link in range(local.link_starts[slot], local.link_starts[slot + 1]):
        caused += local.link_weight[link] * local.value[local.link_parent[link]]
    flips.drive[slot] = tables.leak[node] + caused
    flips.odds[slot] = log_odds(flips.drive[slot]) if caused else tables.leak_odds[node]


@kernel
def find_drives(tables: Tables, local: Local, flips: Flips, size: int) -> None:
    for slot in range(size):
        _refresh_drive(tables, local, flips, slot)


@kernel
def score_state(tables: Tables, local: Local, flips: Flips, size: int) -> float:
    """The log joint, but for the sum of all leaks."""
    total = 0.0
    for slot in range(size):
        node = local.members[slot]
        total += local.value[node] * (flips.odds[slot] - tables.cost[node])
    return total


@kernel
def _list_children(local: Local, flips: Flips, size: int) -> None:
    for slot in range(size):
        flips.first_link[local.members[slot]] = -1
    for slot in range(size):
        for link in range(local.link_starts[slot], local.link_starts[slot + 1]):
            flips.link_child[link] = slot
            flips.next_link[link] = flips.first_link[local.link_parent[link]]
            flips.first_link[local.link_parent[link]] = link


@inlined
def _advantage_of_on(tables: Tables, local: Local, flips: Flips, slot: int) -> float:
    """The perturbed log joint with this topic on, less that with it off."""
    node = local.members[slot]
    advantage: float = flips.odds[slot] - tables.cost[node] + local.noise[node]
    link = flips.first_link[node]
    while link >= 0:
        below = flips.link_child[link]
        child = local.members[below]
        if local.value[child]:
            drive, weight = flips.drive[below], local.link_weight[link]
            if local.value[node]:
                advantage += flips.odds[below] - log_odds(max(drive - weight, tables.leak[child]))
            else:
                advantage += log_odds(drive + weight) - flips.odds[below]
        link = flips.next_link[link]
    return advantage


@kernel
def polish(wiring: Wiring, tables: Tables, local: Local, flips: Flips, size: int) -> None:
    """Go round the topics, flipping each that gains, until a whole turn flips none."""
    _list_children(local, flips, size)
    slot, unchanged = 0, 0
    for _ in range(100 * size):  # Never reached, unless rounding makes two states beat each other.
        node = local.members[slot]
        unchanged += 1
        if wiring.topic[node] >= 0:
            direction = 1 - 2 * local.value[node]
            if direction * _advantage_of_on(tables, local, flips, slot) > _WORTHWHILE:
                local.value[node] += direction
                unchanged = 1
                link = flips.first_link[node]
                while link >= 0:
                    _refresh_drive(tables, local, flips, flips.link_child[link])
                    link = flips.next_link[link]
        if unchanged == size:
            break
        slot = slot + 1 if slot + 1 < size else 0
