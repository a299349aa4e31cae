"""Small networks, and their answers by brute force, straight from the model's definition."""

from itertools import product

import jax
import jax.numpy as jnp
import numpy as np
from hypothesis import strategies as st
from scipy import sparse

from noisyor import Network
from noisyor.network.documents import Documents
from noisyor.network.structure import Structure


def random_network(seed, n_visible=5, n_hidden=6, density=0.5, any_dag=False, tied=False):
    """With `any_dag`, words can be parents and the numbering is not topological."""
    random = np.random.default_rng(seed)
    n_nodes = n_visible + n_hidden
    parents, children = np.nonzero(np.tril(random.random((n_nodes, n_nodes)) < density, -1))
    if any_dag:
        order = random.permutation(n_nodes)
        parents, children = order[parents], order[children]
    else:
        parents, children = parents[parents >= n_visible], children[parents >= n_visible]
    scale = random.choice([0.3, 1, 3])
    thetas = np.r_[
        scale * np.exp(random.normal(-0.3, 1, len(parents))),
        np.exp(random.uniform(random.choice([-10, -4, -2]), 0.3, n_nodes)),
    ].astype(np.float32)
    ties = np.arange(len(thetas))
    if tied:
        ties = np.unique(random.integers(len(thetas), size=len(thetas)) // 2, return_inverse=True)[
            1
        ]
        thetas = random.permutation(thetas)[: ties.max() + 1]
    layers = [n_hidden] if n_hidden else []
    return Network(Structure.build(n_visible, layers, parents, children, ties), thetas)


networks = st.builds(
    random_network,
    seed=st.integers(0, 2**32),
    n_visible=st.integers(1, 6),
    n_hidden=st.integers(1, 8),
    density=st.sampled_from([0.15, 0.4, 0.9]),
    any_dag=st.booleans(),
    tied=st.booleans(),
)


def random_tree(seed, n_visible=7, n_hidden=6):
    """A polytree: no loops, though a node can have several parents."""
    random = np.random.default_rng(seed)
    n_nodes = n_visible + n_hidden
    weights = np.zeros((n_nodes, n_nodes))
    for node in range(n_nodes - 2, -1, -1):
        other = random.integers(max(node + 1, n_visible), n_nodes)
        upside_down = node >= n_visible and random.random() < 0.4
        weights[(node, other) if upside_down else (other, node)] = random.uniform(0.3, 3)
    return Network.from_arrays(weights, np.exp(random.uniform(-5, -0.5, n_nodes)), n_visible)


def layered_network(seed, widths=(60, 20, 6, 2), n_parents=3):
    """A loopy network like those that are trained on text."""
    random = np.random.default_rng(seed)
    firsts = np.cumsum([0, *widths])
    weights = np.zeros((firsts[-1], firsts[-1]))
    for level, width in enumerate(widths[1:]):
        for child in range(firsts[level], firsts[level + 1]):
            chosen = firsts[level + 1] + random.choice(width, min(n_parents, width), replace=False)
            weights[chosen, child] = random.exponential(0.5, len(chosen)) + 0.01
    return Network.from_arrays(weights, random.uniform(0.005, 0.08, firsts[-1]), widths[0])


def at_exposure(network, exposure, power):
    """The plain network that a row of this exposure sees."""
    scales = np.where(np.arange(network.structure.n_nodes) < network.n_visible, exposure, 1.0)
    weights = network.weights.toarray() * scales**power
    return Network.from_arrays(weights, network.leaks * scales, network.n_visible)


def as_documents(rows):
    return Documents.from_matrix(sparse.csr_array(rows))


def some_rows(network, n_rows=6, seed=0):
    """An empty row, a full one, and others."""
    rows = np.random.default_rng(seed).random((n_rows, network.n_visible)) < 0.4
    rows[0], rows[1] = False, True
    return rows


def all_states(size):
    return np.array(list(product([False, True], repeat=size))).reshape(2**size, size)


def joint_table(network, row):
    """Every hidden state, and its log joint with `row`."""
    states = all_states(network.structure.n_hidden)
    nodes = np.hstack([np.tile(row, (len(states), 1)), states])
    drives = nodes @ network.weights.toarray() + network.leaks
    return states, np.where(nodes, np.log(-np.expm1(-drives)), -drives).sum(axis=1)


def max_marginals(network, row, noise=0.0):
    """Each topic's log odds in the paper's model, where an auxiliary says which causes fired."""
    weights, leaks = network.weights.toarray(), network.leaks
    states = all_states(network.structure.n_hidden)
    scores = (states * noise).sum(axis=1)
    for index, state in enumerate(states):
        nodes = np.r_[row, state]
        for node, is_on in enumerate(nodes):
            causes = np.r_[leaks[node], weights[nodes & (weights[:, node] > 0), node]]
            fired = all_states(len(causes))
            chances = np.where(fired, np.log(-np.expm1(-causes)), -causes).sum(axis=1)
            scores[index] += chances[fired.any(axis=1) == is_on].max()
    return np.array([scores[on].max() - scores[~on].max() for on in states.T])


def autodiff_of_log_joint(network, rows, states):
    structure, nodes = network.structure, np.hstack([rows, states])

    def total(parameters):
        weights, leaks = structure.expand(parameters)
        table = jnp.zeros((structure.n_nodes,) * 2).at[structure.parents, structure.children]
        drives = nodes.astype(float) @ table.set(weights) + leaks[None]
        return jnp.where(nodes, jnp.log(-jnp.expm1(-drives)), -drives).sum()

    with jax.enable_x64(True):
        return np.asarray(jax.jit(jax.grad(total))(jnp.asarray(network.parameters)))


def bound_and_autodiff(network, rows, probabilities, shares):
    """Ji et al.'s bound as they write it, summed over rows, and its gradient at fixed q and r."""
    structure, q = network.structure, np.hstack([rows, probabilities]).astype(float)
    parents, children = structure.parents, structure.children

    def total(parameters):
        def f(drive):
            return jnp.log(-jnp.expm1(-drive))

        weights, leaks = (values[None] for values in structure.expand(parameters))
        lifts = f(leaks[:, children] + weights / shares) - f(leaks[:, children])
        on = (q * f(leaks)).sum() + (q[:, children] * q[:, parents] * shares * lifts).sum()
        off = ((1 - q) * leaks).sum() + ((1 - q[:, children]) * q[:, parents] * weights).sum()
        return on - off + (jax.scipy.special.entr(q) + jax.scipy.special.entr(1 - q)).sum()

    with jax.enable_x64(True):
        value, gradient = jax.jit(jax.value_and_grad(total))(jnp.asarray(network.parameters))
        return float(value), np.asarray(gradient)


def weight_shares(network):
    """Shares in proportion to the weights."""
    weights, children = network.structure.expand(network.parameters)[0], network.structure.children
    return (weights / np.bincount(children, weights, network.structure.n_nodes)[children])[None]


def infer(engine, *arguments, **options):
    """An engine's answer, with dense matrices."""
    answer = engine.infer(*arguments, **options)
    return answer._make(part.toarray() if sparse.issparse(part) else part for part in answer)
