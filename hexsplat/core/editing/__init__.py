"""Selecting, deleting and levelling. Nothing is ever removed from a model: it is marked, and then not shown."""
