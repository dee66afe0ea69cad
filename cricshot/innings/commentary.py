"""A line for each stroke. It tells what was played, and never what became of the ball."""

from collections import Counter
from collections.abc import Iterable

from cricshot.innings.entries import Entry
from cricshot.shots import title

_PLAYS = {
    "cover_drive": ("leans into a cover drive", "gets forward and drives towards the covers"),
    "defensive": ("defends", "blocks with a straight bat"),
    "flick": ("flicks it off the pads", "turns the wrists on a flick"),
    "hook": ("takes on the short ball with a hook", "swivels and hooks"),
    "late_cut": ("waits, and cuts late", "opens the face for a late cut"),
    "lofted": ("goes for the lofted drive", "swings through the line to loft it"),
    "pull": ("swivels into a pull", "picks the length and pulls"),
    "square_cut": ("makes room and cuts", "throws the hands at a square cut"),
    "straight_drive": ("shows the full face in a straight drive", "drives straight"),
    "sweep": ("gets down to sweep", "stretches out for the sweep"),
    "reverse_sweep": ("brings out the reverse sweep", "gets low and reverse sweeps"),
    "slog_sweep": ("gets under a slog sweep", "goes down on one knee to slog sweep"),
    "scoop": ("gets the bat under it for the scoop", "tries the scoop"),
    "upper_cut": ("leans back for the upper cut", "reaches up with an upper cut"),
    "switch_hit": ("swaps stance for the switch hit", "turns round for a switch hit"),
    "helicopter": ("whips out the helicopter", "snaps the wrists in a helicopter"),
}


def commentary(entries: Iterable[Entry]) -> dict[int, str]:
    """By id. A shot's wordings take turns."""
    played: Counter[str] = Counter()
    lines = {}
    for entry in entries:
        who, shot = entry.batter or "The batter", title(entry.shot).lower()
        if entry.standing == "replay":
            line = f"Another look at the {shot}" + " shot" * (shot in ("defensive", "lofted"))
        elif entry.status == "uncertain":
            line = f"{who} plays a stroke that is hard to call; the best guess is {shot}"
        else:
            plays = _PLAYS.get(entry.shot, (f"plays the {shot}",))
            line = f"{who} {plays[played[entry.shot] % len(plays)]}"
            played[entry.shot] += 1
        lines[entry.id] = f"{line}."
    return lines
