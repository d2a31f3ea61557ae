"""Gaussians that live for a while, and go straight meanwhile (FreeTimeGS, Wang et al. 2025).

Presence multiplies opacity. It has a flat top, as in SharpTimeGS, so that few Gaussians are half there at any time.
"""

from ...attributes import LASTING
from .layout import BIRTH, LANES, LOG2_E, LOG_DURATION, LOG_MIN_ALPHA, LOGIT, MEAN, VELOCITY
from .primitives import Floats, Index, Mask, Value, Values, fetch, load, log2, maximum, store, zeros
from .vectors import column_of, dot, exp, load3, plus, scaled, store3


def age_of(table: Floats, at: Index, life: int, time: Value) -> Values:
    """The time since birth, and one over the duration. `life` is the table's first row of those."""
    age = time - load(table, at + (life + BIRTH) * LANES)
    return age, exp(-load(table, at + (life + LOG_DURATION) * LANES))


def log_presence_at(age: Value, pace: Value) -> Value:
    square = (age * pace) * (age * pace)
    return -0.5 * square * square


def aged(i: Index, table: Floats, at: Index, life: int, time: Value) -> Values:
    """How far a Gaussian has drifted, and the logarithm of its presence. Both are zero if the table has no lives."""
    o = zeros(i)
    drift = (o, o, o)
    log_presence = o
    if life:
        age, pace = age_of(table, at, life, time)
        drift = scaled(load3(table, at, life + VELOCITY), age)
        log_presence = log_presence_at(age, pace)
    return drift, log_presence


def is_present(i: Index, table: Floats, rows: int, life: int, time: Value) -> Mask:
    log_presence = zeros(i)
    if life:
        age, pace = age_of(table, column_of(i, rows), life, time)
        log_presence = log_presence_at(age, pace)
    return log_presence * LOG2_E > LOG_MIN_ALPHA


def is_brief(table: Floats, at: Index, life: int) -> Mask:
    return load(table, at + (life + LOG_DURATION) * LANES) < LASTING


def is_lasting(table: Floats, at: Index, life: int) -> Mask:
    return load(table, at + (life + LOG_DURATION) * LANES) >= LASTING


def life_gradient(table: Floats, at: Index, life: int, time: Value, d_mean: Values, d_log_presence: Value) -> Values:
    """At the birth, the log duration and the velocity."""
    age, pace = age_of(table, at, life, time)
    share = age * pace
    d_share = -2.0 * d_log_presence * share * share * share
    d_birth = -d_share * pace - dot(d_mean, load3(table, at, life + VELOCITY))
    return d_birth, -d_share * share, scaled(d_mean, age)


def bake_lives(i: Index, table: Floats, rows: int, life: int, time: Floats) -> None:
    """Lane program: set a table's means and logits to what they are at a time, in place."""
    at = column_of(i, rows)
    drift, log_presence = aged(i, table, at, life, fetch(time, 0))
    store3(table, at, MEAN, plus(load3(table, at, MEAN), drift))
    odds_against = exp(-load(table, at + LOGIT * LANES)) + (1.0 - exp(log_presence))
    store(table, at + LOGIT * LANES, log_presence - log2(maximum(odds_against, 1e-30)) / LOG2_E)
