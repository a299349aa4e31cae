"""`python -m tests.fuzzing PARSER[,PARSER] FOLDER [libFuzzer's flags]`, guided by coverage.

FOLDER keeps the inputs that reached new code, and under `faults` one input for each kind of fault.
"""

import sys
import tempfile
import traceback
import warnings
import zlib
from pathlib import Path

import atheris

_PARSING = (
    *("noisyor.preprocessing.reading", "noisyor.preprocessing.graph.user_network"),
    *("noisyor.mbest.uai", "noisyor.mbest.tokens", "noisyor.pipeline.config"),
    *("noisyor.pipeline.run", "noisyor.storage", "noisyor.network.files"),
    *("noisyor.topics.m", "noisyor.topics.names", "noisyor.training.checkpoints"),
    *("noisyor.preprocessing.shards", "noisyor.topics.spelt"),
)
# Atheris never frees the result of a traced comparison of arrays, so only branches count here.
_CHECKING_ARRAYS = ("noisyor.network.structure", "noisyor.network.network")


def instrument():
    """Only the parsers: Numba cannot compile a function that counts its branches."""
    for name, module in list(sys.modules.items()):
        own = list(vars(module).values()) if name.startswith(_PARSING + _CHECKING_ARRAYS) else []
        members = [m for v in own if isinstance(v, type) for m in vars(v).values()]
        for member in [*own, *members]:
            function = getattr(member, "__func__", member)
            if type(function) is type(instrument) and function.__module__ == name:
                function.__code__ = atheris.patch_code(function.__code__, name.startswith(_PARSING))


def main():
    from noisyor import InputError
    from tests.fuzzing.targets import TARGETS

    names, kept = sys.argv[1].split(","), Path(sys.argv[2])
    instrument()
    warnings.simplefilter("error")
    for part in ("inputs", "faults"):
        (kept / part).mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(dir=kept))
    targets = [TARGETS[name](Path(tempfile.mkdtemp(dir=scratch))) for name in names]
    for at, target in enumerate(targets):
        for number, seed in enumerate(target.seeds):
            (kept / f"inputs/seed-{at}-{number}").write_bytes(bytes([at]) + seed)

    def attempt(data):
        at = sum(data[:1]) % len(targets)
        try:
            targets[at](data[1:])
        except InputError:
            pass
        except Exception as error:
            frames = [f for f in traceback.extract_tb(error.__traceback__) if "/noisyor/" in f[0]]
            kind = repr((type(error), frames[-1][:2] if frames else None))
            fault = kept / f"faults/{names[at]}-{zlib.crc32(kind.encode()):08x}"
            if not fault.exists():
                fault.write_text(f"{data[1:]!r}\n{traceback.format_exc()}", errors="replace")

    caps = [
        "-timeout=10",
        "-rss_limit_mb=1000",
        "-max_len=4096",
        f"-artifact_prefix={kept}/faults/",
    ]
    atheris.Setup([sys.argv[0], str(kept / "inputs"), *caps, *sys.argv[3:]], attempt)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
