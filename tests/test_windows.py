"""Windows's ways with open files and with text, simulated."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

from annotation.jobs import Job, read_job
from annotation.processes import spawn
from cricshot import files
from tests.stores import add_clips

HINDI = "कवर ड्राइव"
CODE_PAGE = {"PYTHONIOENCODING": "cp1252"}


@pytest.fixture
def refuse(monkeypatch):
    """Makes a method of `Path` fail so many times, as while another process has the file."""

    def patch(method, times):
        real, refusals = getattr(Path, method), iter(range(times))

        def busy(*arguments):
            if next(refusals, None) is not None:
                raise PermissionError(errno.EACCES, "Access is denied")
            return real(*arguments)

        monkeypatch.setattr(Path, method, busy)

    return patch


def test_a_job_is_saved_while_somebody_reads_it(store, refuse):
    job = Job(number=1, snapshot="s", parent="cricshot")
    job.save()
    refuse("replace", 3)
    job.step = "Training"
    job.save()
    assert read_job(1).step == "Training"


def test_a_file_is_read_while_it_is_replaced(tmp_path, refuse):
    files.write_atomic(tmp_path / "state", "whole\n")
    refuse("read_bytes", 3)
    assert files.read_retrying(tmp_path / "state") == b"whole\n"


@pytest.mark.parametrize("name", [".", "new"])
def test_a_folder_gets_its_name_while_a_virus_scanner_reads_it(tmp_path, refuse, name):
    refuse("replace", 3)
    refuse("rename", 3)
    with files.new_folder(tmp_path / name) as folder:
        (folder / "a").write_text("a")
    assert [path.name for path in (tmp_path / name).iterdir()] == ["a"]


def test_a_file_that_stays_open_is_named_and_kept(tmp_path, refuse, monkeypatch):
    files.write_atomic(tmp_path / "shots.csv", "old")
    monkeypatch.setattr(files, "BUSY_S", 0.05)
    refuse("replace", sys.maxsize)
    with pytest.raises(PermissionError, match=r"another program has it open.*shots\.csv"):
        files.write_atomic(tmp_path / "shots.csv", "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def redirected(*command):
    done = subprocess.run(
        [sys.executable, "-m", *command], env=os.environ | CODE_PAGE, capture_output=True
    )
    return (done.stdout + done.stderr).decode(errors="replace")


def test_a_hindi_name_does_not_end_a_redirected_batch(store, tmp_path):
    paths = [tmp_path / f"{name}.mp4" for name in (HINDI, "next")]
    printed = redirected("cricshot", "classify", "--model", "kumar-lrcn", *paths)
    assert printed.splitlines() == [f"{path}: error: The file does not exist." for path in paths]


def test_the_annotation_command_prints_a_hindi_name_when_redirected(store, tmp_path):
    [clip] = add_clips(store, tmp_path / "clips", 1, label="pull")
    assert HINDI in redirected("annotation.cli", "settle", clip.id, HINDI)


def test_a_jobs_log_takes_a_hindi_name(tmp_path):
    spawn(
        [sys.executable, "-c", f"print({HINDI!a})"], tmp_path / "log", os.environ | CODE_PAGE
    ).wait()
    assert (tmp_path / "log").read_text("utf-8").strip() == HINDI
