"""Each shot has one colour, in every chart and export. A family's shots are of like hues.

None is so dark that it is lost on a dark page.
"""

from zlib import crc32

_COLOURS = {
    "cover_drive": "#10b981",
    "straight_drive": "#0f766e",
    "lofted": "#84cc16",
    "defensive": "#94a3b8",
    "flick": "#eab308",
    "helicopter": "#a16207",
    "pull": "#f97316",
    "hook": "#dc2626",
    "square_cut": "#3b82f6",
    "late_cut": "#7dd3fc",
    "upper_cut": "#4453d6",
    "sweep": "#a855f7",
    "slog_sweep": "#7c3aed",
    "reverse_sweep": "#d8b4fe",
    "switch_hit": "#c026d3",
    "scoop": "#f472b6",
}
_SPARE = ("#06b6d4", "#be123c", "#78716c", "#4d7c0f", "#fdba74", "#6366f1")


def colour_of(shot: str) -> str:
    return _COLOURS.get(shot) or _SPARE[crc32(shot.encode()) % len(_SPARE)]
