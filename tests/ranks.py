"""A group of workers that are threads of this process."""

from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

from noisyor.training.process_group import ProcessGroup


class _Rank(ProcessGroup):
    def __init__(self, rank, queues):
        self.rank, self.size, self._queues = rank, len(queues), queues

    def all_to_all(self, parts):
        for inbox, part in zip(self._queues, parts, strict=True):
            inbox[self.rank].put(part.copy())
        return [queue.get(timeout=120) for queue in self._queues[self.rank]]


def run(size, work):
    """What `work(group)` returns on each rank."""
    queues = [[SimpleQueue() for _ in range(size)] for _ in range(size)]
    with ThreadPoolExecutor(size) as pool:
        return list(pool.map(work, (_Rank(rank, queues) for rank in range(size))))
