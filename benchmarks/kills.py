"""Kill import, sync and training at random points, 20 times each, and check what is left.

python benchmarks/kills.py DATA

It runs in a new home with its own Label Studio. Each kill is SIGKILL, a random time after the
process has begun its real work. Between syncs an annotator labels, edits and deletes.
"""

import os
import random
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil
from label_studio_sdk import LabelStudio

from annotation import jobs, local_server
from annotation.label_studio import open_project
from cricshot.dataset.examples import Example, load_corpus
from cricshot.dataset.label_studio import CLIP, to_results
from cricshot.dataset.labels import Annotation
from cricshot.dataset.store import Store
from cricshot.files import content_id
from cricshot.models.bundle import find_bundle, load_bundle
from cricshot.models.history import events, live_model
from cricshot.models.memory import remembered_clips

KILLS, CLIPS, CLIPS_TO_PUSH = 20, 120, 48
rng = random.Random(0)


def command(*words: object) -> list[str]:
    return [sys.executable, "-m", *map(str, words)]


def kill_once(words: Sequence[object], has_begun: Callable[[], bool], within_s: float) -> bool:
    """Whether it was still at work when the signal came."""
    quiet: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command(*words), **quiet) as process:
        while process.poll() is None and not has_begun():
            time.sleep(0.01)
        time.sleep(rng.uniform(0, within_s))
        process.kill()
    return process.returncode < 0


def kill_imports(store: Store, examples: Sequence[Example], listing: Path) -> int:
    # The shipped model has these clips, so the hand is what gives a job something new.
    rows = [
        f"{e.path},{e.label if i >= CLIPS_TO_PUSH else ''},{e.marks and e.marks.hand}\n"
        for i, e in enumerate(examples)
    ]
    listing.write_text("file,label,hand\n" + "".join(rows))
    words, kills = ("cricshot", "dataset", "import", listing), 0
    for _ in range(KILLS):
        count = len(store.clips())
        kills += kill_once(words, lambda: len(store.clips()) > count, 0.15)  # noqa: B023
    subprocess.run(command(*words), check=True)
    assert [clip.id for clip in store.clips()] == [content_id(e.path) for e in examples]
    assert all(content_id(store.path(clip)) == clip.id for clip in store.clips())
    assert sum(path.is_file() for path in (store.folder / "media").rglob("*")) == CLIPS
    counts = [len(store.history(clip.id)) for clip in store.clips()]
    assert counts == [0] * CLIPS_TO_PUSH + [1] * (CLIPS - CLIPS_TO_PUSH)
    return kills


def kill_syncs(store: Store, truths: Mapping[str, str | None], client: Any) -> int:
    with open_project(store) as project:
        project_id = project.id
    answers, kills = dict[str, str | None](), 0

    def labels() -> int:
        return sum(map(len, store.histories().values()))

    def annotate() -> None:
        for task in client.tasks.list(project=project_id):
            clip, luck = task.data[CLIP], rng.random()
            result = to_results(Annotation(shot=truths[clip]), task.data["fps"])
            if task.annotations and luck < 0.05:
                client.annotations.delete(task.annotations[0]["id"])
                del answers[clip]
            elif task.annotations and luck < 0.1:
                marked = to_results(Annotation(shot=truths[clip], hand="right"), 25)
                client.annotations.update(task.annotations[0]["id"], result=marked)
            elif not task.annotations and luck < 0.3:
                client.annotations.create(task.id, result=result)
                answers[clip] = truths[clip]

    for number in range(KILLS):
        # Half die soon after they start to pull or push, and half while they push.
        count, upload = labels(), store.folder.parent / "annotation/upload.mp4"
        upload.unlink(missing_ok=True)
        begun = upload.exists if number % 2 else lambda count=count: labels() > count
        kills += kill_once(("annotation.cli", "sync"), begun, 0.8 if number % 2 else 0.02)
        annotate()
    subprocess.run(command("annotation.cli", "sync"), check=True, stderr=subprocess.DEVNULL)
    tasks = list(client.tasks.list(project=project_id))
    pushed = store.clips()[:CLIPS_TO_PUSH]
    assert sorted(task.data[CLIP] for task in tasks) == sorted(clip.id for clip in pushed)
    assert {len(task.predictions) for task in tasks} == {1}
    assert len(client.files.list(project_id, all_=True)) == CLIPS_TO_PUSH
    consensuses = store.consensuses()
    assert {c.id: consensuses[c].annotation.shot for c in pushed if consensuses[c].votes} == answers
    for clip in pushed:
        said = [label for label in store.history(clip.id) if label.kind == "person"]
        assert not any(a.same_answer_as(b) for a, b in pairwise(said))
    return kills


def kill_jobs(store: Store) -> int:
    """A job that gets to its end in spite of this is followed by another, on one label fewer."""
    kills, steps = 0, ("Reading the clips", "Scoring the folds", "Training on every", "Promoting")
    while kills < KILLS:
        if (latest := jobs.latest_job()) and latest.is_over:
            store.remove(store.clips()[-1])
        number, step = jobs.start(store).number, rng.choices(steps, [10, 7, 2, 1])[0]
        written = jobs.read_job(number)
        while not (job := jobs.read_job(number)).is_over and (
            job == written or step not in job.step
        ):
            time.sleep(0.002)
        time.sleep(0 if step == "Promoting" else rng.uniform(0, 3))
        for child in psutil.Process().children():
            with suppress(psutil.NoSuchProcess):
                if "annotation.worker" in child.cmdline():
                    child.kill()
        *_, job = jobs.follow(job)
        kills += job.state == "interrupted"
        load_bundle(find_bundle(live_model()))
    *_, job = jobs.follow(jobs.start(store))
    assert {job.state for job in jobs.all_jobs()} == {"promoted"}, job.message
    assert [event.model for event in events()] == [job.model for job in jobs.all_jobs()]
    learnt = [clip.id for clip in remembered_clips(find_bundle(None)) if clip.store]
    report = job.report()
    assert report and len(learnt) == len(set(learnt)) == report.store_clips
    return kills


def main(data: Path) -> None:
    examples = [e for e in load_corpus(data) if e.source == "sensei" and e.has_stroke]
    examples = rng.sample(examples, CLIPS)
    with TemporaryDirectory() as home:
        os.environ["CRICSHOT_HOME"] = home
        store = Store()
        print(f"import: {kill_imports(store, examples, Path(home, 'list.csv'))} kills", flush=True)
        try:
            url = local_server.start(18080)
            client = LabelStudio(base_url=url, api_key=local_server.credentials().token)
            truths = {content_id(example.path): example.label for example in examples}
            print(f"sync: {kill_syncs(store, truths, client)} kills", flush=True)
        finally:
            local_server.stop()
        print(f"training: {kill_jobs(store)} kills, {len(jobs.all_jobs())} jobs")
    print("Nothing was lost or duplicated.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
