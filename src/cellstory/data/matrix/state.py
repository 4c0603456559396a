"""What has been done to a matrix, told from a sample of its cells or stated by the user."""

from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np
from scipy import sparse

from cellstory._utils.errors import InputError, preview

State = Literal["counts", "normalised", "log", "scaled"]
Values = Literal["counts", "normalised", "log", "log2", "log10", "scaled", "ct"]

_LARGEST_LOG = 25.0  # 2 ** 25 is beyond any count or CPM
_LARGEST_TOTAL = 2.5e6  # of a cell's TPM or RPKM
_PANEL = 400  # genes; a qPCR plate has up to 384 wells
_FEWEST_TOTALS = 30  # cells, for their quartiles
_MORE_ALIKE = 2.5  # parts of real matrices of natural logs reach 1.7 in a wrong base
_FIRST_CYCLE, _USUAL_CYCLE, LAST_CYCLE = 5.0, 20.0, 50.0  # qPCR software writes 999 for "never"
_BASES = {"log": np.e, "log2": 2.0, "log10": 10.0}
_SPELLINGS = {"normalized": "normalised", "log1p": "log", "ln": "log"}


@dataclass(frozen=True)
class Scale:
    """What a matrix holds.

    `base` is that of log values. `zero` is the stored value of a gene that was not detected: the
    log of a pseudocount other than 1, say. `cycles` are raw Ct, which fall as expression rises.
    `doubt` says why the matrix cannot be used unless its values are stated.
    """

    state: State
    base: float = np.e
    guessed: bool = False  # nothing showed the base
    zero: float = 0.0
    cycles: bool = False
    doubt: str = ""

    @property
    def kind(self) -> str:
        """The family of values. A guess is wrong within a family more often than across."""
        return "ct" if self.cycles else self.state.replace("normalised", "counts")

    def describe(self) -> str:
        """The state in words."""
        if self.cycles:
            return f"raw qPCR cycles (Ct), which were inverted as {self.zero:g} - Ct"
        log = "natural logs" if self.base == np.e else f"logs to base {self.base:g}"
        log = f"taken for {log}; values= can say otherwise" if self.guessed else log
        words = {
            "counts": "counts",
            "normalised": "normalised values that are not logged",
            "log": f"log values ({log})",
            "scaled": "scaled or centred values",
        }[self.state]
        added = self.base**self.zero if self.state == "log" else self.zero
        return (
            f"{words} with a pseudocount of {added:.3g}, which was removed" if self.zero else words
        )

    def undo(self, stored: np.ndarray) -> np.ndarray:
        """Stored values as amounts, with 0 for not detected. Scaled values stay as they are."""
        zero = np.float32(self.zero)
        if self.cycles:
            return np.where((stored > 0) & (stored < zero), zero - stored, np.float32(0))
        above = stored - zero if zero else stored
        if self.state != "log":
            return above
        linear = np.expm1(above * np.float32(np.log(self.base)))
        return linear * np.float32(self.base**self.zero) if zero else linear


def stated(values: object) -> Scale:
    """The scale that a user's `values=` names."""
    name = _SPELLINGS.get(str(values).lower(), str(values).lower())
    if name not in get_args(Values):
        choices = preview(map(repr, get_args(Values)), 10)
        raise InputError(f"values is {values!r}. Choose from {choices}.")
    if name in _BASES:
        return Scale("log", _BASES[name])
    return Scale("scaled", cycles=True) if name == "ct" else Scale(name)  # type: ignore[arg-type]


def pseudocount(sample: sparse.csr_array) -> float:
    """The value that stands for "not detected" in most genes, if that is not 0."""
    if not sample.nnz or sample.nnz < 0.99 * sample.shape[0] * sample.shape[1]:
        return 0.0
    lowest = sample.data == sample.data.min()
    genes = np.bincount(sample.indices[lowest], minlength=sample.shape[1]) > 0
    shared = max(0.05 * sample.nnz, 10) < lowest.sum() < sample.nnz and genes.mean() > 0.5
    return float(sample.data.min()) if shared else 0.0


def recognise(sample: sparse.csr_array, has_deviations: bool, log_base: float | None) -> Scale:
    """Recognise (cells, genes) values, given what scanpy recorded of some matrix of the cells.

    `has_deviations` says that it scaled one, and `log_base` is the base in which it logged one.
    """
    if not (zero := pseudocount(sample)):
        return _recognise(sample, has_deviations, log_base)
    # log(x + c) less log(c) is log(1 + x / c), which the same evidence tells.
    above = sample.copy()
    above.data -= np.float32(zero)
    above.eliminate_zeros()
    found = _recognise(above, has_deviations, log_base)
    if found.state == "scaled" or (zero < 0 and (found.guessed or found.state != "log")):
        return Scale("scaled")
    return replace(found, zero=zero)


def _recognise(sample: sparse.csr_array, has_deviations: bool, log_base: float | None) -> Scale:
    values = sample.data
    if values.size and values.min() < 0:
        return Scale("scaled")
    full = values.size == sample.shape[0] * sample.shape[1]
    cycles = _like_cycles(values)
    # Most genes are off in some cells, and all of those get the last cycle.
    if cycles and full and np.count_nonzero(values == values.max()) > max(0.01 * values.size, 10):
        return Scale("scaled", cycles=True)
    if np.array_equal(values, np.rint(values)):
        return Scale("counts")
    if _divided(sample, has_deviations):
        return Scale("scaled")
    rows = [row for row in np.split(values.astype(np.float64), sample.indptr[1:-1]) if row.size]
    if mixture := _mixture(rows):
        return Scale("normalised", doubt=mixture)
    if cycles:
        return Scale(
            "scaled",
            doubt=f"The values lie between {values.min():.1f} and {values.max():.1f}, as qPCR "
            'cycles do. Say values="ct" (--values) if they fall as expression rises, or else '
            '"scaled" or "normalised".',
        )
    if values.max() > _LARGEST_LOG:
        return Scale("normalised")

    # Undone in the right way, a cell's values are multiples of one count, or cells have one total.
    options = [Scale("normalised"), *(Scale("log", base) for base in _BASES.values())]
    every, rows = rows, rows[:: -(-len(rows) // 60)]
    undone = [rows, *([np.expm1(row * np.log(base)) for row in rows] for base in _BASES.values())]
    for evidence in (_whole_multiples, _equal_totals):
        for option, linear in zip(options, undone, strict=True):
            if evidence(linear):
                return option
    if full and values.min() > _FIRST_CYCLE:  # no log(1 + x) is so far from zero everywhere
        return Scale("scaled")
    if _corrected_counts(rows):
        return Scale("normalised")
    if log_base is not None:
        return Scale("log", log_base)
    if base := _base_of_like_totals(every):
        return Scale("log", base, True)
    return Scale("log", 2.0 if _too_large_if_natural(every, sample.shape[1]) else np.e, True)


def _too_large_if_natural(rows: list[np.ndarray], genes: int) -> bool:
    """Whether natural logs would give cells more than TPM or RPKM can.

    A panel has only a part of each cell's million, so a few cells beyond that are enough. It is
    then most often qPCR, whose last cycle less Ct is a log to base 2.
    """
    share, most = (0.95, 1e6) if genes <= _PANEL else (0.75, _LARGEST_TOTAL)
    return bool(np.quantile([np.expm1(row).sum() for row in rows], share) > most)


def _like_cycles(values: np.ndarray) -> bool:
    """Whether the values lie where qPCR's do: far from zero, and beyond the log2 of any CPM."""
    reached = values[values != 999]
    if not (reached.size and _USUAL_CYCLE < reached.max() <= LAST_CYCLE):
        return False
    return bool(np.quantile(reached, 0.01) > _FIRST_CYCLE)


def _whole_multiples(rows: list[np.ndarray]) -> bool:
    steps = [np.unique(row)[:4] for row in rows]
    ratios = [levels[1:] / levels[0] for levels in steps if len(levels) > 1]
    whole = [(np.abs(ratio - np.rint(ratio)) < 0.02).all() and ratio[0] > 1.5 for ratio in ratios]
    return 2 * sum(whole) > len(rows)


def _equal_totals(rows: list[np.ndarray]) -> bool:
    totals = np.array([row.sum() for row in rows])
    return len(rows) > 2 and bool(totals.std() < 0.002 * totals.mean())


def _base_of_like_totals(rows: list[np.ndarray]) -> float | None:
    """The base in which totals are far more alike than in natural logs, as after a gene filter.

    Spreads are in stored units. In those, differences of depth are the same in every base, so
    values that were never normalised favour none.
    """
    if len(rows) < _FEWEST_TOTALS:
        return None
    spreads = {}
    for base in _BASES.values():
        totals = [np.expm1(row * np.log(base)).sum() for row in rows]
        low, high = np.quantile(totals, [0.25, 0.75])
        spreads[base] = np.log(high / low) / np.log(base)
    best = min(spreads, key=spreads.__getitem__)
    return best if _MORE_ALIKE * spreads[best] < spreads[np.e] else None


def _corrected_counts(rows: list[np.ndarray]) -> bool:
    """Whether values lie near whole numbers, and would give one gene most of a cell if logs."""
    values = np.concatenate(rows)
    near = (np.abs(values - np.rint(values)) < 0.2) & (values > 0.5)
    twos = (values > 1.3) & (values < 2.5)  # one count is 1 in logs to base 2 too, but two are not
    top = np.median([1 / np.exp(row - row.max()).sum() for row in rows])
    return bool(near.mean() > 0.7 and near[twos].sum() > 0.7 * twos.sum() and top > 0.4)


def _divided(sample: sparse.csr_array, has_deviations: bool) -> bool:
    """Whether genes were divided by their deviation without being centred."""
    cells, genes = sample.shape
    share, mean, square = (
        np.bincount(sample.indices, weights, genes) / cells
        for weights in (None, sample.data, np.square(sample.data, dtype=float))
    )
    off = np.abs(np.sqrt(np.maximum(square - mean**2, 0)) - 1)
    common, rare = off[share > 0.3], off[(share > 0.04) & (share < 0.15)]
    # The logs of common genes can have deviations near one by themselves; those of rare ones not.
    confirmed = has_deviations or (len(rare) > len(common) / 4 and np.median(rare) < 0.15)
    return bool(confirmed and len(common) > 0 and np.mean(common < 0.12) > 0.9)


def _mixture(rows: list[np.ndarray]) -> str:
    whole = [np.array_equal(row, np.rint(row)) for row in rows]
    counted = [row.max() for row, is_whole in zip(rows, whole, strict=True) if is_whole]
    others = [row.max() for row, is_whole in zip(rows, whole, strict=True) if not is_whole]
    if len(counted) > 2 and len(others) > 2 and max(others) < _LARGEST_LOG < np.median(counted):
        return (
            f"Some cells hold counts (up to {max(counted):,.0f}) and others log values (up to "
            f"{max(others):.1f}). Join the data sets again from their counts."
        )
    return ""
