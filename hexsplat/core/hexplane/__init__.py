"""Six feature planes over space and time, and the voxel that says where a scene is empty."""
