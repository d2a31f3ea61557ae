"""Sets of Gaussians: storing, drawing, starting, growing and pruning them."""
