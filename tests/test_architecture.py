"""The layout of docs/architecture.md holds."""

import ast
import graphlib
import subprocess
import sys
from pathlib import Path
from pkgutil import resolve_name

import pytest

import skyprep

ROOT = Path(__file__).parents[1]
# Each imports only those before it.
ORDER = {
    "skyprep": """errors support colour geometry provenance metadata radiance_map preview sky image
        formats batch identity camera capture domes pyramid render simulate inspection cli
        __main__""".split(),
    "skymodel": """hardware encoding settings training_skies cloud_mask presets controls scenes nn
        data objectives models storage run training synthesis evaluation studio cli
        __main__""".split(),
}
SHARED_PLUMBING = ("skyprep.support.", "skyprep.cli.framework", "skyprep.cli.options")
# The paths that the manual of 0.1.0 showed.
RELEASED = """skymodel.evaluation.api.evaluate skymodel.evaluation.report.write_report
    skymodel.run.load_model skymodel.studio.server.serve skymodel.synthesis.render.Render
    skymodel.training.api.train skyprep.camera.apply.to_dome skyprep.camera.calibration.calibrate
    skyprep.camera.file.Camera skyprep.camera.file.Filter skyprep.camera.file.Lens
    skyprep.camera.file.load_camera skyprep.capture.develop.merge_bracket
    skyprep.capture.merge.merge_folder skyprep.domes.reproject_files skyprep.formats.exr.write_exr
    skyprep.formats.read.read_header skyprep.formats.read.read_sky
    skyprep.geometry.directions.Direction skyprep.geometry.projections.LatLong
    skyprep.geometry.projections.Stereographic skyprep.image.reproject
    skyprep.inspection.survey.inspect skyprep.pyramid.build.build_pyramid
    skyprep.pyramid.reader.Pyramid skyprep.simulate.clouds.cloud_density skyprep.simulate.day.Day
    skyprep.simulate.day.simulate_day skyprep.simulate.dng.write_bracket
    skyprep.simulate.sensor.Sensor skyprep.simulate.sensor.Shot skyprep.simulate.sky.analytic_sky
    skyprep.sky.analysis.analyse skyprep.sky.clouds.cloud_probability
    skyprep.sky.cosine.cosine_distance_map skyprep.sky.disc.add_sun skyprep.sky.disc.sun_disc
    skyprep.sky.ephemeris.sun_position skyprep.sky.illuminance.illuminance
    skyprep.sky.timelapse.fixed_obstacles""".split()
FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): path
    for package in ORDER
    for path in (ROOT / package).rglob("*.py")
    if path.name != "__init__.py"
}


def imports_of(module):
    """Return what a module takes from the project, inside functions too, as dotted names."""
    names = []
    for node in ast.walk(ast.parse(FILES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            names += [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
    return [name for name in names if name.split(".")[0] in ORDER]


IMPORTS = {module: imports_of(module) for module in FILES}


def test_packages_import_one_way():
    wrong = []
    for module, names in IMPORTS.items():
        package, part = module.split(".")[:2]
        allowed = ORDER[package][: ORDER[package].index(part) + 1]
        own = [name for name in names if name.startswith(f"{package}.")]
        wrong += [(module, name) for name in own if name.split(".")[1] not in allowed]
        wrong += [(module, name) for name in names if package == "skyprep" and name not in own]
    assert not wrong


def test_no_modules_import_each_other():
    graph = {
        module: {name if name in FILES else name.rpartition(".")[0] for name in names}
        for module, names in IMPORTS.items()
    }
    assert set(graphlib.TopologicalSorter(graph).static_order()) >= FILES.keys()


def test_skymodel_takes_only_what_skyprep_makes_public():
    public = {f"skyprep.{name}" for name in skyprep.__all__}
    taken = {name for module in FILES if module.startswith("skymodel") for name in IMPORTS[module]}
    others = {name for name in taken - public if name.startswith("skyprep")}
    assert not {name for name in others if not name.startswith(SHARED_PLUMBING)}


def test_inference_imports_no_training():
    runs = [str(run) for run in (ROOT / "tests/released/v1/runs").iterdir()]
    code = f"""
import sys, skymodel
for run in {runs!r}:
    skymodel.Generator(run, "cpu")
skymodel.generate
print(*sys.modules)"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    parts = {part for name in done.stdout.split() if name[:3] == "sky" for part in name.split(".")}
    assert "stylegan" in parts
    assert not parts & {"training", "objectives", "objective", "data", "pyramid"}


@pytest.mark.parametrize("path", RELEASED)
def test_a_released_path_is_still_the_home_of_its_name(path):
    module, name = path.rsplit(".", 1)
    assert resolve_name(path).__module__ == module
    assert resolve_name(f"{module.split('.')[0]}:{name}") is resolve_name(path)
