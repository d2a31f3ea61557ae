"""A viewer and trainer for 3D scenes that move. `hexsplat.core` is the library, and `hexsplat.viewer` the window."""

import os

# OpenMP's threads wait for each other by spinning, for milliseconds by default. If another program has one's core, that
# keeps it from the core that is free. These are read when PyTorch loads: by GNU's runtime, and by Intel's and LLVM's.
os.environ.setdefault("GOMP_SPINCOUNT", "2000")
os.environ.setdefault("KMP_BLOCKTIME", "100us")
