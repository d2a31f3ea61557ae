"""Finding the cameras of photos, of a video or of a rig's videos, and making a scene of them."""
