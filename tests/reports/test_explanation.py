import json

from cricshot.analysis import Analysis
from cricshot.reports.explanation import draw_explanation, write_explanation
from tests import fakes


def test_clips_of_one_name_do_not_overwrite_each_other(tmp_path):
    first, second = (
        write_explanation(tmp_path, file, draw_explanation(fakes.grey_clip(), fakes.analysis(file)))
        for file in ("monday/a.mp4", "tuesday/a.mov")
    )
    assert (first.name, second.name) == ("a", "a-2")
    assert {path.name for path in first.iterdir()} == {
        "analysis.json",
        "key_frames.png",
        "overlay.mp4",
    }
    result = json.loads((first / "analysis.json").read_text())
    assert result["file"] == "monday/a.mp4"
    assert result["attention"][1] == {"time_s": 0.4, "share": 0.5}


def test_a_clip_without_a_shot_gets_its_result_alone(tmp_path):
    files = draw_explanation(fakes.grey_clip(), Analysis("...mp4", "no_shot", "toy"))
    folder = write_explanation(tmp_path, "...mp4", files)
    assert folder.parent == tmp_path
    assert [path.name for path in folder.iterdir()] == ["analysis.json"]
