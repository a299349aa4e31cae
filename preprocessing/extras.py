"""What needs the `tfds` extra says so before it imports anything."""

import os
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

from noisyor.errors import require


def require_tfds_extra(purpose: str, *modules: str) -> None:
    require(
        all(map(find_spec, modules)),
        f"{purpose} needs the tfds extra; in noisyor's folder, run `pip install '.[tfds]'`.",
    )


def import_tensorflow() -> Any:
    """Quietly, and without the GPU, whose memory TensorFlow would claim."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    import tensorflow

    with suppress(RuntimeError):  # A program that has started TensorFlow keeps its devices.
        tensorflow.config.set_visible_devices([], "GPU")
    return tensorflow
