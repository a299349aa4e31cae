"""Pictures of features. Black is a probability of 1."""

import io
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from noisyor.errors import require
from noisyor.network.arrays import Bools, Floats, Ints

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TILES_ACROSS = 8
_MOST_TILES = 64
_MOST_LABELS = 60
_TILE_INCHES = 1.1


def check_shape(shape: tuple[int, ...], n_cells: int) -> None:
    require(
        len(shape) == 2 and min(shape) >= 1 and shape[0] * shape[1] == n_cells,
        f"A picture of {' by '.join(map(str, shape))} does not hold a feature's {n_cells} cells.",
    )


def draw_features(
    probabilities: Floats,
    counts: Ints,
    shape: tuple[int, int] | None = None,
    names: Sequence[str] | None = None,
) -> "Figure":
    """The features that are used: as tiles if they are images, and otherwise one to a line."""
    from matplotlib.figure import Figure

    used = probabilities[: max(1, int((counts > 0).sum()))]
    if shape is not None:
        check_shape(shape, used[0].size)
        used = used.reshape(len(used), *shape)
    if used.ndim == 2:
        figure = Figure((9, min(2.2 + 0.2 * len(used), 12)), layout="constrained")
        _draw_lines(figure.subplots(), used, names)
        return figure
    n_tiles = min(len(used), _MOST_TILES)
    down, across = -(-n_tiles // _TILES_ACROSS), min(n_tiles, _TILES_ACROSS)
    figure = Figure((1.2 * _TILE_INCHES * across, 1.4 * _TILE_INCHES * down), layout="constrained")
    for index in range(n_tiles):
        axes = figure.add_subplot(down, across, index + 1)
        _draw_tile(axes, used[index])
        axes.set_title(f"{index}: {counts[index]:,} uses", fontsize=8)
    return figure


def draw_rows(rows: Mapping[str, Floats | Bools]) -> "Figure":
    """A labelled row of tiles for each stack of images."""
    from matplotlib.figure import Figure

    across = max(1, *map(len, rows.values()))
    size = (0.7 * _TILE_INCHES * across + 0.5, 0.9 * _TILE_INCHES * len(rows))
    figure = Figure(size, layout="constrained")
    for down, (label, images) in enumerate(rows.items()):
        for index, image in enumerate(images):
            axes = figure.add_subplot(len(rows), across, down * across + index + 1)
            _draw_tile(axes, image)
            axes.set_ylabel("" if index else label, fontsize=8)
    return figure


def as_png(figure: "Figure") -> bytes:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=90)
    return picture.getvalue()


def _draw_tile(axes: Any, image: Floats | Bools) -> None:
    axes.imshow(image, cmap="Greys", vmin=0, vmax=1)
    axes.set(xticks=[], yticks=[])


def _draw_lines(axes: Any, features: Floats, names: Sequence[str] | None) -> None:
    axes.imshow(features, cmap="Greys", vmin=0, vmax=1, aspect="auto")
    axes.set(xlabel="Column", ylabel="Feature")
    axes.locator_params(integer=True, min_n_ticks=1)
    if names and len(names) <= _MOST_LABELS:
        labels = ["".join(filter(str.isprintable, name))[:16] for name in names]
        axes.set_xticks(range(len(names)), labels, rotation=90, fontsize=7, parse_math=False)
