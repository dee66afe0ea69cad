"""Errors whose message is one sentence, fit to show to a user as it stands."""


class CricShotError(Exception):
    """Something that the user can put right."""


class VideoError(CricShotError):
    """A file cannot be read as a video."""


class ModelError(CricShotError):
    """A model cannot be found, fetched or loaded."""


class DivergedError(ModelError):
    """Training gave numbers that are not finite."""


class DataError(CricShotError):
    """Clips or labels are missing something, or contradict themselves."""


class ServiceError(CricShotError):
    """Label Studio or the Hub cannot be reached, or refuses a request."""


class DiskFullError(CricShotError, OSError):
    """Made as an OSError is: of a number, the system's words, and a folder or None."""

    def __str__(self) -> str:
        place = f" in {self.filename}" if self.filename else ""
        return f"There is no room to write{place} ({self.strerror}). Free some, and try again."


class DownloadError(CricShotError):
    """A file cannot be fetched, or is not the file that was expected."""


class MissingExtraError(CricShotError):
    """An optional part of CricShot, such as ``[train]``, is needed and is not installed."""


class ArgumentError(CricShotError, ValueError):
    """An argument is of the wrong kind or out of range. The message says what was expected."""


class UnknownNameError(ArgumentError, LookupError):
    """A name that was looked up is not among those that the message lists."""


class NoStrokeError(CricShotError):
    """A clip shows no stroke, and what was asked for needs one."""
