"""Linear algebra for kernels, on tuples, which stay in registers."""

from numba import njit


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def solve_symmetric(system: tuple) -> tuple[float, float, float]:
    """Solve by Cramer's rule. `system` is a 3 by 3 matrix's upper triangle, and then the vector.

    The solution of a singular system is 0.
    """
    xx, xy, xz, yy, yz, zz, x, y, z = system
    a, b, c = yy * zz - yz * yz, xz * yz - xy * zz, xy * yz - xz * yy
    d, e, f = xx * zz - xz * xz, xy * xz - xx * yz, xx * yy - xy * xy
    determinant = xx * a + xy * b + xz * c
    scale = 1 / determinant if abs(determinant) > 1e-200 else 0.0
    return (
        (a * x + b * y + c * z) * scale,
        (b * x + d * y + e * z) * scale,
        (c * x + e * y + f * z) * scale,
    )
