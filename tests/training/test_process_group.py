"""What workers exchange on their hosts. Here each rank is a thread, with its real connections."""

import socket
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from typing import NamedTuple

import numpy as np
import pytest

from noisyor.training.jax_group import JaxGroup
from noisyor.training.peers import Peers


class ThreadGroup(JaxGroup):
    def __init__(self, rank, size, gather):
        self.rank, self.size, self._peers = rank, size, Peers("127.0.0.1", rank, gather)


def on_ranks(size, work, before_connecting=lambda addresses: None):
    addresses = [None] * size
    barrier = Barrier(size, lambda: before_connecting(addresses))

    def run(rank):
        def gather(own):
            addresses[rank] = own
            barrier.wait()
            return addresses

        group = ThreadGroup(rank, size, gather)
        try:
            return work(group)
        finally:
            group._peers.close()

    with ThreadPoolExecutor(size) as pool:
        return list(pool.map(run, range(size)))


def test_parts_of_any_lengths_arrive_whole_and_are_not_padded():
    """The longest are far more than a connection's buffers hold, in both directions at once."""
    lengths = np.array([[5, 2_000_003, 0], [1_500_000, 0, 1], [0, 77, 9]])

    def part(sender, receiver, turn):
        return np.arange(lengths[sender, receiver]) * (1 + sender) - 2**40 * receiver + turn

    def work(group):
        for turn in range(3):
            arrived = group.all_to_all([part(group.rank, to, turn) for to in range(3)])
            for sender, found in enumerate(arrived):
                np.testing.assert_array_equal(found, part(sender, group.rank, turn), strict=True)
        return group.bytes_sent

    assert on_ranks(3, work) == list(3 * 8 * (lengths.sum(axis=1) - lengths.diagonal() + 2))


@pytest.mark.parametrize("length", [0, 1, 128, 1001])
def test_every_rank_gets_the_same_sum(length):
    vectors = np.random.default_rng(0).normal(size=(length, 3)).T
    for found in on_ranks(3, lambda group: group.all_reduce(vectors[group.rank])):
        np.testing.assert_array_equal(found, vectors[0] + vectors[1] + vectors[2])


def test_each_of_eight_sends_under_twice_what_each_of_two_does():
    def work(group):
        group.all_reduce(np.ones(10_000, np.int64))
        return group.bytes_sent

    assert max(on_ranks(8, work)) < 2 * min(on_ranks(2, work))


class Rows(NamedTuple):
    flags: np.ndarray
    values: np.ndarray
    nodes: np.ndarray


def test_a_gathered_table_keeps_its_types():
    whole = Rows(np.arange(7) % 2 == 0, np.linspace(0, 1, 7), np.arange(-3, 4, dtype=np.int32))
    shares = [slice(0, 3), slice(3, 3), slice(3, 7)]
    for found in on_ranks(3, lambda g: g.all_gather(Rows(*(c[shares[g.rank]] for c in whole)))):
        for column, expected in zip(found, whole, strict=True):
            np.testing.assert_array_equal(column, expected, strict=True)


def test_a_rank_that_has_stopped_is_an_error_and_no_hang():
    with pytest.raises(ConnectionError):
        on_ranks(2, lambda group: group.rank or group.gather_texts("alone"))


def test_a_connection_without_a_key_is_not_taken_for_a_rank():
    def connect_by_mistake(addresses):
        host, port, _ = addresses[0].split()
        with socket.create_connection((host, int(port))) as other:
            other.sendall(b"GET /health HTTP/1.1\r\nHost: worker\r\n\r\n")

    found = on_ranks(2, lambda group: group.gather_texts(f"é{group.rank}"), connect_by_mistake)
    assert found == [["é0", "é1"]] * 2
