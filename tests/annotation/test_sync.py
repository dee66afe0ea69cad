from pathlib import Path

import httpx
import pytest

from annotation import jobs, local_server
from annotation.cli import main
from annotation.label_config import shots_on
from annotation.preannotate import Guess, PreAnnotator
from annotation.sync import last_sync, sync
from annotation.watcher import Watcher
from cricshot.dataset.label_studio import CLIP, to_results
from cricshot.dataset.labels import Annotation
from cricshot.dataset.snapshot import record_snapshot
from cricshot.errors import ServiceError
from tests.stores import add_clips, shots, take, vote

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


def test_more_than_a_page_is_pushed_once(annotators, store, tmp_path, monkeypatch):
    monkeypatch.setattr("annotation.label_studio.PAGE", 5)
    count = 13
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
        json={"result": to_results(Annotation(shot="pull"), 25)},
        headers=client.get_auth_headers(),
    )
    assert draft.is_success
    sync(store)
    expected = ["pull", "pull", "unlabelled", "disputed", "sweep", "unlabelled"]
    assert list(shots(store).values()) == expected

    client.annotations.update(edited, result=to_results(Annotation(shot="flick"), 25))
    client.annotations.delete(deleted)
    client.tasks.delete(annotators.task("4.mp4").id)
    assert [sync(store).pulled, sync(store).pulled] == [2, 0]
    assert list(shots(store).values()) == ["flick", "unlabelled", *expected[2:]]
    history = [(x.kind, x.action, x.annotation.shot) for x in store.history(store.find("1.mp4").id)]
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


def test_asking_for_more_annotators_unsettles_nothing_and_starts_no_job(
    annotators, store, tmp_path
):
    add_clips(store, tmp_path / "in", 4)
    sync(store)
    for name in ("0.mp4", "1.mp4"):
        annotators.label(name, "pull")
    sync(store)
    jobs.Job(number=1, snapshot=record_snapshot(store).id, parent="small", state="promoted").save()
    annotators.label("2.mp4", "hook")
    assert main(["up", "--annotators", "2"]) == 0
    annotators.label("3.mp4", "hook")
    Watcher(store, every=2).poll()
    assert list(shots(store).values()) == ["pull", "pull", "hook", "incomplete"]
    assert len(jobs.all_jobs()) == 1
    assert [task.clip for task in last_sync().queue] == [store.find("3.mp4").id]
    assert main(["up", "--annotators", "1"]) == 0
    assert shots(store)["3.mp4"] == "hook"


@pytest.mark.parametrize("quorum", ["1", "2"])
def test_a_third_annotator_is_served_a_dispute_first(annotators, store, tmp_path, quorum):
    add_clips(store, tmp_path / "in", 6)
    assert main(["up", "--annotators", quorum]) == 0
    for person, shot in enumerate(("pull", "hook")):
        annotators.label("4.mp4", shot, user=annotators.another(person))
    sync(store)
    assert annotators.next_task() == "4.mp4"
    annotators.label("4.mp4", "hook")
    assert len(sync(store).queue) == 5
    assert shots(store)["4.mp4"] == "hook"


def test_a_removed_clip_leaves_the_servers_disk(annotators, store, tmp_path, label_studio_folder):
    kept, removed = add_clips(store, tmp_path / "in", 2)
    sync(store)
    (store.folder.parent / "label-studio").symlink_to(label_studio_folder)
    files = [
        label_studio_folder / "data/media" / Path(task.data["video"]).relative_to("/data")
        for task in map(annotators.task, (kept.name, removed.name))
    ]
    notes = store.remove(removed)
    assert [file.is_file() for file in files] == [True, False]
    assert annotators.url in notes[0]
    take(store, tmp_path / "in" / removed.name)
    assert [sync(store).pushed, sync(store).pushed] == [1, 0]
    video = annotators.url + annotators.task(removed.name).data["video"]
    assert httpx.get(video, headers=annotators.client.get_auth_headers()).is_success


def test_a_shot_is_renamed_redefined_and_removed_on_the_screen(annotators, store, tmp_path):
    clip, _ = add_clips(store, tmp_path / "in", 2)
    store.add_shot("paddle", "Soft.")
    sync(store)
    annotators.label("0.mp4", "paddle")

    def screen():
        assert sync(store).problems == []
        return annotators.client.projects.get(annotators.project).label_config

    store.rename_shot("paddle", "lap")
    store.add_shot("lap", "Very fine.")
    assert "Lap&lt;/b&gt; &lt;small&gt;Very fine." in screen()
    assert shots(store)["0.mp4"] == "lap"
    store.add_labels(clip.id, [vote("chair", "sweep", "ruling")])
    store.remove_shot("lap")
    assert "Very fine." not in screen()
    assert (shots(store)["0.mp4"], store.vocabulary().own) == ("sweep", ())


def test_a_guess_follows_its_shot_when_that_is_renamed_or_removed(
    annotators, store, tmp_path, monkeypatch
):
    [clip] = add_clips(store, tmp_path / "in", 1)
    store.add_shot("paddle", "")
    guesses = {clip.id: Guess(Annotation(shot="paddle"), probability=0.46)}
    monkeypatch.setattr(PreAnnotator, "guess", lambda *_: guesses)

    def shown():
        sync(store)
        assert sync(store).rescored == 0
        task = annotators.task("0.mp4")
        return task.data["guess"], [r["value"]["choices"] for r in task.predictions[0].result]

    assert shown() == ("Paddle, 46%", [["paddle"]])
    store.rename_shot("paddle", "lap")
    assert shown() == ("Lap, 46%", [["paddle"]])
    store.remove_shot("lap")
    assert shown() == ("", [])


def test_a_server_that_imports_in_the_background_gets_each_clip_once(
    annotators, store, tmp_path, monkeypatch
):
    """Community's answers are put as the other editions put them."""
    add_clips(store, tmp_path / "in", 2)
    send, imports = httpx.Client.send, []

    def in_the_background(client, request, **options):
        if "/imports/" in request.url.path:
            answer = imports[int(request.url.path.strip("/").rpartition("/")[2])]
            return httpx.Response(200, json=answer | {"status": "created"})
        response = send(client, request, **options)
        if not request.url.path.endswith("/import"):
            return response
        imports.append({"file_upload_ids": response.json()["file_upload_ids"]})
        return httpx.Response(201, json={"import": len(imports) - 1})

    monkeypatch.setattr(httpx.Client, "send", in_the_background)
    assert [sync(store).pushed, sync(store).pushed] == [2, 0]
    assert [len(task.predictions) for task in annotators.tasks()] == [1, 1]
