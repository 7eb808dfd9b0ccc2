"""mitransient's render of a mesh under one laser point, for `renderer.py` to compare with.

Run it with a Python that has mitransient: path_traced.py MESH SAMPLES OUT.npz
"""

import sys
import time

import mitsuba as mi
import numpy as np

mi.set_variant("llvm_ad_mono")
import mitransient  # noqa: E402  (it needs the variant)

mesh, samples, out = sys.argv[1:]
white = {"type": "diffuse", "reflectance": 1.0}
film = {"width": 64, "height": 64, "temporal_bins": 512, "bin_width_opl": 0.006, "start_opl": 0.0}
meter = {
    "type": "nlos_capture_meter",
    "sampler": {"type": "independent", "sample_count": int(samples)},
    "sensor_origin": [-0.9, -0.15, 0.35],
    "film": {"type": "transient_hdr_film", "rfilter": {"type": "box"}, **film},
}
wall = mi.load_dict(
    {
        "type": "rectangle",
        "to_world": mi.ScalarTransform4f().scale([0.5, 0.5, 1]),
        "bsdf": white,
        "meter": meter,
    }
)
laser = mi.load_dict(
    {
        "type": "projector",
        "to_world": mi.ScalarTransform4f().translate([-1, 0.1, 0.4]),
        "irradiance": 1.0,
        "fov": 0.2,
    }
)
integrator = {
    "type": "transient_nlos_path",
    "max_depth": 3,
    "nlos_laser_sampling": True,
    "nlos_hidden_geometry_sampling": True,
    "account_first_and_last_bounces": False,
    "temporal_filter": "box",
}
hidden = {"type": "obj", "filename": mesh, "face_normals": True, "bsdf": white}
scene = mi.load_dict(
    {"type": "scene", "hidden": hidden, "wall": wall, "laser": laser, "integrator": integrator}
)
mitransient.nlos.focus_emitter_at_relay_wall_3dpoint(mi.Point3f(0, 0, 0), wall, laser)
np.array(mi.render(scene, spp=16)[1])  # compiles
start = time.perf_counter()
transient = np.array(mi.render(scene)[1])
np.savez(
    out, transient=transient.reshape(64, 64, 512, -1)[..., 0], seconds=time.perf_counter() - start
)
