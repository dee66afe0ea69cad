"""The Models tab's pieces of HTML. Names come from users' folders, so all text is escaped."""

from collections.abc import Iterable, Sequence
from html import escape

from cricshot.models.registry import ARCHITECTURES
from cricshot.reports.leaderboard import Board
from cricshot.reports.results import Result
from cricshot.reports.scores import label_rows, side_task_lines, source_rows
from cricshot.shots import title

NOTHING = "<p>No results are recorded. <code>cricshot evaluate</code> records them.</p>"


def leaderboard(board: Board) -> str:
    header, lines = board.figures()
    rows = []
    for row, (name, first, *rest) in zip(board.rows, lines, strict=True):
        main = row.main
        bar = f'<meter value="{main.scores.overall.accuracy}"></meter>' if main and first else ""
        rows.append(f"""
        <tr class="{"" if main else "untrained"}">
          <th scope="row">{escape(name)}<small>{escape(row.architecture.summary)}</small></th>
          <td>{escape(first)}{bar}</td>{_cells(rest)}
        </tr>""")
    return f"""
    <h2>{escape(board.title)}</h2>
    <p class="quiet">Every model is scored on clips that it never saw. Grouped folds try to keep
    each match on one side, and some leak; random folds do not try, so a model can pass by knowing
    the ground. Brackets hold 95% intervals. ECE is how far confidence is from accuracy, and lower
    is better. Times run from the file to the answer and its evidence.
    <b>{escape(" ".join(board.notes))}</b></p>
    {_table(header, rows, "board")}"""


def methods(board: Board) -> str:
    return f'<h3 class="section">How each was trained</h3>{_plain(*board.methods(), "prose-cells")}'


def details(result: Result) -> str:
    model, timing = ARCHITECTURES[result.architecture], result.timing
    lines = [
        f"Design: {model.paper or 'our own'}. Timed from file to evidence on "
        f"{timing.clips} clips ({timing.hardware}).",
        *side_task_lines(result),
    ]
    header, by_label = label_rows(result.scores)
    return f"""
    <div class="pair">
      {_plain(header, [(title(str(label)), *rest) for label, *rest in by_label])}
      <div>{_plain(*source_rows(result.scores))}<p class="quiet">{escape(" ".join(lines))}</p></div>
    </div>"""


def _plain(header: Sequence[str], lines: Iterable[Sequence[object]], kind: str = "") -> str:
    rows = [f'<tr><th scope="row">{escape(str(a))}</th>{_cells(rest)}</tr>' for a, *rest in lines]
    return _table(header, rows, kind)


def _table(header: Sequence[str], rows: Iterable[str], kind: str) -> str:
    titles = "".join(f'<th scope="col">{escape(name)}</th>' for name in header)
    return f"""
    <div class="scores {kind}" tabindex="0">
      <table><thead><tr>{titles}</tr></thead><tbody>{"".join(rows)}</tbody></table>
    </div>"""


def _cells(values: Iterable[object]) -> str:
    return "".join(f"<td>{escape(str(value))}</td>" for value in values)
