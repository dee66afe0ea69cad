"""The ``cricshot-annotate`` command: parsing and printing only."""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING

from cricshot.cli.main import run_command
from cricshot.cli.options import port, positive
from cricshot.extras import require
from cricshot.progress import ProgressPrinter
from cricshot.wording import counted

if TYPE_CHECKING:
    from annotation.jobs import Job
    from cricshot.dataset.store import Store

_HUB_JOB = "train on Hugging Face Jobs hardware, such as t4-small, which costs money"
_WEBHOOK = "also wake when this is posted to"
_say = partial(print, flush=True)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = ArgumentParser(
        prog="cricshot-annotate", description="Label clips in Label Studio, and teach the model."
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    parsers = {}
    labelling = (_up, _down, _sync, _watch, _status, _settle, _unsettle)
    for run in (*labelling, _train, _approve, _cancel, _rollback, _use):
        name = run.__name__[1:]
        parsers[name] = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
        parsers[name].set_defaults(run=_run, action=run)
    add = {name: command.add_argument for name, command in parsers.items()}
    add["up"]("--port", type=port, default=8080, metavar="N", help="default: 8080")
    add["up"]("--annotators", type=positive, metavar="N", help="people who label each clip")
    add_count = partial(add["watch"], type=positive, default=15)
    add_count("--every", metavar="N", help="new labels a job (default: 15)")
    add_count("--interval", metavar="S", help="between syncs (default: 15)")
    add["watch"]("--port", type=port, metavar="N", help="of the annotation page")
    add["watch"]("--webhook", type=_host_and_port, metavar="[HOST:]PORT", help=_WEBHOOK)
    for name in ("watch", "train"):
        add[name]("--hub-job", metavar="FLAVOUR", help=_HUB_JOB)
    add["train"]("--detach", action="store_true", help="do not wait for the job")
    add["status"]("--json", action="store_true", help="print JSON")
    for name in ("settle", "unsettle"):
        add[name]("clip", metavar="CLIP", help="its file name, or its id")
    add["settle"]("shot", metavar="SHOT")
    add["use"]("model", metavar="NAME|DIR|HUB_ID")
    return run_command(parser, arguments)


def _run(options: Namespace) -> int:
    require("annotate")
    return options.action(options) or 0


def _up(options: Namespace) -> None:
    """Install and start Label Studio if need be, create the project, and push the first clips."""
    from annotation import local_server
    from annotation.label_studio import open_project, team_server
    from annotation.sync import sync

    store, is_local = _store(), team_server() is None
    if is_local:
        local_server.start(options.port, _say)
    with open_project(store) as project:
        address = project.address
    try:
        synced = sync(store, ProgressPrinter(), options.annotators)
        if store.clips():
            _say(synced.summary())
        else:
            _say("There are no clips yet. Add some with `cricshot dataset import FOLDER`.")
    finally:
        _say(f"\nLog in at {address}")
        if is_local:
            login = local_server.credentials()
            _say(f"  email:    {login.email}\n  password: {login.password}")
            _say("It keeps running until `cricshot-annotate down`.")
    _say("Run `cricshot-annotate watch` while you label.")


def _down(options: Namespace) -> None:
    """Stop the Label Studio that `up` started. Its projects and labels stay."""
    from annotation import local_server

    _say("Stopped Label Studio." if local_server.stop() else "Label Studio was not running.")


def _sync(options: Namespace) -> int:
    """Pull the labels, and push the clips that need one."""
    from annotation.sync import sync

    while True:
        synced = sync(_store(), ProgressPrinter())
        _say(synced.summary())
        if not synced.left:
            break
    for problem in synced.problems:
        print(problem, file=sys.stderr)
    return int(bool(synced.problems))


def _watch(options: Namespace) -> None:
    """Keep syncing, fine-tune when enough labels are new, and serve the annotation page."""
    from annotation.page.server import serve_page
    from annotation.watcher import HEADER, Watcher, listen, webhook_secret

    watcher = Watcher(_store(), options.every, options.hub_job, _say)
    if options.webhook:
        (host, port), secret = options.webhook, webhook_secret()
        listen(host, port, secret, watcher.wake.set)
        _say(f"Webhook: post to http://{host}:{port} with the header {HEADER}: {secret}")
    with serve_page(watcher.store, options.port, options.hub_job) as address:
        _say(f"The annotation page is at {address}")
        _say(f"Fine-tuning starts after {counted(options.every, 'new label')}. Ctrl+C stops.")
        with suppress(KeyboardInterrupt):
            watcher.run(options.interval)


def _status(options: Namespace) -> None:
    """Show the labels, the queue, agreement, the latest job and the live model."""
    from annotation.overview import Overview

    seen = Overview(_store())
    job, synced = seen.job, seen.synced
    missing = {supply.shot: supply.needed for supply in seen.coverage if not supply.known}
    if options.json:
        fields = {
            "live_model": seen.live,
            "clips": seen.states,
            "new_labels": seen.new_labels,
            "clips_needed": missing,
            "disputed": [clip.id for clip in seen.disputes],
            "agreement": asdict(seen.agreement),
            "sync": synced and synced.model_dump(mode="json"),
            "job": job and job.model_dump(mode="json"),
        }
        _say(json.dumps(fields))
        return
    untaught = (f"{shot} ({f'needs {n}' if n else 'ready'})" for shot, n in missing.items())
    last_sync = synced and (synced.error or f"{synced.at:%Y-%m-%d %H:%M} UTC. {synced.summary()}")
    lines = {
        "Live model": seen.live,
        "Clips": ", ".join(f"{count} {state}" for state, count in seen.states.items()) or "none",
        "New labels": f"{seen.new_labels} since the last job",
        "Still needs": ", ".join(untaught),
        "Agreement": seen.agreement.summary(),
        "Disputed": ", ".join(map(str, seen.disputes)),
        "Project": synced and synced.project,
        "Last sync": last_sync or "never",
        "Job": job and f"{job.summary()} Log: {job.log}",
    }
    _say("\n".join(f"{name + ':':13}{text}" for name, text in lines.items() if text))


def _settle(options: Namespace) -> None:
    """Rule on a clip's shot, to end a dispute or mend a wrong label."""
    from cricshot.dataset.feedback import settle
    from cricshot.dataset.labels import Annotation

    store = _store()
    clip = store.find(options.clip)
    shot = settle(store, clip, Annotation(shot=options.shot), "the command line")
    _say(f"{clip} is settled as {shot}.")


def _unsettle(options: Namespace) -> None:
    """Take back the latest ruling on a clip."""
    from cricshot.dataset.feedback import unsettle

    store = _store()
    clip = store.find(options.clip)
    unsettle(store, clip)
    now = store.consensus(clip.id)
    _say(f"The ruling is undone, and {clip} is {now.shot or now.state}.")


def _train(options: Namespace) -> int:
    """Fine-tune now on the labels that have been synced, and promote the model if it passes."""
    from annotation import jobs

    job = jobs.start(_store(), options.hub_job)
    _say(f"Job {job.number} has started. It goes on if you leave. Log: {job.log}")
    return 0 if options.detach else int(_follow(job).state != "promoted")


def _approve(options: Namespace) -> None:
    """Make live the model of a job that is waiting because its evidence was too weak."""
    from annotation import jobs

    _say(jobs.approve().summary())


def _cancel(options: Namespace) -> None:
    """Stop the running job, or turn down a model that waits for approval. The live model stays."""
    from annotation import jobs

    _follow(jobs.cancel())


def _rollback(options: Namespace) -> None:
    """Go back to the model that was live before this one."""
    from cricshot.models.history import live_model, roll_back

    left = live_model()
    _say(f"{roll_back(left)} is live again. `cricshot-annotate use {left}` undoes this.")


def _use(options: Namespace) -> None:
    """Make a model live, unchecked. Later jobs build on it."""
    from annotation.jobs import use_model

    _say(f"{use_model(options.model)} is live.")


def _follow(job: "Job") -> "Job":
    from annotation.jobs import follow

    printed = ProgressPrinter()
    for seen in follow(job):
        printed(seen.step, seen.done)
    if seen.state in ("promoted", "held", "refused") and (report := seen.report()):
        _say(report.text(with_refusals=False))
    _say(seen.summary())
    return seen


def _store() -> "Store":
    from cricshot.dataset.store import Store

    return Store()


def _host_and_port(text: str) -> tuple[str, int]:
    host, _, number = text.rpartition(":")
    return host or "127.0.0.1", port(number)


if __name__ == "__main__":
    sys.exit(main())
