import time

import httpx
import psutil
import pytest
from huggingface_hub.constants import HF_HUB_CACHE

import cricshot
from annotation import jobs
from annotation.cli import main
from annotation.jobs import use_model
from annotation.watcher import HEADER, Watcher, listen, webhook_secret
from cricshot.errors import CricShotError
from cricshot.models.history import events, live_model
from tests.disks import contents
from tests.stores import take


@pytest.fixture
def labelled(store, small_bundle, clips_of, pose_model):
    use_model(str(small_bundle))
    for path in clips_of("cover_drive", 2):
        take(store, path, label="cover_drive")
    return store


def test_a_bundle_of_format_1_still_answers_once_it_is_put_in_use(
    store, released_bundle, pull_clip
):
    name = use_model(str(released_bundle))
    analysis = cricshot.classify(pull_clip)
    assert (analysis.model, analysis.shot) == (name, "pull")


def wait_until(holds):
    while not holds():
        assert jobs.latest_job().state == "running", jobs.latest_job().log.read_text()
        time.sleep(0.05)


def kill_the_worker():
    [worker] = [p for p in psutil.Process().children() if "annotation.worker" in p.cmdline()]
    worker.kill()
    assert list(jobs.follow(jobs.latest_job()))[-1].state == "interrupted"


def ended():
    *_, job = jobs.follow(jobs.latest_job())
    return job


def test_there_is_no_job_without_labels(store):
    with pytest.raises(CricShotError, match="no settled labels"):
        jobs.start(store)


def test_one_job_runs_at_a_time_and_can_be_cancelled(labelled):
    jobs.start(labelled)
    with pytest.raises(CricShotError, match="one runs at a time"):
        jobs.start(labelled)
    assert main(["cancel"]) == 0
    assert (ended().state, live_model()) == ("cancelled", "small")
    Watcher(labelled, every=1).poll()
    assert len(jobs.all_jobs()) == 1


def test_a_new_watcher_takes_up_a_killed_job_though_label_studio_is_down(labelled):
    Watcher(labelled, every=3).poll()
    assert jobs.latest_job() is None
    Watcher(labelled, every=2).poll()
    wait_until(lambda: jobs.latest_job().step == "Scoring the folds")
    kill_the_worker()
    assert live_model() == "small"
    Watcher(labelled, every=2).poll()
    job = ended()
    assert (job.number, job.attempts, job.state) == (1, 2, "promoted")
    assert [event.model for event in events()] == ["small", "tuned-1"]
    assert job.report().curves.keys() == {"appearance", "motion", "keypoints", "parts"}


@pytest.fixture
def hub(hub, monkeypatch):
    """A job's processes take the backbone from the real cache, as the stand-in lacks it."""
    monkeypatch.setenv("HF_HUB_CACHE", HF_HUB_CACHE)
    return hub


def test_a_hub_job_is_paid_for_once_and_leaves_nothing_behind(labelled, hub):
    jobs.start(labelled, "t4-small")
    wait_until(lambda: hub.jobs)
    assert list(hub.private.values()) == [True]
    kill_the_worker()
    with pytest.MonkeyPatch.context() as logged_out:
        logged_out.setenv("HF_TOKEN", "hf_expired")
        jobs.start(labelled)
        assert ended().state == "interrupted"
    jobs.start(labelled)
    job = ended()
    assert (job.state, live_model()) == ("promoted", "tuned-1"), job.log.read_text()
    assert [remote["flavor"] for remote in hub.jobs] == ["t4-small"]
    assert hub.files == {}
    assert "Scoring the folds" in job.log.read_text()
    assert not any(hub.TOKEN.encode() in kept for kept in contents(labelled.folder.parent).values())
    assert hub.TOKEN not in str(hub.jobs[0] | {"secrets": None})


def test_cancelling_stops_the_hub_job_too(labelled, hub):
    hub.runs_jobs = False
    jobs.start(labelled, "t4-small")
    wait_until(lambda: hub.jobs)
    jobs.cancel()
    assert ended().state == "cancelled"
    assert (hub.jobs[0]["status"]["stage"], hub.files) == ("CANCELED", {})


def test_only_the_secret_header_wakes_the_watcher(store):
    woken = []
    with listen("127.0.0.1", 0, webhook_secret(), lambda: woken.append(1)) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        attempts = ({}, {HEADER: "guess"}, {HEADER: webhook_secret()})
        assert [httpx.post(url, headers=h).status_code for h in attempts] == [403, 403, 204]
        server.shutdown()
    assert woken == [1]
