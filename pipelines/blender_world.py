"""Light a Blender scene with a generated sky. Run it inside Blender:

    blender --python pipelines/blender_world.py -- sky.exr

North becomes +Y and east +X. If the sky was made with --no-sun, a sun lamp is added in its place.
"""

import json
import math
import sys
from pathlib import Path

import bpy
from mathutils import Vector


def light_scene(sky: Path) -> None:
    scene = bpy.context.scene
    scene.world = bpy.data.worlds.new(sky.stem)
    scene.world.use_nodes = True
    nodes, links = scene.world.node_tree.nodes, scene.world.node_tree.links
    coordinates, mapping, texture = (
        nodes.new(f"ShaderNode{kind}") for kind in ("TexCoord", "Mapping", "TexEnvironment")
    )
    texture.image = bpy.data.images.load(str(sky.resolve()))
    mapping.inputs["Rotation"].default_value[2] = math.radians(90)
    links.new(coordinates.outputs["Generated"], mapping.inputs["Vector"])
    links.new(mapping.outputs["Vector"], texture.inputs["Vector"])
    links.new(texture.outputs["Color"], nodes["Background"].inputs["Color"])

    sun = json.loads(sky.with_suffix(".sun.json").read_text(encoding="utf-8"))["sun"]
    if sun and not sun["in_image"]:
        light = bpy.data.lights.new("Sun", "SUN")
        light.energy, light.color = sun["strength"], sun["colour"]
        light.angle = math.radians(sun["angular_diameter"])
        lamp = bpy.data.objects.new("Sun", light)
        lamp.rotation_euler = Vector(sun["vector"]).to_track_quat("Z", "Y").to_euler()
        scene.collection.objects.link(lamp)


if __name__ == "__main__":
    light_scene(Path(sys.argv[-1]))
