"""What people type, and what files get called, for property tests."""

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st

_AWKWARD = (
    *("=1+1", "+", "-", "@", "'", '"', '""', ",", ";", "\t", "|", "\n", "\r\n", "\n\n", " ", "\\"),
    *("<b>", "</title>", "<script>", "&", "&amp;", "-->", "]]>", "{{7}}", "%41", "#", "?", ".."),
    *("\x00", "\x0b", "\x1b[2J", "\x85", "\u2028", "\u202e", "\ufeff", "\ufffe", "\uffff"),
    *("é", "e\u0301", "İ", "ß", "विराट", "🏏", "\uff1d", "null", "n/a", "0", "a", "Z"),
)


def texts(most=4):
    """Valid Unicode, thick with whatever means something in one format or another."""
    piece = st.sampled_from(_AWKWARD) | st.characters(codec="utf-8")
    return st.lists(piece, min_size=1, max_size=most).map("".join)


def file_names():
    """Without a suffix. On Linux a name may hold bytes that are not text."""
    names = st.tuples(texts(), st.sampled_from(["", "", "\udce9"])).map("".join)
    return names.map(lambda name: "v" + name.replace("/", "").replace("\x00", ""))


def seeded(examples):
    """The same examples on every run, however slow the machine. Shrinking would take minutes."""
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
    )
