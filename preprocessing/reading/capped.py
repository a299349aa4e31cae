"""A library that cannot bound its own memory, in a process of its own.

The script reads its limit from its first argument. A crash of it is then a refusal of the file.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

MOST_MEMORY = 900_000_000
# Each thread, and each arena of Arrow's usual allocator, would count against the limit.
_FRUGAL = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "ARROW_DEFAULT_MEMORY_POOL": "system",
}


class Script(NamedTuple):
    process: subprocess.Popen[bytes]
    requests: IO[bytes]
    replies: IO[bytes]
    faults: IO[bytes]

    def send(self, content: bytes) -> None:
        with suppress(BrokenPipeError):  # `failure` will say why.
            self.requests.write(content)
            self.requests.flush()

    def failure(self) -> str | None:
        """Wait for its end. The cause is its last line, or "limit" if it ran out of something."""
        if not (status := self.process.wait()):
            return None
        self.faults.seek(0)
        printed = self.faults.read(10_000).decode(errors="replace").strip()
        is_spent = any(sign in printed.lower() for sign in ("memory", "alloc"))
        if is_spent or (status < 0 and not printed):
            return "limit"
        return printed.rpartition("\n")[2][:200]


@contextmanager
def running(name: str, *arguments: str) -> Iterator[Script]:
    path = Path(__file__).with_name("scripts") / f"{name}.py"
    command = [sys.executable, "-P", str(path), str(MOST_MEMORY), *arguments]
    pipe = subprocess.PIPE
    with tempfile.TemporaryFile() as faults:
        process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=faults, env=os.environ | _FRUGAL
        )
        assert process.stdin
        assert process.stdout
        try:
            yield Script(process, process.stdin, process.stdout, faults)
        finally:
            process.kill()
            with suppress(BrokenPipeError):
                process.stdin.close()
            process.stdout.close()
            process.wait()
