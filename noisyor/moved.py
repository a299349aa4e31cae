"""Module paths that users' files hold, and where those modules are now.

A logged MLflow model imports the first, and pickles name the others. An entry stays for as long as
a release's stored data needs it, which is for ever. None is added only for a program's imports.
"""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "noisyor.pipeline.serving": "noisyor.pipeline.tracking.serving",
    "noisyor.pipeline.estimator": "noisyor.estimator",
    "noisyor.pipeline.model": "noisyor.topics.model",
    "noisyor.pipeline.matrices": "noisyor.matrices",
    "noisyor.pipeline.matrices.features": "noisyor.matrices.features",
}


class _Redirect(MetaPathFinder, Loader):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(MOVED[module.__name__])


def install() -> None:
    # First, or a moved package's own modules would be found, and run a second time.
    sys.meta_path.insert(0, _Redirect())
