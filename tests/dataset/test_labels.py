import pytest

from cricshot.dataset.labels import Annotation, find_consensus
from tests.stores import vote

PULL, HOOK = vote("a", "pull"), vote("b", "hook")
RULING = vote("chair", "hook", "ruling")


def in_task(number, label, quorum=1):
    voter = f"label-studio/{number}/{label.annotator}"
    return label.model_copy(update={"voter": voter, "quorum": quorum})


@pytest.mark.parametrize(
    ("history", "expected"),
    [
        ([], "unlabelled"),
        ([PULL], "pull"),
        ([PULL, HOOK], "disputed"),
        ([PULL, HOOK, vote("c", "pull")], "pull"),
        ([PULL, HOOK, vote("c", "pull"), vote("d", "hook")], "disputed"),
        ([PULL, HOOK, vote("b", "pull")], "pull"),
        ([PULL, vote("a", "pull"), vote("a", "pull"), HOOK], "disputed"),
        ([PULL, vote("a", None, action="withdrawn")], "unlabelled"),
        ([vote("a", None, action="skipped")], "unlabelled"),
        ([vote("a", "cant_tell")], "unclear"),
        ([vote("a", "cant_tell"), HOOK], "hook"),
        ([vote("model", "pull", "model")], "unlabelled"),
        ([vote("fan", "pull", "visitor")], "suggested"),
        ([vote("fan", "pull", "visitor"), vote("model", "pull", "model"), HOOK], "hook"),
        ([PULL, vote("c", "pull"), RULING], "hook"),
        ([PULL, RULING, vote("c", "pull")], "disputed"),
        ([PULL, HOOK, vote("chair", "cant_tell", "ruling")], "unclear"),
        ([in_task(1, PULL), in_task(1, HOOK), in_task(2, PULL)], "disputed"),
        ([in_task(1, PULL, quorum=2)], "incomplete"),
        ([in_task(1, PULL, quorum=2), in_task(2, PULL, quorum=2)], "incomplete"),
        ([in_task(1, PULL, quorum=2), in_task(1, vote("b", "pull"), quorum=2)], "pull"),
        ([in_task(1, PULL, quorum=2), RULING], "hook"),
        ([in_task(1, PULL), in_task(1, PULL, quorum=2)], "pull"),
        ([in_task(1, PULL), in_task(1, vote("a", "hook"), quorum=2)], "hook"),
        ([in_task(1, PULL, quorum=2), in_task(1, PULL)], "pull"),
        ([in_task(1, PULL), RULING, in_task(1, PULL, quorum=2)], "hook"),
        ([in_task(1, PULL, quorum=2), RULING, in_task(1, PULL)], "hook"),
        ([PULL, in_task(1, vote("b", "pull"), quorum=3)], "pull"),
    ],
)
def test_what_the_labels_add_up_to(history, expected):
    found = find_consensus(history)
    assert (found.annotation.shot or found.state) == expected


def test_marks_come_from_those_who_agree_on_the_shot():
    history = [
        vote("a", "pull", contact_s=1.0, start_s=0.5, hand="left", faults=("late_foot",)),
        vote("b", "pull", contact_s=7.0, hand="left"),
        vote("c", "pull", contact_s=0.9, faults=("late_foot", "low_elbow")),
        vote("d", "hook", contact_s=0.1, hand="right"),
    ]
    assert find_consensus(history).annotation == Annotation(
        shot="pull", hand="left", start_s=0.5, contact_s=1.0, faults=("late_foot",)
    )


def test_a_ruling_keeps_the_marks_of_those_whom_it_upholds():
    history = [vote("a", "pull", contact_s=2), vote("b", "hook", contact_s=1), RULING]
    assert find_consensus(history).annotation.contact_s == 1


def test_a_ruling_for_a_third_shot_keeps_the_hand_and_the_contact():
    marks = {"hand": "left", "contact_s": 1.5, "faults": ("late_foot",)}
    history = [vote("a", "pull", **marks), vote("b", "flick", **marks), RULING]
    assert find_consensus(history).annotation == Annotation(shot="hook", **marks)


def test_a_rulings_own_marks_outlast_a_later_ruling_on_the_shot():
    history = [
        vote("a", "pull", hand="left", contact_s=1),
        vote("first", "pull", "ruling", contact_s=2),
        RULING,
    ]
    assert find_consensus(history).annotation == Annotation(shot="hook", hand="left", contact_s=2)


@pytest.mark.parametrize(("contact_s", "bounds"), [(1.1, (0.2, 1.8)), (5, (None, None))])
def test_a_corrected_contact_keeps_the_bounds_of_its_own_stroke(contact_s, bounds):
    marked = vote("a", "pull", start_s=0.2, contact_s=1, end_s=1.8)
    annotation = find_consensus(
        [marked, vote("chair", "pull", "ruling", contact_s=contact_s)]
    ).annotation
    assert (annotation.contact_s, (annotation.start_s, annotation.end_s)) == (contact_s, bounds)
