"""Convert one file with a native library: run this module with INPUT OUTPUT MEMORY_BYTES.

It runs as a process of its own, because these libraries print to standard output, trust the
sizes in headers, and can crash on a damaged file.
"""

import sys
from pathlib import Path

from veduta_workers.io.meshes.converted_scene import ConvertedScene, RefusedFileError

DAMAGED, TOO_LARGE, REFUSED = 65, 66, 67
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


def _assimp_to_arrays(source: Path, target: Path) -> None:
    import assimp_py
    import numpy as np

    # FBX states its unit, which GlobalScale converts to metres.
    is_fbx = source.suffix == ".fbx"
    steps = assimp_py.Process_Triangulate | assimp_py.Process_SortByPType
    scene = assimp_py.import_file(str(source), steps | is_fbx * assimp_py.Process_GlobalScale)
    converted, numbers = ConvertedScene(1.0 if is_fbx else None), {}
    for index, mesh in enumerate(scene.meshes):
        if mesh.num_faces and mesh.num_indices == 3 * mesh.num_faces:
            corners, material = np.array(mesh.indices), scene.materials[mesh.material_index]
            colors, uv = (
                np.reshape(sets[0], (mesh.num_vertices, -1))[corners, :width] if sets else None
                for sets, width in ((mesh.colors, 3), (mesh.texcoords, 2))
            )
            numbers[index] = converted.add_mesh(
                material.get("COLOR_DIFFUSE"),
                next(
                    iter(material.get("TEXTURES", {}).get(assimp_py.TextureType_DIFFUSE, ())), None
                ),
                vertices=np.reshape(mesh.vertices, (-1, 3)),
                corners=corners,
                sizes=np.full(mesh.num_faces, 3),
                colors=colors,
                uv=uv,
            )
    nodes = [scene.root_node]
    for node in nodes:
        children = list(range(len(nodes), len(nodes) + len(node.children)))
        meshes = [numbers[index] for index in node.mesh_indices or () if index in numbers]
        converted.add_node(
            node.name.partition("_$AssimpFbx$")[0], node.transformation, meshes, children
        )
        nodes.extend(node.children)
    converted.save(target)


def _usd_to_arrays(source: Path, target: Path) -> None:
    from veduta_workers.io.meshes.usd_stage import convert_usd

    convert_usd().save(target)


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
    converters = {".step": _step_to_glb, ".usd": _usd_to_arrays}
    try:
        converters.get(Path(source).suffix, _assimp_to_arrays)(Path(source), Path(target))
    except (RefusedFileError, RuntimeError, ValueError, LookupError, TypeError) as error:
        print("\n" + " ".join(str(error).rpartition(" : ")[2].split()), file=sys.stderr)
        sys.exit(REFUSED if isinstance(error, RefusedFileError) else DAMAGED)
    except MemoryError:
        sys.exit(TOO_LARGE)


if __name__ == "__main__":
    _main(*sys.argv[1:])
