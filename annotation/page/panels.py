"""The page's pieces of HTML. File names, shots and annotators are users' text, and are escaped."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape

from annotation.jobs import Job
from annotation.overview import Overview
from cricshot.dataset.labels import Label, standing
from cricshot.dataset.store import StoredClip
from cricshot.reports.candidate import Report
from cricshot.shots import title
from cricshot.wording import counted

SHOWN_TASKS, SHOWN_LOG_LINES = 25, 200
HEADER = """
<header class="masthead">
  <h1>Cric<span>Shot</span></h1>
  <p>Annotation: label clips, and teach the model</p>
</header>
"""
_ACCENTS = {"running": "working", "promoted": "shot", "failed": "error"}


@dataclass(frozen=True)
class _Link:
    text: str
    address: str


def tiles(seen: Overview) -> str:
    figures = (
        (seen.live, "live model"),
        (seen.states["settled"], "clips labelled"),
        (len(seen.synced.queue) if seen.synced else 0, "in the queue"),
        (seen.states["disputed"], "disputed"),
        (seen.new_labels, "new since the last job"),
    )
    cells = (
        f'<div class="tile"><b>{escape(str(n))}</b><span>{text}</span></div>' for n, text in figures
    )
    return f'<div class="tiles">{"".join(cells)}</div>'


def sync_line(seen: Overview) -> str:
    synced = seen.synced
    if synced is None:
        return _sheet(_quiet("Not synced yet. Start Label Studio with cricshot-annotate up."))
    link = _cell(_Link("Open Label Studio", synced.project)) if synced.project else ""
    when = f"Synced at {synced.at.astimezone():%H:%M on %d %b}." if synced.project else ""
    problems = filter(None, [synced.error, *synced.problems])
    warnings = "".join(f'<p class="warning">{escape(text)}</p>' for text in problems)
    return _sheet(f'<p>{link} <span class="quiet">{when}</span></p>{warnings}')


def job_card(job: Job | None) -> str:
    if job is None:
        return ""
    bar = f'<progress value="{job.done}"></progress>' if job.state == "running" else ""
    accent = _ACCENTS.get(job.state, "uncertain")
    text = f"<p>{escape(job.summary())}</p>"
    return f'<section class="card job {accent}" role="status">{text}{bar}</section>'


def missing(seen: Overview) -> str:
    rows = [
        (title(s.shot), f"needs {counted(s.needed, 'more clip')}" if s.needed else "ready to teach")
        for s in sorted(seen.supplies, key=lambda supply: supply.needed)
        if not s.known
    ]
    table = _table(("shot", "state"), rows, "The live model knows every shot.")
    advice = _quiet("Ten clips are the least. Fifteen or more, from several matches, do better.")
    return _sheet(f"<h3>Not taught yet</h3>{table}{advice if rows else ''}")


def queue(seen: Overview) -> str:
    clips, synced = {clip.id: clip for clip in seen.verdicts}, seen.synced
    rows = []
    for waiting in synced.queue[:SHOWN_TASKS] if synced else ():
        if clip := clips.get(waiting.clip):
            said = {label.kind: _shot(label) for label in standing(seen.histories[clip.id])}
            link = _Link(clip.name, f"{synced and synced.project}?task={waiting.task}")
            guesses = (said.get("model", ""), said.get("visitor", ""))
            rows.append((link, clip.source, *guesses, f"{1 - waiting.score:.2f}"))
    header = ("clip", "source", "the model's guess", "a visitor's", "usefulness")
    more = len(synced.queue) - len(rows) if synced else 0
    note = _quiet(f"And {more} more. Label All Tasks serves them in this order.") if more else ""
    return _sheet(_table(header, rows, "The queue is empty.") + note)


def agreement(seen: Overview) -> str:
    found = seen.agreement
    people = [
        (a.name, a.labels, a.skips, _share(a.with_others), _share(a.with_model))
        for a in found.annotators
    ]
    header = ("who", "labels", "skips", "agrees with others", "agrees with the model")
    confused = [(f"{title(a)} and {title(b).lower()}", n) for a, b, n in found.confusions[:5]]
    confusions = f"<h3>Most often confused</h3>{_table(('shots', 'pairs'), confused, '')}"
    return _sheet(
        f"<p>{escape(found.summary())}</p>{_table(header, people, '')}{confusions * bool(confused)}"
    )


def dispute(clip: StoredClip | None, history: Sequence[Label]) -> str:
    if clip is None:
        return _sheet(_quiet("Nothing is disputed."))
    votes = [label for label in standing(history) if label.kind != "model" and label.reading.shot]
    return _sheet(
        f'<video src="/clips/{clip.id}" controls autoplay loop muted></video>'
        + _table(("who", "said"), [(label.annotator, _shot(label)) for label in votes], "")
    )


def scores(report: Report | None) -> str:
    if report is None:
        return _sheet(_quiet("Held-out scores appear here once a job has finished."))
    header, rows = report.rows()
    notes = "".join(f"<p>{escape(note)}</p>" for note in report.notes)
    table = _table(header, [(title(name), *rest) for name, *rest in rows], "")
    return _sheet(f"<h3>Held-out recall</h3>{table}{notes}")


def log(job: Job | None) -> str:
    text = job.log.read_text("utf-8", "replace") if job and job.log.is_file() else ""
    return _sheet(f"<pre>{escape(''.join(text.splitlines(True)[-SHOWN_LOG_LINES:]))}</pre>")


def history(seen: Overview) -> str:
    jobs = {job.model: job for job in seen.jobs}
    entries = [(event.at, event.model, str(event.action)) for event in seen.events]
    entries += [(j.ended, j.model, j.state) for j in seen.jobs if j.ended and j.state != "promoted"]
    rows = []
    for at, model, action in sorted(entries, reverse=True):
        report = jobs[model].report() if model in jobs and action != "rolled back" else None
        old = report and report.old_shots
        rows.append(
            (
                f"{at.astimezone():%d %b %Y, %H:%M}",
                model,
                "rolled back to" if action == "rolled back" else action,
                report.store_clips if report else "",
                f"{_share(old.parent, 1)} to {_share(old.candidate, 1)}" if old else "",
                ", ".join(map(title, report.new_shots)) if report else "",
            )
        )
    header = ("when", "model", "what happened", "your clips", "old shots, held out", "new shots")
    return _sheet(_table(header, rows, "The shipped model is live. No job has finished yet."))


def _table(header: Sequence[str], rows: Iterable[Sequence[object]], when_empty: str) -> str:
    body = "".join(f"<tr>{''.join(f'<td>{_cell(c)}</td>' for c in row)}</tr>" for row in rows)
    head = "".join(f"<th>{escape(name)}</th>" for name in header)
    return f"<table><tr>{head}</tr>{body}</table>" if body else _quiet(when_empty)


def _cell(value: object) -> str:
    if isinstance(value, _Link):
        return f'<a href="{escape(value.address)}" target="_blank">{escape(value.text)}</a>'
    return escape(str(value))


def _shot(label: Label) -> str:
    return title(label.reading.shot or "")


def _share(share: float | None, digits: int = 0) -> str:
    return "" if share is None else f"{share:.{digits}%}"


def _quiet(text: str) -> str:
    return f'<p class="quiet">{escape(text)}</p>'


def _sheet(html: str) -> str:
    return f'<div class="sheet">{html}</div>'
