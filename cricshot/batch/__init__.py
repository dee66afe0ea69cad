"""Many files at once: on one process or several, past the bad ones, and resumed after a stop."""
