"""The edges between adjacent pixels."""

import math
from typing import Any

import numpy as np

from cvxplap.arrays import Floats, as_floats, as_number
from cvxplap.graphs.edges import EdgeList, check_edge_count

_MOST_CHANNELS = 4
_FLOOR = 1e-8  # keeps every pixel connected


def read_image(image: Any, channel_axis: Any) -> Floats:
    """Return the pixels, with their channels along a last axis."""
    check_edge_count(getattr(image, "size", 0) // _MOST_CHANNELS if isinstance(image, np.ndarray) else 0)
    pixels = as_floats(image, "image")
    if channel_axis == "auto":
        channel_axis = -1 if pixels.ndim > 2 and pixels.shape[-1] <= _MOST_CHANNELS else None
    pixels = pixels[..., None] if channel_axis is None else np.moveaxis(pixels, channel_axis, -1)
    if not 2 <= pixels.ndim <= 4 or not pixels.size:
        raise ValueError(
            f"image must have one to three axes besides its channels, not shape {np.shape(image)}."
        )
    if np.isinf(pixels).any():
        raise ValueError("image must be finite, with NaN for a missing pixel, but it holds an infinity.")
    check_edge_count((pixels.ndim - 1) * math.prod(pixels.shape[:-1]), "Scale the image down.")
    return pixels


def pixel_edges(pixels: Floats, contrast: float | None, smoothing: float) -> EdgeList:
    """Return the edges of `Graph.from_image`."""
    shape, smoothing = pixels.shape[:-1], as_number(smoothing, "smoothing", least=0)
    axes, nodes = range(len(shape)), np.arange(math.prod(shape), dtype=np.int32).reshape(shape)
    heads, tails = (np.concatenate([np.delete(nodes, end, axis).ravel() for axis in axes]) for end in (-1, 0))
    if contrast == math.inf:
        return nodes.size, heads, tails, np.ones(len(heads))
    unit = np.abs(pixels).max(initial=0, where=~np.isnan(pixels)) or 1.0  # squares stay in range
    pixels = _blurred(pixels / unit, smoothing)
    squares = np.concatenate([np.square(np.diff(pixels, axis=axis)).sum(axis=-1).ravel() for axis in axes])
    squares[missing := np.isnan(squares)] = 0
    if contrast is None:
        typical = math.sqrt(squares.sum() / max(len(squares) - missing.sum(), 1))
        scale = max(typical, 1e-12)  # a step below that is the blur's rounding
    else:
        scale = as_number(contrast, "contrast", above=0) / unit
    return nodes.size, heads, tails, np.maximum(np.exp(-squares / scale / scale), _FLOOR)


def _blurred(pixels: Floats, width: float) -> Floats:
    """Blur the known pixels among themselves."""
    from scipy.ndimage import gaussian_filter

    widths, missing = [width] * (pixels.ndim - 1) + [0], np.isnan(pixels)
    if not missing.any():
        return gaussian_filter(pixels, widths)
    shares = np.where(missing, np.nan, gaussian_filter(1.0 - missing, widths))
    return gaussian_filter(np.nan_to_num(pixels), widths) / shares


def pixel_places(shape: tuple[int, ...]) -> Floats:
    """Return (x, y, ...) for each pixel, with y upward, so that a picture of the graph stands upright."""
    places = np.indices(shape, float)[::-1]
    places[1:2] = places[1:2].max(initial=0) - places[1:2]
    return np.ascontiguousarray(places.reshape(len(shape), -1).T)
