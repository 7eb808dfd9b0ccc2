"""Depth maps of triangles, and the shadows that they tell.

A screen vertex is (column, row, nearness), with pixel centres at whole numbers. Nearness is
positive, and linear across the screen: 1 / depth for a perspective view.
"""

import numpy as np

from relaywall.kernels.runtime import inline, kernel

# Beyond 76 degrees off the wall's normal little light is left, and the map would be all margin.
WIDEST_SLOPE = 4.0
TOLERANCE = 5e-4
_SEAM = 1e-7  # so that a pixel on a shared edge belongs to both faces, not to neither
_NARROW = 3  # pixels in a row that are quicker to test than to bound


@kernel("f4[:, ::1], i4[:, ::1], f4[:, ::1], i4[:, ::1]")
def rasterise(
    screen: np.ndarray, faces: np.ndarray, nearness: np.ndarray, owners: np.ndarray
) -> None:
    """Raise each pixel to its nearest face, and note that face unless `owners` is empty."""
    rows, columns = nearness.shape
    for face in range(len(faces)):
        a, b, c = np.uint32(faces[face, 0]), np.uint32(faces[face, 1]), np.uint32(faces[face, 2])
        top = max(np.ceil(min(screen[a, 1], screen[b, 1], screen[c, 1])), 0)
        bottom = min(np.floor(max(screen[a, 1], screen[b, 1], screen[c, 1])), rows - 1)
        left = max(np.ceil(min(screen[a, 0], screen[b, 0], screen[c, 0])), 0)
        right = min(np.floor(max(screen[a, 0], screen[b, 0], screen[c, 0])), columns - 1)
        if top > bottom or left > right:
            continue
        x, y, w = np.float64(screen[a, 0]), np.float64(screen[a, 1]), np.float64(screen[a, 2])
        bx, by, cx, cy = screen[b, 0] - x, screen[b, 1] - y, screen[c, 0] - x, screen[c, 1] - y
        area = bx * cy - by * cx
        if abs(area) < 1e-9:
            continue
        scale = 1 / area
        # The shares of b and c change by these steps from pixel to pixel.
        b_across, b_down, c_across, c_down = cy * scale, -cx * scale, -by * scale, bx * scale
        slope = b_across * (screen[b, 2] - w) + c_across * (screen[c, 2] - w)
        for row in range(np.uint32(top), np.uint32(bottom + 1)):
            at_b, at_c = b_down * (row - y) - b_across * x, c_down * (row - y) - c_across * x
            low, high = np.float64(left), np.float64(right)
            if right - left > _NARROW:
                low, high = _narrow(low, high, at_b, b_across)
                low, high = _narrow(low, high, at_c, c_across)
                low, high = _narrow(low, high, 1 - at_b - at_c, -b_across - c_across)
                if low > high:
                    continue
            base = w + at_b * (screen[b, 2] - w) + at_c * (screen[c, 2] - w)
            for column in range(np.uint32(np.ceil(low)), np.uint32(np.floor(high) + 1)):
                of_b, of_c = at_b + b_across * column, at_c + c_across * column
                inside = (of_b >= -_SEAM) & (of_c >= -_SEAM) & (of_b + of_c <= 1 + _SEAM)
                value = np.float32((base + slope * column) * inside)
                if len(owners) and value > nearness[row, column]:
                    owners[row, column] = face
                nearness[row, column] = max(value, nearness[row, column])


@inline
def _narrow(low: float, high: float, start: float, step: float) -> tuple[float, float]:
    """The part of a row where start + step * column is not negative."""
    start += _SEAM
    if step > 0:
        return max(low, -start / step), high
    if step < 0:
        return low, min(high, -start / step)
    return (low, high) if start >= 0 else (1.0, 0.0)


@kernel("f4[:, ::1], f4[::1], i8, f4[:, ::1], f4[::1]")
def project(
    vertices: np.ndarray, eye: np.ndarray, size: int, screen: np.ndarray, frame: np.ndarray
) -> None:
    """View vertices along +z, filling a square map; `frame` gets its first slopes and steps."""
    for index in range(len(vertices)):
        screen[index, 2] = nearness = np.float32(1) / (vertices[index, 2] - eye[2])
        screen[index, 0] = (vertices[index, 0] - eye[0]) * nearness
        screen[index, 1] = (vertices[index, 1] - eye[1]) * nearness
    for axis in range(2):
        low = high = screen[0, axis]
        for index in range(len(vertices)):
            low, high = min(low, screen[index, axis]), max(high, screen[index, axis])
        low, high = max(low, np.float32(-WIDEST_SLOPE)), min(high, np.float32(WIDEST_SLOPE))
        frame[2 + axis] = max(high - low, 1e-6) / size
        frame[axis] = low + frame[2 + axis] / 2
        scale = np.float32(1) / frame[2 + axis]
        for index in range(len(vertices)):
            screen[index, axis] = (screen[index, axis] - frame[axis]) * scale


@kernel("f4[:, ::1], f4[::1], f4[::1], f4[:, ::1], u1[::1]")
def find_unhidden(
    samples: np.ndarray, eye: np.ndarray, frame: np.ndarray, nearness: np.ndarray, seen: np.ndarray
) -> None:
    """Which samples, with position and normal in their first six rows, the map does not hide.

    A sample is compared where its own plane meets the pixel's ray, so no surface shades itself.
    """
    across, down, size = np.float32(1) / frame[2], np.float32(1) / frame[3], len(nearness)
    for index in range(len(seen)):
        x, y, z = samples[0, index] - eye[0], samples[1, index] - eye[1], samples[2, index] - eye[2]
        own = np.float32(1) / z
        column, row = np.rint((x * own - frame[0]) * across), np.rint((y * own - frame[1]) * down)
        nx, ny, nz = samples[3, index], samples[4, index], samples[5, index]
        towards = nx * (frame[0] + column * frame[2]) + ny * (frame[1] + row * frame[3]) + nz
        own = max(own, towards / (nx * x + ny * y + nz * z))
        inside = 0 <= column < size and 0 <= row < size
        seen[index] = not inside or own >= nearness[np.uint32(row), np.uint32(column)] * np.float32(
            1 - TOLERANCE
        )
