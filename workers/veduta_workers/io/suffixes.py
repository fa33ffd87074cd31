"""The file suffixes that a scan reads or counts, in lower case and with their dot."""


def _suffixes(words: str) -> frozenset[str]:
    return frozenset(f".{word}" for word in words.split())


MESH_SUFFIXES = _suffixes(
    "obj stl ply off gltf glb 3mf dae step stp fbx 3ds usd usda usdc usdz xyz pts"
)

DATA_PACKAGE = "datapackage.json"
"""The name of the file that describes the models in its folder."""

NAMES_SIDE_FILES = _suffixes("obj mtl gltf glb dae ply fbx 3ds")
"""Files that may name others: buffers, materials, textures."""

_COMPRESSED = "gz bz2 xz zst"
_PRINT_JOBS = (
    "bgcode cbddlp cfgx chitubox ctb cws cxdlp fabbproject factory fdg form gcode gco goo gx "
    "lys lyt makerbot nanodlp photon photons phz pm3 pm3m pm5 pm5s prz pw0 pwma pwmb pwmo pwms "
    "pwmx pws pwx sl1 sl1s ufp x3g zcode zcodex"
)
"""Sliced files, and slicers' projects in formats of their own."""

UNREAD_MESH_SUFFIXES = _suffixes(
    "3dm 3dxml abc amf blend brep c4d catpart catproduct ctm drc dwg dxf e57 f3d f3z fcstd iam ifc "
    "iges igs ipt jt kmz las laz lwo lws lxo ma max mb md2 md3 md5mesh ms3d msh par pcd pmx prt "
    "rvt sat scad skp sldasm sldprt stpz u3d vox vrm vrml vtk vtp vtu wrl x x3d "
    f"x_b x_t zae ztl {_PRINT_JOBS} {_COMPRESSED}"
)
"""Models, print jobs and compressed files that are not read, and that a run counts."""

IMAGE_SUFFIXES = _suffixes("jpg jpeg jpe jfif mpo png webp heic heif hif avif tif tiff bmp gif")

RAW_SUFFIXES = _suffixes(
    "3fr arw cr2 cr3 crw dng erf iiq kdc mef mos mrw nef nrw orf pef raf rw2 rwl sr2 srf srw"
)
VIDEO_SUFFIXES = _suffixes("3gp avi flv m2ts m4v mkv mov mp4 mpeg mpg mts webm wmv")
SIDECAR_SUFFIXES = _suffixes("json xmp")

UNREAD_IMAGE_SUFFIXES = _suffixes(
    f"exr hdr insp insv j2k jp2 jxl jxr pbm pgm ppm psb psd raw svg tga x3f xcf {_COMPRESSED}"
)
"""Other pictures and compressed files: not read, but counted by a run."""
