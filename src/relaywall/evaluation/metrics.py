"""Scores of a picture against the truth. Images run from 0 to 1; depth is NaN off the surface."""

from collections.abc import Callable

import numpy as np
from scipy.ndimage import distance_transform_edt, gaussian_filter, zoom

from relaywall.analysis.agreement import correlation, fine_part

_BEST_PSNR = 50.0


def scaled_to_one(image: np.ndarray) -> np.ndarray:
    return image / (image.max() or 1)


def psnr(image: np.ndarray, truth: np.ndarray) -> float:
    """Decibels over the whole frame, at most 50, so that an empty scene cannot rule a mean.

    >>> round(psnr(np.full((4, 4), 0.1), np.zeros((4, 4))), 3)
    20.0
    """
    return float(
        -10 * np.log10(np.maximum(np.mean((image - truth) ** 2), 10 ** (-_BEST_PSNR / 10)))
    )


def ssim(image: np.ndarray, truth: np.ndarray) -> float:
    """Wang et al.'s: a Gaussian window of deviation 1.5, on (y, x) or (y, x, RGB)."""
    from skimage.metrics import structural_similarity

    return float(
        structural_similarity(
            image.astype(float),
            truth.astype(float),
            data_range=1,
            gaussian_weights=True,
            use_sample_covariance=False,
            channel_axis=-1 if image.ndim == 3 else None,
        )
    )


def depth_rmse(depth: np.ndarray, truth: np.ndarray, guess: float) -> float:
    """Metres over the whole true foreground; NaN if there is none.

    A pixel that was missed takes the nearest depth that was found, or else `guess`.
    """
    foreground, missed = np.isfinite(truth), np.isnan(depth)
    if not foreground.any():
        return np.nan
    if missed.all():
        depth = np.full_like(truth, guess)
    else:
        depth = depth[
            tuple(distance_transform_edt(missed, return_distances=False, return_indices=True))
        ]
    return float(np.sqrt(np.mean((depth - truth)[foreground] ** 2)))


def iou(depth: np.ndarray, truth: np.ndarray) -> float:
    """Of the two silhouettes; 1 if both are empty."""
    found, foreground = np.isfinite(depth), np.isfinite(truth)
    union = (found | foreground).sum()
    return float((found & foreground).sum() / union) if union else 1.0


def likeness(image: np.ndarray, reference: np.ndarray) -> float:
    """Correlation after a blur of 1/64 of the frame; 0 for a blank image."""
    return correlation(*(gaussian_filter(each, len(reference) / 64) for each in (image, reference)))


def blurred_likeness(
    image: np.ndarray, reference: np.ndarray, measure: Callable[..., float] = likeness
) -> float:
    """A measure at the blur of the image that suits it best, so that sharpness is no fault."""
    return max(
        measure(gaussian_filter(image, share * len(image)), reference)
        for share in np.linspace(0, 0.06, 7)
    )


def detail(image: np.ndarray, reference: np.ndarray) -> float:
    """`likeness` without the coarse shape, so that a blob in the right place scores low."""
    if image.shape != reference.shape:
        image = zoom(image, np.divide(reference.shape, image.shape), order=1)
    return correlation(fine_part(image), fine_part(reference))


def calibration_error(answers: np.ndarray, groups: int = 5) -> float:
    """From rows of (stated chance, right): the mean gap between them, in groups of like chance.

    >>> round(calibration_error(np.array([[0.9, 1], [0.9, 0]]), 1), 3)
    0.4
    """
    parts = np.array_split(answers[answers[:, 0].argsort()], groups)
    return float(
        sum(abs(each[:, 0].sum() - each[:, 1].sum()) for each in parts) / max(len(answers), 1)
    )
