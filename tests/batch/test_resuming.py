"""`classify` of several files, stopped and run again."""

import json
import os
import shutil
from dataclasses import replace

import pytest

from cricshot.cli.main import main
from cricshot.models.bundle import find_bundle
from cricshot.pipeline import Pipeline
from tests import fakes, videos


@pytest.fixture
def run(pipeline, tmp_path, monkeypatch, capsys):
    """Gives the exit status, the answers and the files that the model saw."""
    monkeypatch.setattr("cricshot.pipeline.load_pipeline", lambda model: pipeline)
    monkeypatch.setenv("CRICSHOT_HOME", str(tmp_path / "own"))
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate("abc"):
        videos.distinct(tmp_path / f"{name}.avi", seed, count=4)

    def classify(*options, faults=None):
        seen = []

        def analyse(self, clip, file, given):
            if fault := (faults or {}).get(file):
                fault()
            seen.append(file)
            first = replace(fakes.analysis(file), hand=given.hand)
            second = replace(first, shot="sweep", stroke=first.stroke.shifted(0.1), notes=("A.",))
            return replace(first, strokes=(first, second))

        monkeypatch.setattr(Pipeline, "analyse", analyse)
        status = main(["classify", "a.avi", "b.avi", "c.avi", "--json", *options])
        return status, list(map(json.loads, capsys.readouterr().out.splitlines())), seen

    return classify


def raising(error):
    def fault():
        raise error

    return fault


def test_finished_files_are_not_done_again(run):
    status, stopped, _ = run(faults={"c.avi": raising(KeyboardInterrupt)})
    assert (status, len(stopped)) == (130, 2)
    status, answers, seen = run()
    assert (status, answers[:2], seen) == (0, stopped, ["c.avi"])


def test_an_answer_is_kept_with_every_stroke_and_for_what_was_given(run):
    run()
    _, answers, seen = run("--hand", "left")
    assert len(seen) == 3
    assert [(s["shot"], s["hand"]) for s in answers[0]["strokes"]] == [
        ("pull", "left"),
        ("sweep", "left"),
    ]
    assert run("--hand", "left") == (0, answers, [])


def test_a_fault_in_a_library_stops_no_other_file_and_is_not_remembered(run):
    status, answers, _ = run(faults={"a.avi": raising(IndexError("out of range"))})
    assert (status, [answer["status"] for answer in answers]) == (1, ["error", "shot", "shot"])
    assert "IndexError: out of range" in answers[0]["error"]
    assert run()[2] == ["a.avi"]


def test_a_changed_file_is_done_again_though_its_size_and_time_are_the_same(run, tmp_path):
    run()
    before, content = (tmp_path / "b.avi").stat(), (tmp_path / "b.avi").read_bytes()
    (tmp_path / "b.avi").write_bytes(content.replace(b"Lavf", b"LAVF"))
    os.utime(tmp_path / "b.avi", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert run()[2] == ["b.avi"]


def test_a_file_that_changes_while_it_is_read_is_not_remembered(run, tmp_path):
    path, content = tmp_path / "b.avi", (tmp_path / "b.avi").read_bytes()
    run(faults={"b.avi": lambda: path.write_bytes(content.replace(b"Lavf", b"LAVF"))})
    path.write_bytes(content)
    assert run()[2] == ["b.avi"]


def test_another_model_under_the_same_name_starts_again(run, tmp_path):
    (tmp_path / "model").mkdir()
    for name in ("config.json", "model.safetensors"):
        shutil.copyfile(find_bundle("cricshot") / name, tmp_path / "model" / name)
    run()
    assert run("--model", "model")[2] == []
    config = json.loads((tmp_path / "model/config.json").read_text())
    config["calibration"]["fusions"][0]["sure_from"] = 0.99
    (tmp_path / "model/config.json").write_text(json.dumps(config))
    assert len(run("--model", "model")[2]) == 3


def test_an_explanation_is_written_again_only_if_it_has_gone(run, tmp_path):
    run()
    assert len(run("--explain", "why")[2]) == 3
    shutil.rmtree(tmp_path / "why/b")
    assert run("--explain", "why")[2] == ["b.avi"]
    assert sorted(p.parent.name for p in tmp_path.glob("why/*/overlay.mp4")) == ["a", "b", "c"]


def test_answers_still_come_where_they_cannot_be_kept(run, tmp_path, caplog):
    (tmp_path / "own").touch()
    status, answers, _ = run()
    assert (status, len(answers)) == (0, 3)
    assert caplog.text.count("cannot be resumed") == 1
