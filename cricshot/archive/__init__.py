"""Many files at once: in this process or on Ray, past the bad ones, and resumed after a stop."""
