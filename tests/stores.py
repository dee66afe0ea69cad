"""Filling a store, and reading it back, in a line."""

from cricshot.dataset.ingest import ImportOptions, import_source
from cricshot.dataset.labels import Annotation, Label
from tests import videos


def take(store, place, **options):
    return import_source(store, str(place), ImportOptions(**options))


def add_clips(store, folder, count, first=0, **options):
    """Made-up clips called 0.mp4, 1.mp4 and so on."""
    for number in range(first, first + count):
        videos.distinct(folder / f"{number}.mp4", number)
    take(store, folder, **options)
    return [store.find(f"{number}.mp4") for number in range(first, first + count)]


def vote(who, shot, kind="person", action="given", **marks):
    annotation = Annotation(shot=shot, **marks)
    return Label(voter=who, annotator=who, kind=kind, action=action, annotation=annotation)


def shots(store):
    """Each clip's settled shot, or else its state."""
    return {clip.name: v.shot or v.state for clip, v in store.consensuses().items()}


def everything(store):
    clips = store.clips()
    files = [store.path(clip).read_bytes() for clip in clips]
    return clips, files, [store.history(clip.id) for clip in clips], store.vocabulary().own
