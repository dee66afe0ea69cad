"""Reasons why a candidate that passed its checks must still wait for the user's approval."""

from collections import Counter
from collections.abc import Collection, Sequence

from cricshot.models.memory import Remembered
from cricshot.reports.candidate import short_ids
from cricshot.shots import title
from cricshot.training.sessions import Sessions
from cricshot.wording import counted

TRIFLE_SHARE, TRIFLE_CLIPS, TRIFLE_OF_A_SHOT = 0.1, 10, 1 / 3
"""A loss is a trifle within all three: of the store's clips, in number, and of each shot's."""
FILLS_A_SESSION, MOSTLY_ALONE = 0.8, 2 / 3
"""A shot is alone if more than the second share of its clips lie in sessions that it fills."""

SPLIT_SESSIONS = (
    "It passes the checks only while clips that look like one match or session count as "
    "independent, so its scores are too high and its new labels are unchecked. Label clips from "
    "another match or session, or watch these again and approve it."
)


def forgetting(learnt: Sequence[Remembered], taught: Sequence[Remembered], store: str) -> list[str]:
    """A doubt if more than a trifle of the store's clips that the parent learnt are not taught."""
    ours, kept = [clip for clip in learnt if clip.store == store], {clip.id for clip in taught}
    lost = [clip for clip in ours if clip.id not in kept]
    had, losses = (Counter(clip.label for clip in clips) for clips in (ours, lost))
    if len(lost) <= min(TRIFLE_CLIPS, TRIFLE_SHARE * len(ours)) and all(
        count <= TRIFLE_OF_A_SHOT * had[shot] for shot, count in losses.items()
    ):
        return []
    shots = ", ".join(f"{title(shot)}: {count}" for shot, count in losses.most_common())
    return [
        f"It forgets {len(lost)} of the {counted(len(ours), 'clip')} of yours that its parent "
        f"learnt ({shots}), as they are withdrawn, disputed, removed or no longer teachable: "
        f"{short_ids(clip.id for clip in lost)}. Settle or label them again, or approve it if "
        "they are meant to go."
    ]


def dropped_shot(shot: str) -> str:
    return (
        f"It no longer knows {title(shot)}, as no label of that shot stands. Label its clips "
        "again, or approve it if the shot is meant to go."
    )


def thin_footage(
    sessions: Sessions, labels: Sequence[str], new_shots: Collection[str], fresh: Collection[str]
) -> list[str]:
    """Doubts about shots that may be known by their footage. `fresh` is the new labels' clips."""
    clips, doubts = sessions.memory.clips, []
    mixes = [
        Counter(clips[row].label for row in rows if clips[row].label in labels)
        for rows in sessions.rows
    ]
    for shot in labels:
        if any(clips[row].id in fresh for row in sessions.confined.get(shot, ())):
            doubts.append(
                f"The clips of {title(shot)} look like one match or session, which therefore "
                "could not be held out, so the scores there are too high and nothing shows that "
                "the shot is known anywhere else. Label it in another match or session, or "
                "approve it for use in that footage."
            )
        alone = sum(mix[shot] for mix in mixes if mix[shot] > FILLS_A_SESSION * mix.total())
        if shot in new_shots and alone > MOSTLY_ALONE * sum(c.label == shot for c in clips):
            doubts.append(
                f"{title(shot)} is nearly the only shot labelled in its footage, so other shots "
                "there may be taken for it, and no held-out clip would show that. Label other "
                "shots from the same matches or nets, or try it on some and approve it."
            )
    return doubts
