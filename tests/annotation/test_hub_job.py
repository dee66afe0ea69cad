"""What a job sends to the Hub, and what it makes of the result. Training itself is left out."""

import shutil
from dataclasses import replace
from types import SimpleNamespace

import av
import numpy as np
import pytest

from annotation import hub_job
from cricshot.dataset.examples import from_snapshot
from cricshot.dataset.snapshot import current_snapshot
from cricshot.errors import ServiceError
from cricshot.finetuning.class_selection import store_rows
from cricshot.hub import CONFIG, WEIGHTS
from cricshot.models.bundle import find_bundle
from cricshot.models.memory import MEMORY, load_memory, remembered_clips, save_memory
from cricshot.progress import silent
from cricshot.reports.candidate import REPORT, Report
from tests import videos
from tests.stores import take


def records(snapshot):
    return store_rows(from_snapshot(snapshot), snapshot.store, ())


@pytest.fixture
def job(store, tmp_path):
    """Two shots and a clip with none, of a named match, and a parent that has learnt the first."""
    for seed in range(2):
        videos.distinct(tmp_path / f"Chepauk/pull/Asha {seed}.mp4", seed, sound_s=0.4)
    videos.distinct(tmp_path / "Chepauk/no shot/Asha waits.mp4", 2, sound_s=0.4)
    take(store, tmp_path / "Chepauk", group="Bilal's nets")
    snapshot, parent = current_snapshot(store), tmp_path / "parent"
    parent.mkdir()
    for name in (CONFIG, WEIGHTS):
        shutil.copy(find_bundle("cricshot") / name, parent)
    memory = load_memory(find_bundle("cricshot")).pick([0, 1])
    save_memory(replace(memory, clips=(memory.clips[0], records(snapshot)[0])), parent)

    def run():
        remote = hub_job.HubJob("a-1", "t4-small", resumed=False)
        return remote.finetune(parent, snapshot, store.folder, tmp_path / "tuned-1", silent)

    return SimpleNamespace(run=run, snapshot=snapshot, parent=parent, out=tmp_path / "tuned-1")


def test_a_job_gets_no_names_and_its_memory_is_a_local_jobs(job, hub, tmp_path, monkeypatch):
    work, seen = tmp_path / "work", {}

    def finetune(parent, snapshot, media, out, progress):
        seen["before"], seen["rows"] = remembered_clips(parent), records(snapshot)
        seen["videos"] = [media / entry.file for entry in snapshot.everything]
        out.mkdir()
        for name in (CONFIG, MEMORY):
            shutil.copy(parent / name, out)
        report = Report(name=out.name, parent="parent", snapshot=snapshot.id, store_clips=2)
        (out / REPORT).write_text(report.model_dump_json())

    def run_here(remote):
        [files] = hub.files.values()
        seen["sent"] = b"".join(name.encode() + content for name, content in files.items())
        try:
            for name, content in files.items():
                (work / name).parent.mkdir(parents=True, exist_ok=True)
                (work / name).write_bytes(content)
            monkeypatch.chdir(work)
            hub_job._work_on_the_hub(*remote["command"][-2:])
        finally:
            remote["status"] = {"stage": "COMPLETED"}

    monkeypatch.setattr(hub_job, "finetune", finetune)
    monkeypatch.setattr(hub_job, "POLL_S", 0.05)
    monkeypatch.setattr(hub, "run", run_here)
    assert job.run().snapshot == job.snapshot.id
    assert [name for name in (b"Chepauk", b"Asha ", b"Bilal") if name in seen["sent"]] == []
    assert len(seen["videos"]) == 3
    assert (work / "cricshot/simulation/motions.toml").is_file()
    assert (work / "cricshot/vision/verifier.safetensors").is_file()
    for video in seen["videos"]:
        with av.open(video) as container:
            assert [stream.type for stream in container.streams] == ["video"]
    assert seen["before"][1] == seen["rows"][0] == records(job.snapshot)[0]
    before, after = load_memory(job.parent), load_memory(job.out)
    assert after.clips == before.clips
    np.testing.assert_equal(after.batch, before.batch)


def test_the_hubs_refusal_is_passed_on_and_the_clips_are_taken_off(job, hub):
    hub.refusals["POST /api/jobs"] = 402, "Add credits to run a job"
    with pytest.raises(ServiceError, match=r"402.*Add credits to run a job"):
        job.run()
    assert hub.files == {}


def test_a_job_installs_the_train_extra_and_no_other(monkeypatch):
    lines = [
        "av>=18",
        "mediapipe; sys_platform == 'linux'",
        "torch>=2.9; extra == 'train'",
        "triton; (sys_platform == 'linux') and extra == 'train'",
        "torch>=2.9; extra == 'all'",
        "ray; extra == 'ray'",
    ]
    monkeypatch.setattr(hub_job, "requires", lambda name: lines)
    expected = [*lines[:2], "torch>=2.9", "triton; (sys_platform == 'linux')"]
    assert hub_job._requirements().splitlines() == expected
