"""Small helpers that know nothing of PU learning: errors, atomic files, progress and threads."""
