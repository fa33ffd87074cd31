"""Delta compression: Zstandard with the base as its prefix, as `zstd --patch-from` does."""

import mmap

from veduta_workers.storage.compression import zstd

MAX_BYTES = 2**29
"""Of a base and of its target. Both must fit in one Zstandard window."""
_MAX_WINDOW_LOG = 30


def make_delta(base: bytes | mmap.mmap, target: bytes) -> bytes:
    parameter = zstd.CompressionParameter
    options: dict[int, int] = {
        parameter.window_log: (len(base) + len(target) - 1).bit_length(),
        parameter.enable_long_distance_matching: True,
        parameter.checksum_flag: True,
    }
    return zstd.compress(target, options=options, zstd_dict=_prefix(base))


def apply_delta(base: bytes | mmap.mmap, delta: bytes | mmap.mmap) -> bytes:
    """Raises `ZstdError` if the outcome fails the checksum that the delta holds."""
    options: dict[int, int] = {zstd.DecompressionParameter.window_log_max: _MAX_WINDOW_LOG}
    return zstd.decompress(delta[:], zstd_dict=_prefix(base), options=options)


def _prefix(base: bytes | mmap.mmap) -> tuple[zstd.ZstdDict, int]:
    return zstd.ZstdDict(base, is_raw=True).as_prefix
