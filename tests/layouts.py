"""Writing a capture in each lab's published layout, independently of the readers."""

import io

import h5py
import numpy as np
from scipy.io import savemat

from relaywall.core.units import LIGHT_SPEED


def mat5(path, content):
    savemat(path, content, do_compression=True)


def mat5_plain(path, content):
    savemat(path, content)


def mat73(path, content):
    def store(group, values):
        for name, value in values.items():
            if isinstance(value, dict):
                store(group.create_group(name), value)
            else:
                group[name] = np.atleast_2d(value).T

    with h5py.File(path, "w", userblock_size=512) as file:
        store(file, content)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def hdf5(path, content):
    with h5py.File(path, "w") as file:
        file.update(content)


def in_memory(save, array):
    save(stream := io.BytesIO(), array)
    return stream.getvalue()


def by_x_then_y(array):
    """(row, column, ...) to [x, y, ...], both growing with the index."""
    return array[::-1, ::-1].swapaxes(0, 1)


def with_legs(capture, laser_origin, sensor_origin):
    """(n, time) histograms delayed by their legs, to the nearest bin."""
    laser, sensor = capture.scan.pairs
    legs = np.linalg.norm(laser - laser_origin, axis=1) + np.linalg.norm(
        sensor - sensor_origin, axis=1
    )
    delays = np.rint(legs / capture.time.bin_length).astype(int)
    rows = np.zeros((len(legs), capture.time.bins + delays.max()), np.float32)
    np.put_along_axis(rows, delays[:, None] + np.arange(capture.time.bins), capture.rows, 1)
    return rows


# Each writer takes a (row, column, time) capture: confocal, over 2 m and at 32 ps, unless the
# layout can say otherwise.


def stanford_lct(path, capture, save):
    fine = np.repeat(capture.histograms, 8, -1) / 8
    save(path, {"rect_data": fine[:, ::-1].swapaxes(0, 1), "width": 1.0})


def stanford_fk(path, capture, save):
    rows, columns, bins = capture.histograms.shape
    delays = np.random.default_rng(0).integers(0, 640, (rows, columns))
    raw = np.zeros((rows, columns, 640), np.float32)
    places = (delays[..., None] + np.arange(bins)) % 640
    np.put_along_axis(raw, places, capture.histograms[::-1, ::-1], 2)
    save(path, {"meas": raw})
    save(path.with_name("tof.mat"), {"tofgrid": delays * 32.0})


def lfe(path, capture, save):
    save(path, {"measlr": capture.histograms})


def nlost(path, capture, save):
    save(path, {"final_meas": capture.histograms})


def long_range(path, capture, save):
    instrument = {"timeRes": 32e-12, "width": 1.0, "radius": 0.01, "pulsewidth": 70.0}
    save(path, {"sig_in": capture.histograms, **instrument})


def cmu(path, capture, save):
    def turned(points):
        return (points[::-1].swapaxes(0, 1) * [-1, 1, 1] + [0, 0, 1.08]).reshape(-1, 3)

    fields = {"transient": capture.histograms[::-1].swapaxes(0, 1), "delta": 32e-12 * LIGHT_SPEED}
    points = turned(capture.scan.sensor)
    save(path, {"NLOSDATA": {**fields, "l": points, "s": points, "name": np.uint8(1)}})


def rsd(path, capture, save):
    lattice = capture.scan.lattice
    index = (lattice.fixed_point[:2] - [lattice.x[-1], lattice.y[-1]]) / lattice.pitch[0] + 1
    geometry = {
        "sampling_spacing": lattice.pitch[0],
        "SPAD_index": index,
        "aperturefullsize": [1, 1],
    }
    save(
        path,
        {"rect_data": by_x_then_y(capture.histograms), "ts": capture.time.bin_width, **geometry},
    )


def phasor_field(path, capture, save):
    """With the scene towards -z, and the scanned end as the laser."""

    def turned(points):
        return np.reshape(points, (-1, 3)) * [-1, 1, -1] + [0, 0, 0.5]

    fixed_origin, scanned_origin = np.array([-1, 0.1, 0.6]), np.array([-1.1, 0, 0.5])
    rows = with_legs(capture, fixed_origin, scanned_origin)[:, 100:]
    dataset = {
        "data": rows[:, None],
        "deltat": capture.time.bin_length,
        "t0": 100 * capture.time.bin_length,
        "laserPos": turned(capture.scan.sensor),
        "cameraPos": turned(capture.scan.lattice.fixed_point),
        "laserOrigin": turned(scanned_origin),
        "cameraOrigin": turned(fixed_origin),
    }
    save(
        path,
        {"dataset": dataset, "minimalpos": turned([-1, -1, 0.2]), "maximalpos": turned([1, 1, 2])},
    )


def zaragoza(path, capture, colour=True, reverse=False):
    def turned(points):
        return np.stack([points[..., 0], -points[..., 2], points[..., 1]], 0)

    origin, scan = np.array([0.1, 0, 0.3]), capture.scan
    rows = with_legs(capture, origin, origin)
    data = np.moveaxis(rows.reshape(*scan.shape, -1), -1, 0)[:, None]
    data = np.concatenate([0 * data, 0.75 * data, 0.25 * data], 1)
    laser = scan.laser
    if not scan.is_confocal:
        data, laser = data[..., None, None], scan.lattice.fixed_point.reshape(1, 1, 3)
    arrays = {
        "data": data[None] if colour else data,
        "cameraGridPositions": turned(scan.sensor),
        "laserGridPositions": turned(laser),
    }
    scalars = {"deltaT": capture.time.bin_length, "t0": 0, "t": rows.shape[1]}
    places = {
        "cameraPosition": origin,
        "laserPosition": origin,
        "hiddenVolumePosition": np.array([0, 0, 1]),
    }
    arrays = {name: array.T if reverse else array for name, array in arrays.items()}
    hdf5(path, arrays | scalars | {name: turned(place) for name, place in places.items()})
