"""Scenes with known answers, and ways to read a result."""

import numpy as np
from scatterers import render_scatterers
from scipy.ndimage import gaussian_filter, zoom

from relaywall import Scan, TimeAxis
from relaywall.core.scan import lattice_points
from relaywall.simulate.detector import Detector

TIME = TimeAxis(32e-12, 256)


def patch(x, y, z, width, height=None):
    across, up = (np.arange(-size / 2, size / 2 + 1e-9, 0.008) for size in (width, height or width))
    return np.stack(np.meshgrid(across, up, 0), -1).reshape(-1, 3) + np.array([x, y, z])


def ell(z=0.5):
    """An off-centre L, which every flip and transposition changes."""
    return np.concatenate([patch(0.2, 0.1, z, 0.06, 0.3), patch(0.1, -0.02, z, 0.14, 0.06)])


def counted_ell(rows=24, columns=28, wall_size=(1.0, 0.8), photons=2000, **detector):
    clean = render_scatterers(ell(), Scan.confocal(rows, columns, wall_size), TIME)
    return Detector(photons=photons, ambient=50, **detector).record(clean, seed=0)


def scans():
    """One of each kind, none of them square or centred on the target."""
    generator = np.random.default_rng(0)
    lattice = lattice_points(27, 35, (1.0, 0.9)) + np.array([0.05, -0.03, 0])
    scattered = np.pad(generator.uniform(-0.5, 0.5, (2, 900, 2)), [(0, 0), (0, 0), (0, 1)])
    curved = lattice + np.array([0, 0, 0.4]) * lattice[..., :1] ** 2
    coarse = lattice_points(7, 6, 1.0).reshape(-1, 3)
    return {
        "confocal": Scan(lattice, lattice),
        "shuffled": Scan(*[generator.permutation(lattice.reshape(-1, 3))] * 2),
        "fixed laser": Scan([0.213, -0.117, 0], lattice),
        "fixed sensor outside": Scan(lattice, [0.7, 0.1, 0]),
        "scattered": Scan(*scattered),
        "curved": Scan(curved, curved),
        "exhaustive": Scan(coarse[:, None], coarse * 0.9),
    }


def brightest(result):
    row, column = np.unravel_index(result.image.argmax(), result.image.shape)
    return np.array([result.x[column], result.y[row], result.depth[row, column]])


def pixel(result, x, y=0):
    return np.abs(result.y - y).argmin(), np.abs(result.x - x).argmin()


def peak_near(result, x, y, reach=0.1):
    return result.image[np.ix_(abs(result.y - y) < reach, abs(result.x - x) < reach)].max()


def bright_depth(result):
    return np.nanmedian(result.depth[result.image > 0.5 * result.image.max()])


def likeness(a, b):
    return np.corrcoef(a.ravel(), b.ravel())[0, 1]


def resized(image, side):
    return zoom(image, np.divide(side, image.shape), order=1)


def relative_error(a, b):
    a, b = np.asarray(a), np.asarray(b)
    return np.linalg.norm(a - b) / (np.linalg.norm(b) or 1)


def truth_of(points, result, blur=0.7):
    half = (result.x[0] - result.x[1]) / 2
    edges = [np.append(axis[::-1] - half, axis[0] + half) for axis in (result.y, result.x)]
    return gaussian_filter(np.histogram2d(points[:, 1], points[:, 0], edges)[0][::-1, ::-1], blur)
