"""Incremental and global structure from motion, by pycolmap with less bundle adjustment."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from veduta_workers.photos.camera_models import CameraModel
from veduta_workers.photos.colmap_library import pycolmap
from veduta_workers.photos.sfm.colmap import from_pycolmap, initial_camera, rigid
from veduta_workers.photos.sfm.initial_pair import INITIAL_SUBSET_PHOTOS
from veduta_workers.photos.sfm.reconstruction import (
    MIN_PHOTOS,
    MIN_POINTS,
    Matches,
    Reconstruction,
    Views,
)
from veduta_workers.photos.sfm.shared_intrinsics import groups_from_tags

_GROWTH = 1.4
"""Global bundle adjustment runs each time the model has grown by this factor."""


def map_incrementally(
    views: Views, matches: Matches, start: tuple[int, int] | Reconstruction
) -> Reconstruction | None:
    """Add one photo at a time to a pair of photos, or to a model that `start` gives."""
    loading = pycolmap.DatabaseCacheOptions(min_num_matches=8, load_all_images=True)
    with _database(views, matches) as database:
        cache = pycolmap.DatabaseCache.create(database, loading)
    mapper, options = pycolmap.IncrementalMapper(cache), _mapper_options()
    reconstruction = pycolmap.Reconstruction()
    if isinstance(start, Reconstruction):
        _load(reconstruction, cache, start)
    mapper.begin_reconstruction(reconstruction)
    if not isinstance(start, Reconstruction):
        a, b = start
        cameras = [initial_camera(views[photo]) for photo in start]
        first, second = views[a].xy[matches[start][:, 0]], views[b].xy[matches[start][:, 1]]
        fit = pycolmap.estimate_relative_pose(cameras[0], first, cameras[1], second, _ransac(4.0))
        if not fit:
            return None
        mapper.register_initial_image_pair(options, a + 1, b + 1, fit["cam2_from_cam1"])
    _grow(mapper, options)
    return from_pycolmap(reconstruction) if reconstruction.num_reg_images() >= MIN_PHOTOS else None


def _load(
    reconstruction: pycolmap.Reconstruction, cache: pycolmap.DatabaseCache, model: Reconstruction
) -> None:
    reconstruction.load(cache)
    for row, photo in enumerate(model.photos):
        image = reconstruction.image(photo + 1)
        if not (camera := reconstruction.camera(image.camera_id)).is_spherical():
            camera.params = model.intrinsics[row]
        frame = reconstruction.frame(image.frame_id)
        frame.rig_from_world = rigid(model.rotations[row], model.centers[row])
        reconstruction.register_frame(image.frame_id)


def _mapper_options() -> pycolmap.IncrementalMapperOptions:
    return pycolmap.IncrementalMapperOptions(
        num_threads=1,
        random_seed=0,
        abs_pose_max_error=8.0,
        abs_pose_min_num_inliers=MIN_POINTS,
        abs_pose_refine_extra_params=False,
        ba_local_num_images=4,
        filter_min_tri_angle=1.0,
        min_focal_length_ratio=0.2,
        max_focal_length_ratio=20.0,
        max_extra_param=5.0,
    )


def _adjustment_options(iterations: int) -> pycolmap.BundleAdjustmentOptions:
    """Return options for one thread and a Cauchy loss, which stop once little is being gained."""
    options = pycolmap.BundleAdjustmentOptions(print_summary=False)
    options.ceres.loss_function_type = pycolmap.LossFunctionType.CAUCHY
    options.ceres.loss_function_scale = 1.0
    options.ceres.max_num_images_direct_dense_cpu_solver = 120
    solver = options.ceres.solver_options
    solver.num_threads, solver.max_num_iterations = 1, iterations
    solver.function_tolerance, solver.initial_trust_region_radius = 1e-3, 1e6
    return options


def _grow(mapper: pycolmap.IncrementalMapper, options: pycolmap.IncrementalMapperOptions) -> None:
    reconstruction = mapper.reconstruction
    triangulation = pycolmap.IncrementalTriangulatorOptions(
        random_seed=0,
        max_focal_length_ratio=20.0,
        max_extra_param=5.0,
        min_angle=1.0,
        ignore_two_view_tracks=False,
    )

    def adjust_all() -> int:
        count = reconstruction.num_reg_images()
        bundle = _adjustment_options(15 if count < 12 else 6)
        bundle.refine_focal_length, bundle.refine_extra_params = (
            count > 2,
            count > INITIAL_SUBSET_PHOTOS,
        )
        if reconstruction.num_points3D() >= MIN_POINTS and count >= 2:
            mapper.iterative_global_refinement(1, 1.0, options, bundle, triangulation)
            mapper.filter_frames(options)
        return reconstruction.num_reg_images()

    for image in sorted(reconstruction.reg_image_ids()):
        mapper.triangulate_image(triangulation, image)
    adjusted = adjust_all()
    while reconstruction.num_reg_images() >= 2:
        candidates = mapper.find_next_images(options, structure_less=False)
        image = next((i for i in candidates if mapper.register_next_image(options, i)), 0)
        count = reconstruction.num_reg_images()
        if image:
            mapper.triangulate_image(triangulation, image)
        elif count == adjusted:
            break
        if not image or count >= _GROWTH * adjusted:
            adjusted = adjust_all()
        else:
            bundle = _adjustment_options(2)
            bundle.refine_extra_params = False
            mapper.iterative_local_refinement(1, 1.0, options, bundle, triangulation, image)


def map_globally(views: Views, matches: Matches) -> Reconstruction | None:
    """Run rotation averaging and global positioning (GLOMAP), which bridge weak pairs."""
    if any(view.camera_model != CameraModel.SIMPLE_RADIAL for view in views.values()):
        return None  # It starts from fundamental matrices, which fit pinhole cameras only.
    options = pycolmap.GlobalPipelineOptions(num_threads=1, random_seed=0, multiple_models=False)
    options.mapper.ba_num_iterations, options.mapper.skip_retriangulation = 2, True
    options.mapper.global_positioning.use_gpu = False
    options.mapper.bundle_adjustment.ceres.use_gpu = False
    options.mapper.bundle_adjustment.ceres.solver_options.max_num_iterations = 10
    found = pycolmap.ReconstructionManager()
    with _database(views, matches, geometry=True) as database:
        pycolmap.GlobalPipeline(options, database, found).run()
    if not found.size() or found.get(0).num_reg_images() < MIN_PHOTOS:
        return None
    return from_pycolmap(found.get(0))


@contextmanager
def _database(
    views: Views, matches: Matches, geometry: bool = False
) -> Iterator[pycolmap.Database]:
    """Yield a COLMAP database in memory. With `geometry`, pairs get a fundamental matrix."""
    pycolmap.set_random_seed(0)
    with pycolmap.Database.open(":memory:") as database:
        for photo, group in groups_from_tags(views).items():
            view = views[photo]
            if group == photo:
                camera = initial_camera(view, photo + 1)
                camera.has_prior_focal_length = view.focal_px is not None
                database.write_camera(camera, use_camera_id=True)
            image = pycolmap.Image(name=str(photo), camera_id=group + 1, image_id=photo + 1)
            database.write_image(image, use_image_id=True)
            database.write_keypoints(photo + 1, view.xy)
        for (a, b), rows in matches.items():
            pair = pycolmap.TwoViewGeometry()
            pair.config = pycolmap.TwoViewGeometryConfiguration.UNCALIBRATED
            pair.inlier_matches = rows.astype(np.uint32)
            if geometry:
                first, second = views[a].xy[rows[:, 0]], views[b].xy[rows[:, 1]]
                fit = pycolmap.estimate_fundamental_matrix(first, second, _ransac(2.0))
                if not fit:
                    continue
                pair.F = fit["F"]
            database.write_two_view_geometry(a + 1, b + 1, pair)
        yield database


def _ransac(max_px: float) -> pycolmap.RANSACOptions:
    """The matches are verified already, so few trials are needed."""
    return pycolmap.RANSACOptions(
        max_error=max_px, min_num_trials=20, max_num_trials=50, random_seed=0
    )
