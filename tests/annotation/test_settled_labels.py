"""A seeded state machine, against a real Label Studio: what is settled stays settled."""

import random
import shutil

import pytest

from annotation import jobs
from annotation.cli import main
from annotation.sync import sync
from cricshot.dataset.label_studio import CLIP, FPS, to_results
from cricshot.dataset.labels import Annotation
from cricshot.dataset.snapshot import record_snapshot
from cricshot.models.history import live_model, models_folder, promote, roll_back
from tests.stores import add_clips

pytestmark = pytest.mark.label_studio
SHOTS = ("pull", "pull", "pull", "hook", "cant_tell")
STEPS = 70


class Team:
    """Three annotators, a referee and whoever runs the loop. Each rule is one of their acts."""

    def __init__(self, annotators, store, seed):
        self.annotators, self.store, self.random = annotators, store, random.Random(seed)
        self.client = annotators.client
        self.people = [annotators.another(number) for number in range(3)]
        self.tasks = {task.data[CLIP]: task for task in annotators.tasks()}
        self.annotations = {}
        self.unsynced = set()
        """Clips that somebody has acted on in Label Studio since the last sync."""

    def label(self):
        key = clip, person = self._clip(), self.random.choice(self.people)
        if key not in self.annotations:
            task, result = self.tasks[clip].id, self._result(clip)
            made = self.client.annotations.create(task, result=result, completed_by=person)
            self.annotations[key] = made.id
            self.unsynced.add(clip)

    def edit(self):
        if self.annotations:
            key = self.random.choice(list(self.annotations))
            self.client.annotations.update(self.annotations[key], result=self._result(key[0]))
            self.unsynced.add(key[0])

    def delete(self):
        if self.annotations:
            key = self.random.choice(list(self.annotations))
            self.client.annotations.delete(self.annotations.pop(key))
            self.unsynced.add(key[0])

    def settle(self):
        clip = self._clip()
        assert main(["settle", clip, self.random.choice(("pull", "hook", "flick"))]) == 0
        return {clip}

    def change_quorum(self):
        assert main(["up", "--annotators", self.random.choice("123")]) == 0
        return self._synced()

    def sync(self):
        assert sync(self.store).problems == []
        return self._synced()

    def promote(self):
        """As a job ends, without the minute of training."""
        number, snapshot = len(jobs.all_jobs()) + 1, record_snapshot(self.store).id
        job = jobs.Job(number=number, snapshot=snapshot, parent=live_model(), state="promoted")
        shutil.copytree(models_folder() / "small", models_folder() / job.model)
        job.save()
        assert promote(job.model, job.parent)

    def roll_back(self):
        if live_model() != "small":
            roll_back()

    def _clip(self):
        return self.random.choice(list(self.tasks))

    def _result(self, clip):
        annotation = Annotation(
            shot=self.random.choice(SHOTS),
            hand=self.random.choice(("left", "right")),
            contact_s=self.random.choice((0.08, 0.2)),
        )
        return to_results(annotation, self.tasks[clip].data[FPS])

    def _synced(self):
        acted_on, self.unsynced = self.unsynced, set()
        return acted_on


RULES = {"label": 7, "edit": 1, "delete": 1, "settle": 1, "change_quorum": 2, "sync": 3}
RULES |= {"promote": 1, "roll_back": 1}


def settled(store):
    return {
        clip.id: v.annotation for clip, v in store.consensuses().items() if v.state == "settled"
    }


@pytest.mark.parametrize("seed", [1])
def test_no_settled_label_changes_unless_somebody_acts_on_its_clip(
    annotators, store, tmp_path, seed
):
    add_clips(store, tmp_path / "in", 8)
    sync(store)
    team, done, kept = Team(annotators, store, seed), [], 0
    for rule in team.random.choices(list(RULES), list(RULES.values()), k=STEPS):
        before, new_before = settled(store), jobs.new_labels(store)
        acted_on = getattr(team, rule)() or set()
        done.append(rule)
        after = settled(store)
        for clip in before.keys() - acted_on:
            assert after.get(clip) == before[clip], done
            kept += rule == "change_quorum"
        gained = {c for c, r in after.items() if c not in before or before[c].shot != r.shot}
        assert jobs.new_labels(store) <= new_before + len(gained), done
        if rule in ("sync", "change_quorum"):
            served = {task.data[CLIP] for task in annotators.tasks() if not task.is_labeled}
            assert served == {c.id for c, v in store.consensuses().items() if v.needs_labels}, done
    assert {*done} == RULES.keys()
    assert kept >= 10
