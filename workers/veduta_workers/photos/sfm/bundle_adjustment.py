"""Bundle adjustment of a model, by pycolmap."""

from dataclasses import replace

import numpy as np

from veduta_workers.photos.arrays import Mask, rank_within
from veduta_workers.photos.colmap_library import pycolmap
from veduta_workers.photos.sfm.colmap import from_pycolmap, to_pycolmap
from veduta_workers.photos.sfm.reconstruction import MIN_POINTS, Reconstruction
from veduta_workers.photos.sfm.tracks import select_tracks

_CELL_PX = 80
_MAX_TRACK_LENGTH = 12


def adjustment_options(iterations: int, loss_px: float) -> pycolmap.BundleAdjustmentOptions:
    """Return options for one thread and a Cauchy loss, which stop once little is being gained."""
    options = pycolmap.BundleAdjustmentOptions(print_summary=False)
    options.ceres.loss_function_type = pycolmap.LossFunctionType.CAUCHY
    options.ceres.loss_function_scale = loss_px
    options.ceres.max_num_images_direct_dense_cpu_solver = 120
    solver = options.ceres.solver_options
    solver.num_threads, solver.max_num_iterations = 1, iterations
    solver.function_tolerance, solver.initial_trust_region_radius = 1e-3, 1e6
    return options


def subsample_tracks(model: Reconstruction, quota: int) -> Reconstruction:
    """Keep `quota` tracks for each camera that has as many: long ones, spread over its picture."""
    cameras, _, points = model.observations.T
    column, row = (model.xy // _CELL_PX).astype(np.int64).T
    cells = (cameras * 1024 + column) * 1024 + row
    chosen = select_tracks(cameras, points, np.minimum(model.track_lengths(), 8), quota, cells)
    # A track's cost grows with the square of its length, and a dozen views constrain it well.
    kept = np.flatnonzero(chosen[points])
    ranks = rank_within(points[kept], np.random.default_rng(0).random(len(kept)))
    return model.with_observations(np.isin(np.arange(len(points)), kept[ranks < _MAX_TRACK_LENGTH]))


def adjust(
    model: Reconstruction,
    iterations: int = 10,
    loss_px: float = 0.5,
    *,
    distortion: bool = True,
    principal_points: Mask | None = None,
    fixed: Mask | None = None,
) -> Reconstruction:
    """Refine poses, intrinsics and points.

    The `fixed` cameras and their intrinsics stay as they are. If `principal_points` marks cameras,
    theirs are refined too, and the other intrinsics stay as they are.
    """
    if len(model.points) < MIN_POINTS:
        return model
    reconstruction = to_pycolmap(model, np.ones((len(model), 2)))  # The sizes are not used.
    config = pycolmap.BundleAdjustmentConfig()
    for row in np.flatnonzero(model.observation_counts()):
        config.add_image(row + 1)
        if fixed is not None and fixed[row]:
            config.set_constant_rig_from_world_pose(row + 1)
    if fixed is None:
        config.fix_gauge(pycolmap.BundleAdjustmentGauge.TWO_CAMS_FROM_WORLD)
    constant = fixed if principal_points is None else ~principal_points
    for group in () if constant is None else np.unique(model.intrinsics_ids[constant]):
        config.set_constant_cam_intrinsics(group + 1)
    options = adjustment_options(iterations, loss_px)
    options.refine_principal_point = principal_points is not None
    options.refine_extra_params = distortion
    options.ceres.solver_options.function_tolerance = 2e-4
    pycolmap.create_default_bundle_adjuster(options, config, reconstruction).solve()
    points = [reconstruction.point3D(row + 1).xyz for row in range(len(model.points))]
    solved = from_pycolmap(reconstruction)
    return replace(
        model,
        rotations=solved.rotations,
        centers=solved.centers,
        intrinsics=solved.intrinsics,
        points=np.array(points),
    )
