"""A small folder of models with a kit, a copy, a textured OBJ and a glTF with its buffer."""

import trimesh
from PIL import Image

from pipeline.parts import part, write


def write_library(folder):
    write(folder / "door" / "hinge.obj", part(0))
    write(folder / "door" / "handle.obj", part(1))
    write(folder / "spares" / "hinge (1).obj", part(0))

    box, props = trimesh.creation.box((1250, 400.5, 30)), folder / "props"
    lines = ["mtllib crate.mtl", "mtllib ../private.txt", "usemtl paint", "vt 0.5 0.5"]
    lines += [f"v {x} {y} {z}" for x, y, z in box.vertices]
    lines += [f"f {a}/1 {b}/1 {c}/1" for a, b, c in box.faces + 1]
    write(props / "crate" / "crate.obj", "\n".join(lines) + "\n")
    material = "newmtl paint\nKd 1 1 1\nmap_Kd ../maps/red.png\nbump ../maps/bump.png\n"
    write(props / "crate" / "crate.mtl", material)
    write(props / "private.txt", "not part of any model")
    (props / "maps").mkdir()
    Image.new("RGB", (8, 8), (220, 30, 30)).save(props / "maps" / "red.png")
    Image.new("RGB", (8, 8), "grey").save(props / "maps" / "bump.png")

    cone = trimesh.creation.cone(1, 3, sections=12)
    for name, data in trimesh.exchange.gltf.export_gltf(cone, merge_buffers=True).items():
        (props / name.replace("model", "cone")).write_bytes(data)
    return folder
