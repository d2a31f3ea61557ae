"""The window. The main thread makes every Dear PyGui call; OpenGL overlays are drawn on a thread of their own."""
