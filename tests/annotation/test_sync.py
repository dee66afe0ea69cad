import httpx
import pytest

from annotation import local_server, studio
from annotation.cli import main
from annotation.screen import shots_on
from annotation.sync import last_sync, sync
from cricshot.dataset.labels import Reading
from cricshot.dataset.studio_format import CLIP, to_results
from cricshot.errors import ServiceError
from tests.stores import add_clips, shots

pytestmark = pytest.mark.label_studio


def test_up_starts_a_closed_server_once_and_says_where_to_log_in(label_studio, capsys):
    url, login = label_studio
    assert main(["up"]) == 0
    out = capsys.readouterr().out
    assert f"Log in at {url}/projects/" in out
    assert login.password in out
    [process] = local_server._processes()
    assert {c.laddr.ip for c in process.net_connections() if c.status == "LISTEN"} == {"127.0.0.1"}
    assert not {login.password, login.token} & {*process.cmdline()}
    assert local_server.folder().stat().st_mode & 0o077 == 0
    with httpx.Client(base_url=url) as visitor:
        visitor.get("/user/signup/")
        form = {"email": "b@cricshot.invalid", "password": "long enough 1"}
        form["csrfmiddlewaretoken"] = visitor.cookies["csrftoken"]
        assert visitor.post("/user/signup/", data=form).status_code == 403


def test_more_than_a_page_is_pushed_once(annotators, store, tmp_path):
    count = studio.PAGE + 3
    clips = add_clips(store, tmp_path / "in", count)
    assert main(["sync"]) == 0
    annotators.label(f"{count - 1}.mp4", "pull")
    synced = sync(store)
    assert (synced.pushed, synced.pulled, len(synced.queue)) == (0, 1, count - 1)
    tasks = annotators.tasks()
    assert sorted(task.data[CLIP] for task in tasks) == sorted(clip.id for clip in clips)
    assert all(len(task.predictions) == 1 for task in tasks)
    assert sum(shot != "unlabelled" for shot in shots(store).values()) == 1


def test_edits_deletions_skips_drafts_and_disputes(annotators, store, tmp_path):
    add_clips(store, tmp_path / "in", 6)
    sync(store)
    client = annotators.client
    edited, deleted = annotators.label("0.mp4", "pull"), annotators.label("1.mp4", "pull")
    client.annotations.create(annotators.task("2.mp4").id, was_cancelled=True)
    annotators.label("3.mp4", "pull")
    annotators.label("3.mp4", "hook", user=annotators.another())
    annotators.label("4.mp4", "sweep")
    draft = httpx.post(
        f"{annotators.url}/api/tasks/{annotators.task('5.mp4').id}/drafts",
        json={"result": to_results(Reading(shot="pull"), 25)},
        headers=client.get_auth_headers(),
    )
    assert draft.is_success
    sync(store)
    expected = ["pull", "pull", "unlabelled", "disputed", "sweep", "unlabelled"]
    assert list(shots(store).values()) == expected

    client.annotations.update(edited, result=to_results(Reading(shot="flick"), 25))
    client.annotations.delete(deleted)
    client.tasks.delete(annotators.task("4.mp4").id)
    assert [sync(store).pulled, sync(store).pulled] == [2, 0]
    assert list(shots(store).values()) == ["flick", "unlabelled", *expected[2:]]
    history = [(x.kind, x.action, x.reading.shot) for x in store.history(store.find("1.mp4").id)]
    assert history[1:] == [("person", "given", "pull"), ("person", "withdrawn", None)]


def test_a_recreated_project_loses_and_duplicates_nothing(annotators, store, tmp_path):
    add_clips(store, tmp_path / "in", 3)
    assert main(["up", "--annotators", "2"]) == 0
    annotators.label("0.mp4", "pull")
    sync(store)
    annotators.client.projects.delete(annotators.project)
    assert sync(store).pushed == 3
    assert annotators.client.projects.get(annotators.project).maximum_annotations == 2
    for name in ("0.mp4", "1.mp4"):
        annotators.label(name, "pull")
    sync(store)
    assert list(shots(store).values()) == ["incomplete", "incomplete", "unlabelled"]
    annotators.label("0.mp4", "pull", user=annotators.another())
    sync(store)
    assert shots(store)["0.mp4"] == "pull"


def test_a_clip_that_the_server_refuses_holds_up_no_other(annotators, store, tmp_path, monkeypatch):
    large, _ = add_clips(store, tmp_path / "in", 2)
    send = httpx.Client.send

    def limited(client, request, **options):
        too_large = request.method == "POST" and f"-{large.id[:16]}.mp4".encode() in request.read()
        return httpx.Response(413) if too_large else send(client, request, **options)

    monkeypatch.setattr(httpx.Client, "send", limited)
    synced = sync(store)
    assert (synced.pushed, len(synced.problems), sync(store).left) == (1, 1, 0)


@pytest.mark.parametrize("answer_is_lost", [False, True])
def test_an_outage_at_any_write_is_mended(annotators, store, tmp_path, monkeypatch, answer_is_lost):
    add_clips(store, tmp_path / "in", 3)
    send, written, failures = httpx.Client.send, set(), 0

    def failing(client, request, **options):
        """Each kind of write fails the first time, either before or after the server has it."""
        kind = request.method, request.url.path.strip("/0123456789"), request.url.query
        if request.method == "GET" or kind in written:
            return send(client, request, **options)
        written.add(kind)
        if answer_is_lost:
            send(client, request, **options)
        raise httpx.ReadError("the line is down")

    with monkeypatch.context() as patch:
        patch.setattr(httpx.Client, "send", failing)
        while main(["sync"]):
            failures += 1
            assert "cannot be reached" in last_sync().error
    assert failures >= 3
    assert last_sync().error is None
    tasks, project = annotators.tasks(), annotators.project
    assert sorted(task.data[CLIP] for task in tasks) == sorted(clip.id for clip in store.clips())
    assert len(annotators.client.files.list(project, all_=True)) == 3
    assert sum(store.id[:8] in p.title for p in annotators.client.projects.list()) == 1


def test_second_tasks_and_those_of_removed_clips_go(annotators, store, tmp_path):
    kept, removed = add_clips(store, tmp_path / "in", 2)
    sync(store)
    annotators.client.tasks.create(project=annotators.project, data=annotators.task("0.mp4").data)
    annotators.label("1.mp4", "pull")
    store.remove(removed)
    sync(store)
    assert [task.data[CLIP] for task in annotators.tasks()] == [kept.id]
    assert len(annotators.client.files.list(annotators.project, all_=True)) == 1


def test_a_shot_added_on_either_side_loses_no_label(annotators, store, tmp_path):
    add_clips(store, tmp_path / "in", 3)
    sync(store)
    projects, project = annotators.client.projects, annotators.project
    last = '<Choice hotkey="n"'
    screen = projects.get(project).label_config.replace(last, f'<Choice value="Dil Scoop"/>{last}')
    projects.update(project, label_config=screen)
    annotators.label("0.mp4", "pull")
    annotators.label("1.mp4", "Dil Scoop")
    store.add_shot("paddle", "Soft, and fine.")
    assert sync(store).problems == []
    assert shots_on(projects.get(project).label_config)[-4:-2] == ["Dil Scoop", "paddle"]
    annotators.label("2.mp4", "paddle")
    sync(store)
    assert list(shots(store).values()) == ["pull", "dil_scoop", "paddle"]


def test_a_personal_access_token_works_and_a_wrong_one_is_named(
    annotators, store, tmp_path, monkeypatch
):
    add_clips(store, tmp_path / "in", 1)
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", annotators.client.tokens.create().token)
    assert sync(store).pushed == 1
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", "0" * 40)
    with pytest.raises(ServiceError, match="refused the token"):
        sync(store)
