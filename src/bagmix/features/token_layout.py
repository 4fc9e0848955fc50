"""Where a vision network puts each patch in its output. It is measured, since no configuration states it.

Six regions of a probe picture are changed in turn. Under the right layout, the tokens that move are those of the
changed region, so each possible layout is scored by the correlation between the two.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

# Row and column in a 3 x 3 grid. None is on the diagonal, where a transposed layout would look right.
_REGIONS = ((0, 1), (0, 2), (1, 0), (1, 2), (2, 0), (2, 1))
_LEAST_CORRELATION = 0.3
_MOST_OTHER_TOKENS = 320
_LARGEST_STRIDE = 128


@dataclass(frozen=True)
class TokenLayout:
    """A feature map with its channels first or last, or a sequence with other tokens around the patches."""

    channels_first: bool = False
    leading: int = 0
    trailing: int = 0

    def patches(self, output: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """Rows x columns x features, from the output for a picture of this height and width."""
        if output.ndim == 3:
            return np.moveaxis(output, 0, 2) if self.channels_first else output
        tokens = output[self.leading : len(output) - self.trailing]
        for rows, columns in _grids(size):
            if rows * columns == len(tokens):
                return tokens.reshape(rows, columns, -1)
        raise ValueError("it does not give one token for each patch")


def measure_layout(network: Callable[[np.ndarray], np.ndarray], pixels: np.ndarray) -> TokenLayout:
    """`pixels` is the probe picture as the network takes it: channels x height x width."""
    size, plain = (pixels.shape[1], pixels.shape[2]), network(pixels)
    if not np.allclose(plain, network(pixels), atol=1e-3 * plain.std()):
        raise ValueError("it masks or shuffles its patches at random")
    changes = []
    for region in _REGIONS:
        down, across = (slice(at * side // 3, (at + 1) * side // 3) for at, side in zip(region, size, strict=True))
        changed = pixels.copy()
        changed[:, down, across] = pixels.min() + pixels.max() - pixels[:, down, across]
        changes.append(network(changed) - plain)

    def movement(feature_axis: int) -> np.ndarray:
        """Regions x tokens. Some tokens gather the whole picture and move at every change, so each is centred."""
        distances = np.array([np.linalg.norm(change, axis=feature_axis).ravel() for change in changes])
        return distances - distances.mean(axis=0)

    features_first, features_last = movement(0), movement(-1)

    def correlation(layout: TokenLayout, window: int) -> float:
        """The patches are taken to come in square groups, `window` on a side."""
        rows, columns = layout.patches(plain, size).shape[:2]
        if rows * columns == 1:  # a map of one cell has no order to get wrong
            return float(plain.ndim == 3)
        covered = np.array([np.outer(_in_third(down, rows), _in_third(across, columns)) for down, across in _REGIONS])
        covered = covered.reshape(-1, rows // window, window, columns // window, window).swapaxes(2, 3)
        covered = (covered - covered.mean(axis=0)).reshape(len(covered), -1)
        moved = features_first if layout.channels_first else features_last
        agreement = (moved[:, layout.leading :][:, : rows * columns] * covered).sum()
        return float(agreement / (np.linalg.norm(moved) * np.linalg.norm(covered) or 1))

    # Patches listed window by window are near enough to their places to pass, so those orders compete too.
    scores = {
        (layout, window): correlation(layout, window)
        for layout in _layouts(plain.shape, size)
        for window in _windows(*layout.patches(plain, size).shape[:2])
    }
    best, window = max(scores, key=scores.__getitem__, default=(TokenLayout(), 0))
    if window != 1 or not scores[best, window] >= _LEAST_CORRELATION:
        raise ValueError("its output does not follow the picture's patches, row by row")
    return best


def _windows(rows: int, columns: int) -> list[int]:
    return [1, *(side for side in range(2, columns) if rows % side == columns % side == 0)]


def _layouts(shape: tuple[int, ...], size: tuple[int, int]) -> Iterator[TokenLayout]:
    if len(shape) == 3:
        yield from (TokenLayout(channels_first=True), TokenLayout())
    elif len(shape) == 2:
        for others in sorted({shape[0] - rows * columns for rows, columns in _grids(size)}):
            if others <= _MOST_OTHER_TOKENS:
                yield from (TokenLayout(False, leading, others - leading) for leading in range(others + 1))


def _grids(size: tuple[int, int]) -> Iterator[tuple[int, int]]:
    """The rows and columns of square patches of each size, with the picture's remainder cut off, and then padded."""
    height, width = size
    strides = range(1, min(_LARGEST_STRIDE, height, width) + 1)
    yield from ((height // stride, width // stride) for stride in strides)
    yield from ((-(-height // stride), -(-width // stride)) for stride in strides)


def _in_third(third: int, n_cells: int) -> np.ndarray:
    """How much of each of a line's cells lies in that third of the line."""
    return np.diff(np.clip(np.arange(n_cells + 1), third * n_cells / 3, (third + 1) * n_cells / 3))
