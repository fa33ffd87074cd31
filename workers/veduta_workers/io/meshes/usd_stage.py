"""Walking a USD stage. This runs in the converter's process, in the folder that `usd.py` wrote."""

import json
import posixpath
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pxr import Gf, Sdf, Usd, UsdGeom, UsdShade, UsdSkel, UsdUtils

from veduta_workers.io.meshes.converted_scene import ConvertedScene, RefusedFileError
from veduta_workers.io.meshes.gamma import gamma_encode

_TIME = Usd.TimeCode.EarliestTime()
_TEXTURE = "texture:"
_CENTRED_SHAPES = (UsdGeom.Cube, UsdGeom.Sphere, UsdGeom.Cylinder, UsdGeom.Cone, UsdGeom.Capsule)


def convert_usd() -> ConvertedScene:
    names = json.loads(Path("layers.json").read_text())
    layers = [Sdf.Layer.FindOrOpen(f"{number}.usd") for number in range(len(names))]
    for name, layer in zip(names, layers, strict=True):
        _confine(layer, posixpath.dirname(name), names)
    stage = Usd.Stage.Open(layers[0])
    UsdSkel.BakeSkinning(stage.Traverse(), Gf.Interval(stage.GetStartTimeCode()))
    scene = ConvertedScene(UsdGeom.GetStageMetersPerUnit(stage))
    _Walker(scene).node(stage.GetPseudoRoot())
    return scene


def _confine(layer: Any, folder: str, names: list[str]) -> None:
    """Point references at the package's own layers. OpenUSD would open any path."""

    def rewrite(dependencies: set[str], path: str) -> str:
        name = posixpath.normpath(posixpath.join(folder, path))
        if name.lower() in names:
            return f"./{names.index(name.lower())}.usd"
        if path in dependencies:
            raise RefusedFileError(
                f"refers to the file {path[:80]!r}, which is not read; flatten it, or use USDZ"
            )
        return f"./{_TEXTURE}{name.encode().hex()}"

    dependencies = set(layer.GetCompositionAssetDependencies()) - {""}
    for path in dependencies:  # An exception would not pass through the library's callback.
        rewrite(dependencies, path)
    UsdUtils.ModifyAssetPaths(layer, partial(rewrite, set()))


class _Walker:
    def __init__(self, scene: ConvertedScene) -> None:
        self.scene = scene
        self.transforms = UsdGeom.XformCache(_TIME)
        self.prototypes: dict[Any, int] = {}

    def node(self, prim: Any) -> int:
        matrix = self.transforms.GetLocalTransformation(prim)
        if matrix[1]:  # It ignores its parents' transforms.
            matrix = (matrix[0] * self.transforms.GetParentToWorldTransform(prim).GetInverse(),)
        children: list[int] = []
        meshes = self._meshes(prim)
        number = self.scene.add_node(prim.GetName(), np.array(matrix[0]).T, meshes, children)
        if prim.IsInstance():
            children.append(self._prototype(prim.GetPrototype()))
        elif instancer := UsdGeom.PointInstancer(prim):
            children += self._instances(instancer)
        else:
            children += [self.node(child) for child in prim.GetChildren() if _is_shown(child)]
        return number

    def _prototype(self, prim: Any) -> int:
        if prim not in self.prototypes:
            self.prototypes[prim] = self.node(prim)
        return self.prototypes[prim]

    def _instances(self, instancer: Any) -> list[int]:
        matrices = instancer.ComputeInstanceTransformsAtTime(
            _TIME, _TIME, instancer.ExcludeProtoXform, instancer.IgnoreMask
        )
        parents_from_instances = np.array(matrices).reshape(-1, 4, 4).mT
        choices = np.array(instancer.GetProtoIndicesAttr().Get(_TIME) or ())
        shown = np.array(instancer.ComputeMaskAtTime(_TIME) or True)
        stage, nodes = instancer.GetPrim().GetStage(), []
        for choice, path in enumerate(instancer.GetPrototypesRel().GetTargets()):
            if (chosen := (choices == choice) & shown).any():
                prototype = self._prototype(stage.GetPrimAtPath(path))
                nodes.append(
                    self.scene.add_node("", parents_from_instances[chosen], [], [prototype])
                )
        return nodes

    def _meshes(self, prim: Any) -> list[int]:
        if any(prim.IsA(shape) for shape in _CENTRED_SHAPES):
            vertices, corners, sizes = _tessellated(prim)
        elif prim.IsA(UsdGeom.Mesh) or prim.IsA(UsdGeom.Points):
            vertices, corners, sizes = (
                np.array(prim.GetAttribute(name).Get(_TIME) or (), kind)
                for name, kind in (
                    ("points", float),
                    ("faceVertexIndices", int),
                    ("faceVertexCounts", int),
                )
            )
        else:
            return []
        if not len(vertices):
            return []
        if not len(sizes):
            return [self.scene.add_mesh(None, None, vertices=vertices)]
        color, texture = _diffuse(prim)
        colors = None if color or texture else _primvar(prim, "displayColor", corners, sizes)
        arrays = {
            "corners": corners,
            "colors": None if colors is None else gamma_encode(colors),
            "uv": _primvar(prim, "st", corners, sizes) if texture else None,
        }
        return [self.scene.add_mesh(color, texture, vertices=vertices, sizes=sizes, **arrays)]


def _is_shown(prim: Any) -> bool:
    imageable = UsdGeom.Imageable(prim)
    return not imageable or (
        imageable.GetVisibilityAttr().Get(_TIME) != UsdGeom.Tokens.invisible
        and imageable.GetPurposeAttr().Get() not in (UsdGeom.Tokens.guide, UsdGeom.Tokens.proxy)
    )


def _tessellated(prim: Any) -> tuple[NDArray, NDArray, NDArray]:
    from trimesh import creation

    size, radius, height, axis = (
        prim.GetAttribute(name).Get(_TIME) for name in ("size", "radius", "height", "axis")
    )
    mesh = {
        "Cube": lambda: creation.box([size] * 3),
        "Sphere": lambda: creation.icosphere(3, radius),
        "Cylinder": lambda: creation.cylinder(radius, height),
        "Cone": lambda: creation.cone(radius, height).apply_translation([0, 0, -height / 2]),
        "Capsule": lambda: creation.capsule(height, radius),
    }[prim.GetTypeName()]()
    vertices = np.roll(mesh.vertices, "ZXY".index(axis or "Z"), axis=1)
    return vertices, mesh.faces.ravel(), np.full(len(mesh.faces), 3)


def _diffuse(prim: Any) -> tuple[list[float] | None, str | None]:
    """Return the sRGB colour or the texture's name, from a bound UsdPreviewSurface."""
    material = UsdShade.MaterialBindingAPI(prim).ComputeBoundMaterial()[0]
    shader = material.ComputeSurfaceSource()[0] if material else None
    diffuse = shader.GetInput("diffuseColor") if shader else None
    for attribute in diffuse.GetValueProducingAttributes() if diffuse else ():
        if (file := attribute.GetPrim().GetAttribute("inputs:file")) and (path := file.Get()):
            return None, bytes.fromhex(path.path.partition(_TEXTURE)[2]).decode()
        if (color := attribute.Get()) is not None:
            return gamma_encode(np.array(color)).tolist(), None
    return None, None


def _primvar(prim: Any, name: str, corners: NDArray, sizes: NDArray) -> NDArray | None:
    """Return a primvar's value at each corner."""
    primvar = UsdGeom.PrimvarsAPI(prim).FindPrimvarWithInheritance(name)
    if not primvar or not (values := primvar.ComputeFlattened(_TIME)):
        return None
    indices = {
        "constant": np.zeros_like(corners),
        "uniform": np.repeat(np.arange(len(sizes)), sizes),
        "faceVarying": np.arange(len(corners)),
    }.get(primvar.GetInterpolation(), corners)
    return np.array(values).take(indices, axis=0, mode="clip")
