"""Memory layouts and thresholds that every back end shares."""

from math import log2

from ...attributes import COLUMNS, LIFE_COLUMNS

LANES = 16  # floats in a CPU vector, a record, a row, and a table's block
PADDING = 128  # lane programs have no tail: their arrays are a multiple of this long

# A table is [blocks, rows, LANES]: Gaussian i is lane i % 16 of block i // 16. The first row of each attribute:
MEAN = COLUMNS["means"].start
LOG_SCALE = COLUMNS["log_scales"].start
QUAT = COLUMNS["quats"].start
LOGIT = COLUMNS["logits"].start
HARMONICS = COLUMNS["harmonics"].start  # red, green, blue of each harmonic in turn
# If the table has lives, their rows come last. From the first of those:
BIRTH = LIFE_COLUMNS["births"].start
LOG_DURATION = LIFE_COLUMNS["log_durations"].start
VELOCITY = LIFE_COLUMNS["velocities"].start

# Rows of the table of statistics that density control reads, summed over steps.
GRADIENT = 0  # length of the view-space gradient: that at the centre, per half image (Kerbl et al. 2023)
# The same without cancellation between pixels, after AbsGS (Ye et al. 2024). Each pixel's share is taken at the footprint's
# typical radius and not at its own: Σ |gradient at ln(alpha)| × √(trace of the conic), per half image.
ABSOLUTE_GRADIENT = 1
SEEN = 2  # steps spent in view, each times its presence
CONTRIBUTION = 3  # greatest share of a picture that its blend weights made up
STATISTICS = 4

# Rows of the table of marks that editing leaves. Training takes no notice of them.
DELETED = 0  # the number of the edit that deleted it, or 0
SELECTED = 1
MARKS = 2

# A deformation is a record that moves a Gaussian; all zeros leave it as it is.
SHIFT = 0  # 3
TURN = 3  # 4, added to the quaternion (1, 0, 0, 0)
GROW = 7  # added to the log scales
FADE = 8  # added to the logit
TINT = 9  # 3, added to the first harmonic
PIVOT = 12  # 3, the point that TURN turns about

# A projected Gaussian is a record. At offset d from its centre, log2(alpha) = LOG_OPACITY + d' CONIC d.
CENTRE = 0  # 2, pixels
CONIC = 2  # 3, the inverse covariance times -log2(e) / 2, as coefficients of dx², dx dy and dy²
LOG_OPACITY = 5
COLOUR = 6  # 3
DEPTH = 9
REACH = 10  # 2, half the width and height of the ellipse where alpha >= MIN_ALPHA; negative when out of view
SLOPE = 12  # dx per dy of the midpoints of that ellipse's horizontal chords
CHORD = 13  # half the chord through its centre
TIP = 14  # dy of its rightmost point

# Blending backward sums a record over each Gaussian's pixels, g being the gradient at ln(alpha).
SUM_OFFSET = 0  # 2, g dx and g dy
SUM_SPREAD = 2  # 3, g dx², g dx dy and g dy²
SUM_PLAIN = 5  # g
SUM_COLOUR = 6  # 3, the gradient at its colour
SUM_ABSOLUTE = 9  # |g|
SUM_WEIGHT = 10  # its blend weight
SUM_DEPTH = 11  # the gradient at its depth

# A view is an array of floats.
ROTATION = 0  # 9, camera from world, by rows
EYE = 9  # 3
FOCAL = 12  # 2
PRINCIPAL = 14  # 2
SIZE = 16  # 2
NEAR = 18
BACKGROUND = 19  # 3
HARDNESS = 22  # added to every LOG_OPACITY; 0 in training
CROP = 23  # 12, an affine map by rows; only what it takes into the unit cube is drawn
BLUR = 35  # square pixels added to every footprint
ANTIALIASED = 36  # 1 if opacity is lowered to make up for that
NOW = 37  # the time
EDITS = 38  # how many edits are in force
TINTING = 39  # how far a selected Gaussian takes the colour of selections

MIN_ALPHA = 1 / 255  # fainter than one 8-bit level
MAX_ALPHA = 0.99  # keeps 1 / (1 - alpha) finite
MIN_TRANSMITTANCE = 1e-4  # a pixel that lets less through takes no more Gaussians
MARGIN = 0.15  # share of the picture beyond its edge after which perspective stretches a footprint no further
MAX_REACH = 1e7  # pixels; beyond it float32 cannot place an edge

LOG_MIN_ALPHA = log2(MIN_ALPHA)
LOG_MAX_ALPHA = log2(MAX_ALPHA)
LOG2_E = 1.4426950408889634
