# The public names. Each is imported on first use, so that commands start quickly.

from .batch.progress import progress
from .camera.apply import to_dome
from .camera.calibration import calibrate
from .camera.file import Camera, Filter, Lens, load_camera
from .capture.develop import merge_bracket
from .capture.merge import merge_folder
from .colour import WHITE_LUMINANCE, luminance
from .domes import reproject_files
from .errors import SkyError, check_version, one_line
from .formats.exr import write_exr, write_exr_bands
from .formats.pictures import SUFFIXES, read_picture
from .formats.read import read_header, read_sky
from .geometry.directions import Direction, unit_vectors
from .geometry.fill import extend, extend_in_place
from .geometry.lens import FisheyeLens
from .geometry.names import DomeName, ProjectionName
from .geometry.projections import (
    PROJECTIONS,
    Dome,
    Equisolid,
    LatLong,
    Projection,
    SkyAngular,
    Stereographic,
    projection_named,
)
from .geometry.resample.conservative import doublings_needed, resample, resample_bands
from .geometry.resample.nested import keep_means
from .geometry.resample.tiles import TiledDome
from .image import reproject
from .inspection.page import new_figure, page_path, write_page
from .inspection.survey import inspect
from .metadata import SUN_RADIUS_DEG, Metadata, Scale, Site, Sun, SunState
from .preview import Picture, auto_exposure, contact_sheet, decode_srgb, jpeg_url, save_png, tonemap
from .pyramid.build import build_pyramid
from .pyramid.catalogue import Entry
from .pyramid.reader import Pyramid
from .radiance_map import Sky
from .render.air.model import Air
from .render.kinds import CLOUD_KINDS
from .render.scene import LOWEST_SUN_DEG, Scene
from .render.weather import Weather, Wind
from .simulate.clouds import cloud_density
from .simulate.day import Day, simulate_day
from .simulate.dng import write_bracket
from .simulate.sensor import Sensor, Shot
from .simulate.sky import analytic_sky
from .sky.analysis import analyse
from .sky.clouds import cloud_probability
from .sky.cosine import cosine_distance_map
from .sky.disc import Disc, add_sun, sun_disc
from .sky.ephemeris import sun_position, sun_track, unset_share
from .sky.illuminance import illuminance
from .sky.labels import OVERCAST_FROM, LevelSource
from .sky.level import anchor_gain, dynamic_range_stops, mean_skylight, median_skylight
from .sky.reduced import panorama_of
from .sky.sun.glow import sun_from_glow
from .sky.sun.separation import separate_sun
from .sky.timelapse import fixed_obstacles

__all__ = [
    "CLOUD_KINDS",
    "LOWEST_SUN_DEG",
    "OVERCAST_FROM",
    "PROJECTIONS",
    "SUFFIXES",
    "SUN_RADIUS_DEG",
    "WHITE_LUMINANCE",
    "Air",
    "Camera",
    "Day",
    "Direction",
    "Disc",
    "Dome",
    "DomeName",
    "Entry",
    "Equisolid",
    "Filter",
    "FisheyeLens",
    "LatLong",
    "Lens",
    "LevelSource",
    "Metadata",
    "Picture",
    "Projection",
    "ProjectionName",
    "Pyramid",
    "Scale",
    "Scene",
    "Sensor",
    "Shot",
    "Site",
    "Sky",
    "SkyAngular",
    "SkyError",
    "Stereographic",
    "Sun",
    "SunState",
    "TiledDome",
    "Weather",
    "Wind",
    "add_sun",
    "analyse",
    "analytic_sky",
    "anchor_gain",
    "auto_exposure",
    "build_pyramid",
    "calibrate",
    "check_version",
    "cloud_density",
    "cloud_probability",
    "contact_sheet",
    "cosine_distance_map",
    "decode_srgb",
    "doublings_needed",
    "dynamic_range_stops",
    "extend",
    "extend_in_place",
    "fixed_obstacles",
    "illuminance",
    "inspect",
    "jpeg_url",
    "keep_means",
    "load_camera",
    "luminance",
    "mean_skylight",
    "median_skylight",
    "merge_bracket",
    "merge_folder",
    "new_figure",
    "one_line",
    "page_path",
    "panorama_of",
    "progress",
    "projection_named",
    "read_header",
    "read_picture",
    "read_sky",
    "reproject",
    "reproject_files",
    "resample",
    "resample_bands",
    "save_png",
    "separate_sun",
    "simulate_day",
    "sun_disc",
    "sun_from_glow",
    "sun_position",
    "sun_track",
    "to_dome",
    "tonemap",
    "unit_vectors",
    "unset_share",
    "write_bracket",
    "write_exr",
    "write_exr_bands",
    "write_page",
]
