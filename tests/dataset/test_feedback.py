"""What an analyst's deletions and additions tell the store."""

import pytest

from cricshot.dataset.feedback import send_checked
from cricshot.dataset.snapshot import current_snapshot
from cricshot.innings.entries import Edits, Filter
from cricshot.innings.view import ShotListView
from tests.innings_fakes import fake_record, made_up_list
from tests.videos import flashes


def send(store, shots, /, **chosen):
    sent = send_checked(store, ShotListView.of(shots, Filter(**chosen))).strokes
    return {key.name.lower(): [entry.contact_s for entry in found] for key, found in sent.items()}


def test_a_deleted_find_is_no_shot_until_the_deletion_is_undone(store, tmp_path):
    shots = made_up_list(tmp_path, start_s=100)
    false = shots.entries()[3].id
    shots.edit([false], standing="deleted")
    assert send(store, shots, shots=["pull"]) == {}
    assert send(store, shots) == {"false_find": [114]}
    assert send(store, shots) == {"unchanged": [114]}
    snapshot, [clip] = current_snapshot(store), store.clips()
    assert ([entry.clip for entry in snapshot.no_shots], snapshot.entries) == ([clip.id], ())
    assert clip.duration_s == pytest.approx(1.7, abs=0.05)
    assert flashes(store.path(clip)) == pytest.approx([0.8], abs=0.05)

    shots.edit([false], standing=None)
    assert send(store, shots, shots=["pull"]) == {"hidden": [114]}
    assert send(store, shots) == {"withdrawn": [114]}
    assert current_snapshot(store).everything == ()


@pytest.mark.parametrize(
    ("contact_s", "facts"),
    [
        (10.9, {}),
        (12, {"replay_of_s": 10}),
        (12, {"seems_slow": True}),
        (12, {"camera_since_s": 11}),
    ],
)
def test_a_deletion_that_may_be_of_a_real_stroke_is_not_sent(store, shot_list, contact_s, facts):
    shot_list.add(fake_record(contact_s, **facts), Edits(standing="deleted"))
    assert (send(store, shot_list), store.clips()) == ({"may_be_real": [contact_s]}, [])


def test_a_stroke_added_beside_a_false_find_withdraws_it_and_has_a_persons_contact(
    store, shot_list
):
    shot_list.add(fake_record(12), Edits(standing="deleted"))
    shot_list.add(fake_record(16), Edits(shot="hook", standing="deleted", added=True))
    shot_list.edit([shot_list.entries()[0].id], shot="hook")
    assert send(store, shot_list) == {"added": [2], "false_find": [12]}
    shot_list.add(fake_record(12.6), Edits(shot="flick", standing="stroke", added=True))
    assert send(store, shot_list) == {"unchanged": [2], "withdrawn": [12], "added": [12.6]}
    marks = {
        e.annotation.shot: (e.annotation.contact_s, e.prefilled)
        for e in current_snapshot(store).everything
    }
    assert marks == {
        "hook": (pytest.approx(1.9, abs=0.05), ("contact_s",)),
        "flick": (pytest.approx(1.3, abs=0.05), ()),
    }
