"""Sites and locations as text."""

from collections import defaultdict

from veduta.cli.output import counted, say
from veduta.photos.exports import relative_names
from veduta_schemas.photos import DOUBTFUL_DEG, Camera, Located, Position, Site, Sites

_SHORT_TREE_LINES = 16
_UNSURE_UP_DEG = 20


def say_sites(found: Sites, whole: bool) -> None:
    """Print each site as a tree of representatives: down to its photos if `whole`."""
    for site in found.sites:
        _say_site(site, whole)
        say()
    if not found.sites:
        say("No sites yet. One takes three or more photos of a place, from different spots.")
    if found.unplaced:
        say(f"Unplaced, {counted(len(found.unplaced), 'photo')}:")
    for photo in found.unplaced:
        shows = f" (shows site {photo.site})" if photo.site else ""
        say(f"  {photo.path}{shows}: {photo.reason}")
    if found.exclusions:
        say("Excluded:")
    for one in found.exclusions:
        names = (path or f"{id} (gone)" for id, path in zip(one.ids, one.paths, strict=True))
        say(f"  {' with '.join(names)}{'' if one.applied else ' (not applied yet)'}")


def say_located(located: Located) -> None:
    if not located.cluster:
        say(f"Not here: {located.reason}.")
        return
    if not (camera := located.camera):
        say(f"This shows {located.site_name or f'site {located.site}'}, but it cannot be placed.")
        say(f"Nearest   {located.nearest}")
        return
    say(f"Site      {located.site}  {located.site_name or ''}".rstrip())
    say("Centre    {:.3f}, {:.3f}, {:.3f}".format(*camera.center))
    say("Facing    {:.3f}, {:.3f}, {:.3f}".format(*camera.rotation[2]))
    if camera.position:
        say(f"Position  {_degrees(camera.position)}")
    say(f"Focal     {camera.focal_px:.0f} px, from {counted(camera.points, 'point')}")
    if camera.uncertainty_deg:
        say(f"Accuracy  {_accuracy(camera)}")
    cluster = located.cluster
    say(f"Cluster   {counted(len(cluster.photos), 'photo')} shown by {cluster.representative}")
    say(f"Nearest   {located.nearest}")


def _say_site(site: Site, whole: bool) -> None:
    counts = f"{counted(len(site.photos), 'photo')}, {counted(site.points, 'point')}"
    layers = " > ".join(str(len(layer)) for layer in site.layers)
    say(f"{site.id}  {site.title}  {counts}; layers of {layers}")
    if site.uncertainty_deg:
        unsure_up = (
            "; which way is up is unsure" if (site.up_uncertainty_deg or 0) > _UNSURE_UP_DEG else ""
        )
        say(f"Poses are {_accuracy(site)}{unsure_up}")
    if site.unposed:
        say(f"Also shown by {counted(len(site.unposed), 'photo')} without a pose")
    if site.position:
        fit = site.georeference
        quality = ""
        if fit and fit.tags:
            quality = f", a median {fit.median_error_m:.1f} m from {fit.tags} geotags"
        say(f"{'Pinned at' if site.pinned else 'At'} {_degrees(site.position)}{quality}")
    elif site.metres_per_unit:
        say(f"One unit is {site.metres_per_unit:.4g} m")
    short = max(depth for depth, layer in enumerate(site.layers) if len(layer) <= _SHORT_TREE_LINES)
    last, names = len(site.layers) - 1 if whole else max(min(short, 2), 1), relative_names(site)
    children, doubtful = defaultdict(list), {p.path for p in site.photos if p.doubtful}
    for depth, layer in enumerate(site.layers[1 : last + 1], 1):
        for index, cluster in enumerate(layer):
            children[depth - 1, cluster.parent].append(index)

    def branch(depth: int, parent: int, indent: str) -> None:
        for index in children[depth, parent]:
            cluster, final = site.layers[depth + 1][index], index == children[depth, parent][-1]
            size = f"  ({len(cluster.photos)} photos)" if len(cluster.photos) > 1 else ""
            mark = "  (doubtful)" if not size and cluster.representative in doubtful else ""
            say(f"{indent}{'`-' if final else '|-'} {names[cluster.representative]}{size}{mark}")
            if size:
                branch(depth + 1, index, indent + ("   " if final else "|  "))

    say(site.layers[0][0].representative)
    branch(0, 0, "")
    if doubtful:
        say(f"Doubtful: {counted(len(doubtful), 'pose')} may be over {DOUBTFUL_DEG}° off")
    for photo in site.photos:
        if photo.wrong_geotag:
            say(f"Wrong geotag: {names[photo.path]} is tagged {photo.geotag_error_m:,.0f} m away")


def _accuracy(of: Camera | Site) -> str:
    return f"within about {of.uncertainty_deg:.1f}°{': doubtful' if of.doubtful else ''}"


def _degrees(position: Position) -> str:
    return f"{position.latitude:.6f}, {position.longitude:.6f}"
