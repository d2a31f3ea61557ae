"""The trainer, runs on disk, and the background thread that serves a window."""
