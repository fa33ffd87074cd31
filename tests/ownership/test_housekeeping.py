"""Random sequences of what people do to a library. Nothing of theirs may be lost at any step."""

import itertools
import shutil
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from ownership.library import all_photos, contents, damage, photo, rated, write_photos
from pipeline.parts import index, part, write_parts
from veduta import Veduta
from veduta_schemas.errors import NotFoundError, UnavailableError

picks = st.integers(0, 999)
kinds = st.sampled_from(["meshes", "photos"])


@dataclass
class Item:
    """What the user knows of one model or photo."""

    id: str
    number: int
    names: list[str]
    """Its copies, relative to the source."""
    tags: set[str] = field(default_factory=set)
    excluded: bool = False


class Housekeeping(RuleBasedStateMachine):
    def __init__(self, warm_store, folder):
        super().__init__()
        self.home, self.serial = folder / "home", itertools.count(100)
        self.veduta = Veduta(shutil.copytree(warm_store, folder / "store"))
        self.sources = {
            "meshes": write_parts(self.home / "meshes", range(4)),
            "photos": write_photos(self.home / "photos", range(6)),
        }
        self.inbox = write_parts(self.home / "inbox", [10])
        self.collections = {"meshes": self.veduta.meshes(), "photos": self.veduta.photos()}
        index(self.collections["meshes"], self.sources["meshes"])
        index(self.collections["meshes"], self.inbox, keep_missing=True)
        self.collections["photos"].ingest(self.sources["photos"])
        self.items = {
            kind: [
                Item(self.shown(kind, path).id, number, [path.name])
                for number, path in enumerate(sorted(source.iterdir()))
            ]
            for kind, source in self.sources.items()
        }
        self.only_copy = self.collections["meshes"].tag("part-10.obj", add="inbox").results[0]
        (self.inbox / "part-10.obj").unlink()
        self.site, self.site_name = self.collections["photos"].site().id, None
        self.files = contents(self.home)

    def shown(self, kind, name):
        return self.collections[kind].tag(name).results[0]

    def pick(self, kind, pick):
        return self.items[kind][pick % len(self.items[kind])]

    def scan(self, kind, **options):
        self.files = contents(self.home)
        collection = self.collections[kind]
        run = collection.index if kind == "meshes" else collection.ingest
        assert run(**options).failed == []

    def new_name(self, kind, old):
        name = f"{next(self.serial)}/{Path(old).name}"
        (self.sources[kind] / name).parent.mkdir()
        return name

    @rule(kind=kinds, pick=picks)
    def rename(self, kind, pick):
        item, source = self.pick(kind, pick), self.sources[kind]
        old, item.names[0] = item.names[0], self.new_name(kind, item.names[0])
        (source / old).rename(source / item.names[0])
        self.scan(kind)

    @rule(kind=kinds)
    def move(self, kind):
        old, new = self.sources[kind], self.home / f"moved-{next(self.serial)}"
        self.sources[kind] = old.rename(new)
        self.files = contents(self.home)
        self.veduta.move(old, new)

    @rule(kind=kinds, pick=picks)
    def edit(self, kind, pick):
        item, n = self.pick(kind, pick), next(self.serial)
        for name in item.names:
            data = part(n).encode() if kind == "meshes" else rated(photo(item.number), n)
            (self.sources[kind] / name).write_bytes(data)
        self.scan(kind)

    @rule(kind=kinds, pick=picks)
    def copy(self, kind, pick):
        item, source = self.pick(kind, pick), self.sources[kind]
        item.names.append(self.new_name(kind, item.names[0]))
        shutil.copy(source / item.names[0], source / item.names[-1])
        self.scan(kind)

    @rule(kind=kinds)
    def delete_a_copy(self, kind):
        for item in [item for item in self.items[kind] if len(item.names) > 1][:1]:
            (self.sources[kind] / item.names.pop(0)).unlink()
            self.scan(kind)

    @rule(kind=kinds)
    def unmount(self, kind):
        source = self.sources[kind]
        away = source.rename(self.home / "away")
        source.mkdir()
        (source / ".mount-point").touch()
        with pytest.raises(UnavailableError):
            self.scan(kind)
        shutil.rmtree(source)
        away.rename(source)
        self.files = contents(self.home)

    @rule()
    def name(self):
        self.site_name = f"Place {next(self.serial)}"
        self.collections["photos"].name_site(self.site, self.site_name)

    @rule(kind=kinds, pick=picks, tag=st.sampled_from("abc"))
    def tag(self, kind, pick, tag):
        item = self.pick(kind, pick)
        self.collections[kind].tag(item.id, **{"remove" if tag in item.tags else "add": tag})
        item.tags ^= {tag}

    @rule(pick=st.sampled_from([4, 5]))
    def exclude(self, pick):
        item = self.pick("photos", pick)
        self.collections["photos"].exclude(item.id, undo=item.excluded)
        item.excluded = not item.excluded

    @rule(kind=kinds, pick=picks, then_gc=st.booleans())
    def restore(self, kind, pick, then_gc):
        numbers = [snapshot.number for snapshot in self.collections[kind].snapshots()]
        try:
            self.collections[kind].restore(numbers[pick % len(numbers)])
        except NotFoundError as error:  # An earlier step may have damaged an old snapshot.
            assert "damaged" in str(error)
        for item in self.items[kind]:
            assert set(self.shown(kind, item.id).tags) == item.tags
        if then_gc:
            self.gc()
        self.scan(kind)

    @rule()
    def gc(self):
        self.veduta.gc(keep_days=0)

    @rule(pick=picks, how=st.sampled_from(["overwrite", "delete"]))
    def damage_one_object(self, pick, how):
        keys = sorted(
            e.key for f in ("collections/", "results/") for e in self.veduta.store.list(f)
        )
        damage(self.veduta.store, keys[pick * 7919 % len(keys)], how)
        for kind in self.collections:
            self.scan(kind, verify=True)

    @invariant()
    def no_file_has_changed(self):
        assert contents(self.home) == self.files

    @invariant()
    def ids_tags_names_and_exclusions_hold(self):
        for kind, items in self.items.items():
            for item, name in ((one, name) for one in items for name in one.names):
                found = self.shown(kind, self.sources[kind] / name)
                assert (found.id, set(found.tags)) == (item.id, item.tags)
        photos = self.collections["photos"]
        assert (photos.site().id, photos.site().name) == (self.site, self.site_name)
        excluded = {item.id for item in self.items["photos"] if item.excluded}
        assert {one.id for one in photos.sites().unplaced} == excluded
        assert all(Path(one.path).exists() for one in all_photos(photos))
        assert self.shown("meshes", self.only_copy.id).tags == ["inbox"]
        assert self.collections["meshes"].thumbnail(self.only_copy.id)


@pytest.mark.slow
def test_housekeeping_loses_nothing(warm_store, tmp_path_factory):
    run_state_machine_as_test(
        lambda: Housekeeping(warm_store, tmp_path_factory.mktemp("library")),
        settings=settings(max_examples=12, stateful_step_count=25),
    )
