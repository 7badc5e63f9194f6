"""Resizes. Each is a linear map along each axis, and is rewritten from that map."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tidlcheck.advice.rewrites import ops
from tidlcheck.advice.rewrites.registry import rewrite
from tidlcheck.advice.rewrites.site import NOTHING, Site, Value, require, require_few

_RULES = (
    "resize.mode resize.axis resize.downscale resize.scale-mismatch resize.scale-not-power-of-two "
    "resize.antialias resize.aspect-policy resize.coordinate-mode resize.nearest-mode resize.unit-output "
    "resize.linear-asymmetric resize.exclude-outside upsample.scales-attribute input.not-constant "
    "shape.too-many-dims fault.resize-sizes resize.align-corners resize.linear-stages"
)
Matrix = NDArray[np.float32]
_HALF = np.float32(0.5)


def _is_old(site: Site) -> bool:
    return site.op == "Upsample" or site.opset <= 10


def _scales(site: Site) -> list[float]:
    """The scale of each axis: as given, or the quotient of the sizes, as in the runtime."""
    position = 1 if _is_old(site) else 2
    given = site.attribute("scales")
    if given is None and site.has(position) and not site.has(3):
        given = site.array(position).ravel().tolist()
    require(len(site.shape) == site.x.rank)
    scales = [new / old for new, old in zip(site.shape, site.x.shape, strict=True)]
    require(site.attribute("keep_aspect_ratio_policy", "stretch") == "stretch")
    for axis, scale in zip(site.attribute("axes", range(len(scales))), given or (), strict=False):
        scales[axis] = scale
    return scales


def _sources(mode: str, old: int, new: int, scale: np.float32) -> NDArray[Any]:
    """Where each output lies in the input, in float32 as the runtime computes it."""
    require_few(new)
    places = np.arange(new, dtype=np.float32)
    if mode == "align_corners":
        return places * np.float32(old - 1) / np.float32(max(new - 1, 1))
    if mode == "pytorch_half_pixel" and new == 1:
        return places
    if mode == "half_pixel_symmetric":
        offset = old * _HALF * (1 - new / (scale * old))
        return np.asarray(offset + (places + _HALF) / scale - _HALF, np.float32)
    require(mode in ("half_pixel", "pytorch_half_pixel", "asymmetric", "tf_half_pixel_for_nn"))
    if mode == "asymmetric":
        return np.asarray(places / scale)
    return (places + _HALF) / scale - (0 if mode == "tf_half_pixel_for_nn" else _HALF)


def _matrix(
    mode: str,
    rounding: str,
    sources: NDArray[Any],
    old: int,
    steepness: float = 0,
    inside_only: bool = False,
) -> Matrix:
    matrix = ops.zero_matrix(len(sources), old)
    rows = np.arange(len(sources))
    below = np.floor(sources)
    if mode == "nearest":
        if rounding not in ("floor", "ceil"):  # runtimes differ on what is a tie
            off_tie = np.abs(sources - below - _HALF)
            require(not ((off_tie > 0) & (off_tie < 1e-5)).any())
        up = {
            "floor": sources < below,
            "ceil": sources > below,
            "round_prefer_ceil": sources - below >= _HALF,
        }
        taps = [(below + up.get(rounding, sources - below > _HALF), np.ones_like(sources))]
    elif mode == "linear":
        taps = [(below + step, 1 - np.abs(sources - below - step)) for step in (0, 1)]
    else:
        require(mode == "cubic")
        taps = [
            (below + step, _cubic(np.abs(sources - below - step), steepness))
            for step in (-1, 0, 1, 2)
        ]
    for places, weights in taps:
        counted = ((places >= 0) & (places < old)) | (not inside_only)
        np.add.at(matrix, (rows, places.clip(0, old - 1).astype(int)), weights * counted)
    normalised: Matrix = matrix / matrix.sum(axis=1, keepdims=True)
    return normalised


def _cubic(distance: NDArray[Any], a: float) -> NDArray[Any]:
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    far = a * (((distance - 5) * distance + 8) * distance - 4)
    return np.asarray(np.where(distance <= 1, near, far))


def _matrices(site: Site) -> dict[int, Matrix]:
    """The interpolation matrix of each axis that changes."""
    site.require_sizes_fixed()
    mode = site.attribute("mode", "nearest")
    old_form = _is_old(site)
    coordinates = (
        "asymmetric" if old_form else site.attribute("coordinate_transformation_mode", "half_pixel")
    )
    require(coordinates != "tf_crop_and_resize")  # it moves values at any scale
    matrices = {}
    for axis, (old, new, scale) in enumerate(
        zip(site.x.shape, site.shape, _scales(site), strict=True)
    ):
        require(not site.attribute("antialias") or scale == 1)
        rounding = (
            ("ceil" if scale < 1 else "floor") if old_form else site.attribute("nearest_mode", "")
        )
        if scale != 1:
            require(new != old)  # the runtime may then copy, or may not
            sources = _sources(coordinates, old, new, np.float32(scale))
            inside_only = mode == "cubic" and bool(site.attribute("exclude_outside"))
            matrices[axis] = _matrix(
                mode, rounding, sources, old, site.attribute("cubic_coeff_a", -0.75), inside_only
            )
    return matrices


@rewrite(
    "Resize Upsample",
    _RULES,
    "Gave a Resize constant scales, and modes that TIDL takes and that pick the same values",
    precedence=1,
)
def plain_resize(site: Site) -> Value:
    matrices = _matrices(site)
    x = site.x
    if not matrices:
        return x
    require(x.rank == 4 and set(matrices) == {2, 3})
    ratio = site.shape[3] // x.shape[3]
    require(site.shape[2:] == (ratio * x.shape[2], ratio * x.shape[3]))
    only_picks = all(np.isin(matrix, (0, 1)).all() for matrix in matrices.values())
    mode = "nearest" if only_picks else "linear"
    coordinates = "asymmetric" if mode == "nearest" or _is_old(site) else "half_pixel"
    for axis, matrix in matrices.items():
        sources = _sources(coordinates, x.shape[axis], site.shape[axis], np.float32(ratio))
        require(
            np.allclose(matrix, _matrix(mode, "floor", sources, x.shape[axis]), rtol=0, atol=1e-7)
        )
    scales = site.constant([1, 1, ratio, ratio])
    with site.judging("as it is"):
        if _is_old(site):
            require(site.opset >= 9)
            return site.emit(site.op, x, scales, shape=site.shape, mode=mode)
        region = NOTHING if site.opset >= 13 else site.constant([])
        modes = {
            "coordinate_transformation_mode": coordinates,
            "nearest_mode": "floor" if mode == "nearest" else None,
        }
        return site.emit("Resize", x, region, scales, shape=site.shape, mode=mode, **modes)


@rewrite(
    "Resize Upsample",
    _RULES,
    "Turned a Resize into slices, or a MatMul, for each axis",
    precedence=2,
)
def resize_by_axis(site: Site) -> Value:
    x = site.x
    # Shrinking first, and enlarging last, keeps the tensors between small.
    for axis, matrix in sorted(
        _matrices(site).items(), key=lambda item: len(item[1]) / item[1].shape[1]
    ):
        if np.isin(matrix, (0, 1)).all():
            x = ops.gather(site, x, axis, matrix.argmax(axis=1).tolist())
        else:
            x = ops.matmul_along(site, x, axis, matrix)
    return x
