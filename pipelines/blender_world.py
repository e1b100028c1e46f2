"""Light a Blender scene with a generated sky. Run it inside Blender:

    blender --python pipelines/blender_world.py -- sky.exr

North becomes +Y and east +X. If the sky was made with --no-sun, a sun lamp is added in its place.
A dusk sky is brightened, with its lamp, because Cycles samples a very dim world badly.
"""

import json
import math
import sys
from pathlib import Path
from typing import Any

import bpy
from mathutils import Vector

SIDECAR_VERSION = 1
LAMP = "Skydome sun"
DUSK_EXPOSURE = 8  # skies that need more gain than this get it; daylight keeps its true unit


def light_scene(sky: Path) -> None:
    """Replace the scene's world, and the lamp of any earlier sky. Bad input changes neither."""
    if not sky.is_file():
        sys.exit(f"{sky}: no such file.")
    image = bpy.data.images.load(str(sky.resolve()))
    width, height = image.size
    if not (image.is_float and width == 2 * height > 0):
        sys.exit(f"{sky}: not a whole lat-long EXR. Generate one with --proj latlong.")
    sun, exposure = _read(sky.with_suffix(".sun.json"))
    strength = exposure if exposure > DUSK_EXPOSURE else 1
    if strength > 1:
        print(f"{sky}: a dusk sky, so its strength is {strength:g}. Scale your own lamps alike.")

    scene = bpy.context.scene
    scene.world = _world(sky.stem, image, strength)
    if LAMP in bpy.data.objects:
        bpy.data.objects.remove(bpy.data.objects[LAMP])
    if sun and not sun["in_image"]:
        light = bpy.data.lights.new(LAMP, "SUN")
        light.energy, light.color = sun["strength"] * strength, sun["colour"]
        light.angle = math.radians(sun["angular_diameter"])
        lamp = bpy.data.objects.new(LAMP, light)
        lamp.rotation_euler = Vector(sun["vector"]).to_track_quat("Z", "Y").to_euler()
        scene.collection.objects.link(lamp)


def _read(sidecar: Path) -> tuple[dict[str, Any] | None, float]:
    """Return the sun, and the gain that shows the sky well."""
    try:
        record = json.loads(sidecar.read_bytes())
        if record["version"] > SIDECAR_VERSION:
            sys.exit(f"{sidecar}: its format is newer than this script. Upgrade skydome.")
        return record["sun"], float(record.get("exposure", 1))
    except FileNotFoundError:
        print(f"{sidecar}: missing, so no lamp is added. A sky made with --no-sun needs it.")
        return None, 1
    except (OSError, ValueError, KeyError, TypeError):
        sys.exit(f"{sidecar}: damaged, or not ours. Generate the sky again.")


def _world(name: str, image: Any, strength: float) -> Any:
    world = bpy.data.worlds.new(name)
    world.use_nodes = True
    nodes, links = world.node_tree.nodes, world.node_tree.links
    coordinates, mapping, texture = (
        nodes.new(f"ShaderNode{kind}") for kind in ("TexCoord", "Mapping", "TexEnvironment")
    )
    background = next(node for node in nodes if node.type == "BACKGROUND")  # names get translated
    texture.image, background.inputs["Strength"].default_value = image, strength
    mapping.inputs["Rotation"].default_value[2] = math.radians(90)
    links.new(coordinates.outputs["Generated"], mapping.inputs["Vector"])
    links.new(mapping.outputs["Vector"], texture.inputs["Vector"])
    links.new(texture.outputs["Color"], background.inputs["Color"])
    return world


if __name__ == "__main__":
    if "--" not in sys.argv[:-1]:
        sys.exit("Name the sky last: blender --python blender_world.py -- sky.exr")
    light_scene(Path(sys.argv[-1]))
