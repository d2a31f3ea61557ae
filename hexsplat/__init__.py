"""A viewer and trainer for 3D scenes that move. `hexsplat.core` is the library, and `hexsplat.viewer` the window."""
