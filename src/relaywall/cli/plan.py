"""`relaywall plan`."""

from pathlib import Path

from relaywall.cli.console import say
from relaywall.cli.flags import ExperimentFlags, Seed, parsed_options, typed
from relaywall.cli.objects import posed_object
from relaywall.cli.results import result_names, save_and_report
from relaywall.io.outputs import require_writable
from relaywall.io.result_folder import fingerprint
from relaywall.pipeline import planning
from relaywall.simulate.experiment import Experiment


def plan(
    scene: str | None = None,
    /,
    *,
    out: Path = Path("out/plan"),
    seed: Seed = 0,
    device: str = "auto",
    setup: ExperimentFlags = None,
) -> None:
    """The photons, resolution and exposure to expect of a confocal rig, and a simulated picture.

    Parameters
    ----------
    scene
        A mesh file, or a built-in class like chair. By default, a letter F.
    out
        The folder for the simulated result.
    seed
        The seed of the noise, and of a built-in object.
    device
        auto, cpu, cuda or cuda:N.
    """
    import numpy as np

    options = parsed_options(typed(setup), Experiment.options())
    require_writable(out, result_names(), "result")
    parts = scene and posed_object(np.random.default_rng(seed), scene, None, None, None, None)
    found = planning.plan([*parts] if parts else None, seed=seed, device=device, **options)
    rig, known = found.experiment, Experiment.options()
    if assumed := [f"{k} {known[k].typed(v)}" for k, v in rig.values().items() if k not in options]:
        say(f"assumed: {', '.join(assumed)}")
    say(
        f"photons a point: {_rounded(found.photons)} from the object, "
        f"and {_rounded(found.ambient)} of ambient light"
    )
    say(
        f"resolution at best: {100 * found.resolution:.2g} cm across, "
        f"{100 * found.depth_resolution:.2g} cm in depth"
    )
    say(f"signal-to-noise ratio of a resolution cell: {found.snr:.3g}")
    say(
        f"exposure needed, for a ratio of {planning.WANTED_SNR:g}: "
        f"{_rounded(1e3 * found.dwell_needed)} ms a point, "
        f"{_rounded(found.dwell_needed * rig.points**2)} s in all"
    )
    for note in found.notes:
        say(note)
    say(f"simulated, at {1e3 * rig.dwell:g} ms a point: {found.capture.summary()}")
    origin = fingerprint([], (scene, rig, seed))
    save_and_report(found.result, out, "A simulation of the plan", {"measurement": origin})


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.2g}"
