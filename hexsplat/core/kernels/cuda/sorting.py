"""A program to a bin: sort its keys by depth, and deal their Gaussians out to the lists of its cells.

A bin of n keys that start at s has its cell c's list at `lists[8 s + c n:]`. Until then that memory is scratch.
"""

import triton
import triton.language as tl

from .binning import CELLS, LONG_BINS, OWNER_BITS, SHORT, SPACING
from .primitives import Index, Ints, Longs, Values, constant, count_below

EACH = constant(4)  # keys that a thread holds
LONG = constant(1024)  # keys of a long bin that are sorted in registers at a time
LAST = constant(2**63 - 1)


@triton.jit
def sort_run(source: Longs, target: Longs, length: Index, size: tl.constexpr) -> None:
    """The first `size` keys, by a bitonic network."""
    at = tl.arange(0, size)
    keys = tl.load(source + at, at < length, LAST)
    # Most comparisons are between near neighbours, so those are made to share a thread.
    keys = tl.reshape(tl.trans(tl.reshape(keys, (EACH, size // EACH))), (size,))
    tl.store(target + at, tl.sort(keys), at < length)


@triton.jit
def merge_runs(source: Longs, target: Longs, length: Index, run: Index) -> None:
    """Two by two. No keys are equal, so each goes as far as there are smaller ones in its own run and in the other."""
    for first in range(0, length, LONG):
        at = first + tl.arange(0, LONG)
        keys = tl.load(source + at, at < length, LAST)
        own = first // run * run
        other = own ^ run
        smaller = count_below(source + other, tl.minimum(run, length - other), keys, tl.minimum(run, length - other))
        tl.store(target + tl.minimum(own, other) + (at - own) + smaller, keys, at < length)


@triton.jit
def deal(keys: Longs, length: Index, lists: Ints, lengths: Ints, size: tl.constexpr) -> None:
    """A thread takes neighbouring keys. Two cells' counts ride in each running sum, 16 bits apiece."""
    dealt: Values = ()
    for cell in tl.static_range(CELLS):
        dealt += (cell * length,)
    for first in range(0, length, size):
        at = first + EACH * tl.arange(0, size // EACH)
        mine: Values = ()
        for k in tl.static_range(EACH):
            mine += (tl.load(keys + at + k, at + k < length, 0),)
        before = dealt
        dealt = ()
        for even in tl.static_range(0, CELLS, 2):
            counts = 0 * at
            for k in tl.static_range(EACH):
                counts += (mine[k].to(tl.int32) >> even & 3) * 0x8001 & 0x10001
            ranks = tl.cumsum(counts, 0) - counts
            totals = tl.sum(counts)
            for odd in tl.static_range(2):
                to = before[even + odd] + (ranks >> 16 * odd & 0xFFFF)
                for k in tl.static_range(EACH):
                    touched = mine[k].to(tl.int32) >> even + odd & 1
                    tl.store(lists + to, (mine[k] >> CELLS).to(tl.int32) & (1 << OWNER_BITS) - 1, touched != 0)
                    to += touched
                dealt += (before[even + odd] + (totals >> 16 * odd & 0xFFFF),)
    for cell in tl.static_range(CELLS):
        tl.store(lengths + cell, dealt[cell] - cell * length)


@triton.jit
def sort_short_bins(counters: Ints, starts: Ints, keys: Longs, lists: Ints, lengths: Ints) -> None:
    bin_ = tl.program_id(0)
    length, start = tl.load(counters + bin_ * SPACING), tl.load(starts + bin_)
    if length <= SHORT:
        if length > 1:
            sort_run(keys + start, keys + start, length, SHORT)
            tl.debug_barrier()
        deal(keys + start, length, lists + CELLS * start, lengths + CELLS * bin_, SHORT)


@triton.jit(do_not_specialize=["bins"])
def sort_long_bins(
    counters: Ints, starts: Ints, keys: Longs, lists: Ints, lengths: Ints, bins: int, long_bins: Ints
) -> None:
    if tl.program_id(0) < tl.load(counters + (bins + LONG_BINS) * SPACING):
        bin_ = tl.load(long_bins + tl.program_id(0))
        length, start = tl.load(counters + bin_ * SPACING), tl.load(starts + bin_)
        own = keys + start
        # Addresses, since AMD's compiler fails on a loop that swaps two pointers.
        source = own.to(tl.int64)
        target = (lists + CELLS * start).to(tl.int64)
        run = LONG
        while run < length:  # merging goes to and fro, and has to end in `own`
            source, target, run = target, source, 2 * run
        for first in range(0, length, LONG):
            sort_run(own + first, source.to(keys.dtype) + first, length - first, LONG)
        tl.debug_barrier()
        run = LONG
        while run < length:
            merge_runs(source.to(keys.dtype), target.to(keys.dtype), length, run)
            tl.debug_barrier()
            source, target, run = target, source, 2 * run
        deal(own, length, lists + CELLS * start, lengths + CELLS * bin_, LONG)
