"""Convert one file with a native library: `python cad_child.py INPUT OUTPUT MEMORY_BYTES`.

It runs as a process of its own, because these libraries print to standard output, trust the
sizes in headers, and can crash on a damaged file.
"""

import json
import sys
from pathlib import Path
from typing import Any

DAMAGED, TOO_LARGE = 65, 66
"""The exit statuses that mean that the file is at fault."""

_CPU_SECONDS = 900


def _step_to_glb(source: Path, target: Path) -> None:
    # cascadio would import trimesh, if there is one, and take a second longer.
    sys.modules["trimesh"] = None  # type: ignore[assignment]
    import cascadio

    # Tolerances relative to each edge give the same mesh at any size.
    glb = cascadio.load(
        source.read_bytes(), tol_linear=0.02, tol_angular=0.3, tol_relative=True, use_parallel=False
    )
    target.write_bytes(glb)


def _scene_to_arrays(source: Path, target: Path) -> None:
    import assimp_py
    import numpy as np

    scene = assimp_py.import_file(
        str(source), assimp_py.Process_Triangulate | assimp_py.Process_SortByPType
    )
    arrays: dict[str, Any] = {}
    for index, mesh in enumerate(scene.meshes):
        if mesh.num_faces and mesh.num_indices == 3 * mesh.num_faces:
            arrays[f"corners{index}"] = np.array(mesh.indices)
            lists = {
                "vertices": mesh.vertices,
                "colors": mesh.colors and mesh.colors[0],
                "uv": mesh.texcoords and mesh.texcoords[0],
            }
            for name, values in lists.items():
                if values:
                    arrays[f"{name}{index}"] = np.array(values).reshape(mesh.num_vertices, -1)
    nodes, described = [scene.root_node], []
    for node in nodes:
        children = list(range(len(nodes), len(nodes) + len(node.children)))
        described.append((node.transformation, node.mesh_indices or [], children))
        nodes.extend(node.children)
    materials = [
        (
            material.get("COLOR_DIFFUSE"),
            material.get("TEXTURES", {}).get(assimp_py.TextureType_DIFFUSE),
        )
        for material in (scene.materials[mesh.material_index] for mesh in scene.meshes)
    ]
    with target.open("wb") as file:
        np.savez(file, graph=json.dumps([described, materials]), **arrays)


def _limit_resources(memory_bytes: int) -> None:
    if sys.platform == "linux":
        import resource

        caps = {
            resource.RLIMIT_DATA: memory_bytes,
            resource.RLIMIT_CPU: _CPU_SECONDS,
            resource.RLIMIT_CORE: 0,
        }
        for kind, cap in caps.items():
            current, hard = resource.getrlimit(kind)
            if current == resource.RLIM_INFINITY or current > cap:
                resource.setrlimit(kind, (cap, hard))


def _main(source: str, target: str, memory_bytes: str) -> None:
    _limit_resources(int(memory_bytes))
    convert = _step_to_glb if source.endswith(".step") else _scene_to_arrays
    try:
        convert(Path(source), Path(target))
    except (RuntimeError, ValueError) as error:
        print(f"\n{error}", file=sys.stderr)
        sys.exit(DAMAGED)
    except MemoryError:
        sys.exit(TOO_LARGE)


if __name__ == "__main__":
    _main(*sys.argv[1:])
