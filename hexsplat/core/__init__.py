"""Scenes, kernels, methods and training. Knows nothing of windows."""
