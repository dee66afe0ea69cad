import pytest

from cricshot.shots import SHOTS, describe, find_shot, missing_from
from cricshot.wording import percent


@pytest.mark.parametrize(
    ("text", "name"),
    [("Cover Drive", "cover_drive"), ("defense", "defensive"), (" PULL-shot", "pull")],
)
def test_a_shot_is_found_however_it_is_written(text, name):
    assert find_shot(text).name == name


def test_no_alias_stands_for_two_shots():
    for shot in SHOTS:
        assert {find_shot(text) for text in (shot.name, *shot.aliases)} == {shot}


def test_a_users_own_label_has_no_description():
    assert describe("dilscoop") == ""


def test_missing_shots_are_those_of_the_taxonomy():
    assert missing_from(tuple(shot.name for shot in SHOTS[1:])) == ("cover_drive",)


@pytest.mark.parametrize(("share", "text"), [(0.001, "<1%"), (0.914, "91%"), (0.999, ">99%")])
def test_rounding_never_claims_certainty(share, text):
    assert percent(share) == text
