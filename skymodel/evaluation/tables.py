"""The results as tables with readable names, for the terminal and for the report."""

from dataclasses import dataclass

from skymodel.evaluation.results import Comparison, Memorisation, Perceptual, Results

BASELINE = "Training sky"
LABELS = {
    "irradiance_stops": "Irradiance (stops)",
    "diffuse_stops": "Diffuse irradiance (stops)",
    "irradiance_lux": "Irradiance (lux)",
    "diffuse_lux": "Diffuse irradiance (lux)",
    "sun_share": "Sun's share of the light",
    "dynamic_range_stops": "Dynamic range (stops)",
    "light_direction_deg": "Mean light direction (°)",
    "sun_direction_deg": "Highlight's angle from the sun (°)",
    "log_radiance_stops": "Log radiance (stops)",
    "log_radiance_fitted_stops": "Fitted log radiance (stops)",
    "intersection": "Intersection ↑",
    "correlation": "Correlation ↑",
    "chi_square": "χ² ↓",
    "chi_square_alt": "Alternative χ² ↓",
    "emd": "Earth mover's distance ↓",
    "kld": "Kullback-Leibler ↓",
}
_SECTIONS = {
    "lighting": (
        "Lighting errors",
        "Mean absolute errors; lower is better. The last column answers each real sky with the "
        "training sky most like it in sun and cover, which shows how much weather varies.",
    ),
    "linear_histogram": (
        "DeepSky's histograms",
        "Pixel counts in 1,000 bins of luminance from 0 to 100.",
    ),
    "log_histogram": (
        "Logarithmic histograms",
        "Solid angle in bins of a quarter stop. The earth mover's distance is in stops.",
    ),
}


@dataclass(frozen=True)
class Table:
    title: str
    caption: str
    columns: tuple[str, ...]
    rows: list[tuple[str, ...]]
    """Each starts with its label."""


def headline(results: Results) -> str:
    return (
        f"{results.model} at {results.resolution} px after {results.kimg:.1f} kimg, judged on "
        f"{len(results.skies)} {'held-out' if results.held_out else 'training'} "
        f"{'sky' if len(results.skies) == 1 else 'skies'} of {results.pyramid}"
    )


def tables(results: Results) -> dict[str, Table]:
    mean, perceptual = results.mean, results.perceptual
    found = {"light": _light(mean)} | {name: _section(mean, name) for name in _SECTIONS}
    if perceptual and perceptual.domes:
        found["realism"] = _realism(perceptual)
    return found | {name: _memorisation(each) for name, each in results.memorisation.items()}


def as_text(results: Results) -> str:
    lines = [f"{results.run}: {headline(results)}."]
    for table in tables(results).values():
        lines.append("")
        for label, *cells in [(table.title, *table.columns), *table.rows]:
            indented = label if label == table.title else f"  {label}"
            lines.append(f"{indented:<44}" + "".join(f"{cell:>15}" for cell in cells))
    return "\n".join([*lines, *(f"\n{note}" for note in results.notes)])


def _row(label: str, *figures: float | None) -> tuple[str, ...]:
    return label, *map(_number, figures)


def _number(figure: float | None) -> str:
    if figure is None:
        return "–"
    return f"{figure:,.0f}" if abs(figure) >= 100 else f"{figure:.3g}"


def _light(mean: Comparison) -> Table:
    rows = [
        _row(LABELS[name], real, mean.generated_light[name])
        for name, real in mean.real_light.items()
    ]
    caption = "Means over the part of each dome that the real sky shows, with the whole sun."
    return Table("Light", caption, ("Real", "Model"), rows)


def _section(mean: Comparison, section: str) -> Table:
    baseline = mean.baseline[section] if mean.baseline else {}
    rows = [_row(LABELS[name], x, baseline.get(name)) for name, x in mean.model[section].items()]
    return Table(*_SECTIONS[section], ("Model", BASELINE), rows)


def _realism(perceptual: Perceptual) -> Table:
    rows = []
    for name, realism in ("Domes", perceptual.domes), ("Patches", perceptual.patches):
        if realism:
            both = realism.model, realism.baseline
            counts = (f"{x.real_samples} + {x.other_samples}" if x else "–" for x in both)
            rows += [
                _row(f"{name}: KID", *(x.kid if x else None for x in both)),
                _row(f"{name}: FID", *(x.fid if x else None for x in both)),
                (f"{name}: samples, at {realism.input_size} px", *counts),
            ]
    caption = (
        "From the real skies, on tone-mapped pictures; lower is better. FID grows as samples get "
        "fewer, and neither figure sees the sun's strength. "
        "The training skies are not matched to the real ones in sun or cover."
    )
    return Table(f"KID and FID ({perceptual.network})", caption, ("Model", BASELINE), rows)


def _memorisation(found: Memorisation) -> Table:
    rows = [
        _row(
            "Distance to the nearest training sky",
            found.generated_to_training,
            found.held_out_to_training,
        ),
        _row("Share that are copies", found.generated_copies, found.held_out_copies),
        _row("Training sky to its nearest sample", found.training_to_generated, None),
        _row("Share of training skies covered", found.coverage, None),
        _row("Samples", found.generated_samples, found.held_out_samples),
    ]
    caption = (
        f"Medians, against {found.training_skies} training skies turned {found.orientations} ways. "
        "A copy is far nearer to one training sky than to its mirror image or to any other group."
    )
    return Table(f"Memorisation ({found.measure})", caption, ("Model", "Held-out sky"), rows)
