"""Numbers that the file formats share with code that loads PyTorch, which they must not."""

Y0 = 0.28209479177387814  # the first spherical harmonic
FARTHEST = 200  # sizes of a scene from its origin, beyond which float32 would blur it
