import re
import subprocess
import sys
from pathlib import Path

import pytest

from cricshot.shots import SHOTS, close_rivals, describe, either, find_shot, missing_from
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


@pytest.mark.parametrize(
    ("share", "text"), [(0, "<1%"), (0.005, "<1%"), (0.914, "91%"), (0.995, ">99%"), (1, ">99%")]
)
def test_rounding_never_claims_certainty(share, text):
    assert percent(share) == text


ROOT = Path(__file__).parents[1]
NEW_SHOT = """
    Shot(
        "back_foot_punch", "drive", "A short push off the back foot.",
        aliases=("punch",), colour="#123456", zones=("cover", "point"),
        commentary=("punches it",), traits=("straight_bat",),
    ),
"""
USES = """
import sys, types
from pathlib import Path

import cricshot

cricshot.shots = sys.modules["cricshot.shots"] = types.ModuleType("cricshot.shots")
exec(sys.stdin.read(), vars(cricshot.shots))

from annotation.label_config import labelling_screen, shots_on
from cricshot.dataset.labels import Vocabulary
from cricshot.innings.entries import Edits
from cricshot.innings.shot_list import ShotList
from cricshot.innings.view import ShotListView, field_maps
from cricshot.reports.innings import CHARTS
from tests.innings_fakes import fake_record

shots = ShotList(Path(sys.argv[1]))
shots.update(name="a.mp4", address="a.mp4", stamp=(0, 0), duration_s=5)
shots.add(fake_record(2.0, "back_foot_punch"), Edits())
view, vocabulary = ShotListView.of(shots), Vocabulary()

assert "#123456" in CHARTS.timeline(view)
assert [zone for zone, n in field_maps(view.named)[0].zones.items() if n] == ["cover", "point"]
assert list(view.lines.values()) == ["The batter punches it."]
assert shots_on(labelling_screen(vocabulary.shots)).count("back_foot_punch") == 1
assert vocabulary.find("Punch shot") == "back_foot_punch"
"""


def test_a_shot_added_to_the_taxonomy_alone_is_known_everywhere(tmp_path):
    source = (ROOT / "cricshot/shots.py").read_text(encoding="utf-8")
    edited = source.replace("\n)\n# fmt: on", f"{NEW_SHOT})\n# fmt: on")
    command = [sys.executable, "-c", USES, tmp_path]
    done = subprocess.run(command, input=edited, cwd=ROOT, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr


def test_no_other_source_file_lists_built_in_shots():
    """One name alone is allowed, for an example in a docstring."""
    quoted = re.compile(rf"""["']({"|".join(shot.name for shot in SHOTS)})["']""")
    naming = [
        path.relative_to(ROOT).as_posix()
        for package in ("cricshot", "annotation")
        for path in (ROOT / package).rglob("*")
        if path.suffix in (".py", ".html", ".js", ".css")
        and len({*quoted.findall(path.read_text(encoding="utf-8"))}) > 1
    ]
    assert naming == ["cricshot/shots.py"]


def test_each_built_in_shot_has_commentary_and_a_colour_of_its_own():
    assert all(shot.commentary and re.fullmatch("#[0-9a-f]{6}", shot.colour) for shot in SHOTS)
    assert len({shot.colour for shot in SHOTS}) == len(SHOTS)


@pytest.mark.parametrize(
    ("probabilities", "words"),
    [
        ({"pull": 0.5, "flick": 0.3, "hook": 0.2}, "A pull or a hook"),
        ({"upper_cut": 0.9, "late_cut": 0.06, "square_cut": 0.04}, "An upper cut or a late cut"),
        (
            {"lofted": 0.3, "cover_drive": 0.4, "straight_drive": 0.2, "pull": 0.1},
            "A cover drive, a lofted shot or a straight drive",
        ),
        ({"defensive": 0.9, "flick": 0.1}, "Probably a defensive shot"),
    ],
)
def test_close_rivals_are_of_the_likeliest_shots_family(probabilities, words):
    assert either(close_rivals(probabilities)) == words


def test_a_users_own_shots_are_no_family():
    assert close_rivals({"swat": 0.5, "hoick": 0.5}) == ()
