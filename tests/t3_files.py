"""Photons of a scanned detector array, and PicoQuant T3 files of them, by the published layout."""

import struct

import numpy as np

from relaywall import Photons

TICK, _WRAP = 1e-8, 1024


def tagged(frames, dwell, lag=0, gap=40):
    """From (laser point, pixel, bin) counts. Marker 1 starts each frame; times are ticks."""
    rng, parts = np.random.default_rng(0), []
    for number, counts in enumerate(frames):
        start = gap + number * (dwell * len(counts) + gap)
        places = np.repeat(np.flatnonzero(counts), counts[counts > 0].astype(int))
        points, pixels, bins = np.unravel_index(places, counts.shape)
        ticks = start + lag + dwell * points + rng.integers(dwell, size=len(points))
        order = ticks.argsort()
        parts.append(Photons(bins[order], pixels[order], ticks[order], TICK, {1: [start]}))
    return Photons.joined(parts)


def write_t3(path, photons, bin_width):
    """HydraHarp's records: a flag, 6 bits of channel, 15 of delay and 10 of the pulse count."""
    marks = photons.markers[1]
    wraps = np.arange(_WRAP, photons.last_tick + 1, _WRAP)
    records = np.concatenate(
        [
            np.full(len(wraps), 0x7F << 25 | 1),
            0x41 << 25 | marks % _WRAP,
            photons.detectors << 25 | photons.bins << 10 | photons.ticks % _WRAP,
        ]
    )[np.concatenate([wraps, marks, photons.ticks]).argsort(kind="stable")]
    tags = {
        "Measurement_Mode": 3,
        "Measurement_SubMode": 0,
        "TTResultFormat_TTTRRecType": 0x01010304,
        "TTResultFormat_BitsPerRecord": 32,
        "TTResult_NumberOfRecords": len(records),
        "TTResult_SyncRate": round(1 / TICK),
        "MeasDesc_GlobalResolution": TICK,
        "MeasDesc_Resolution": bin_width,
    }
    with path.open("wb") as file:
        file.write(b"PQTTTR\0\0" + b"1.0.00\0\0")
        for name, value in tags.items():
            layout, kind = ("d", 0x20000008) if isinstance(value, float) else ("q", 0x10000008)
            file.write(struct.pack(f"<32siI{layout}", name.encode(), -1, kind, value))
        file.write(struct.pack("<32siIq", b"Header_End", -1, 0xFFFF0008, 0))
        file.write(records.astype("<u4").tobytes())
