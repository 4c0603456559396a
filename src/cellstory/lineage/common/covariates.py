"""What tells cells apart and is no lineage: their condition, and the sample that they came from."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from cellstory._utils.errors import InputError, preview
from cellstory._utils.text import counted, listing
from cellstory.data.columns import grouped, one_or_many
from cellstory.data.genes.cycle import of_cell_cycle
from cellstory.data.genes.identity import Genes
from cellstory.data.time import TimePoints
from cellstory.lineage.common.clustering.partitions import group_means

_SEX = """
XIST TSIX RPS4Y1 RPS4Y2 DDX3Y EIF1AY EIF2S3Y KDM5D UTY USP9Y ZFY ZFY1 ZFY2 NLGN4Y PRKY TMSB4Y TXLNGY
TTTY14 TTTY15 TBL1Y PCDH11Y UBA1Y CYORF15A CYORF15B JARID1D
""".split()  # noqa: SIM905

TAKEN, PASSED_OVER = "was taken as the sample", "was not used as the sample"
_SAMPLE = re.compile(
    r"(sample|embryo|donor|mouse|animal|individual|patient|replicate)[ ._]?(id|name|no|number)?"
    r"|orig[._]ident",
    re.IGNORECASE,
)
# These name a library, which may hold one sorted population. The others name an individual.
LIBRARY = re.compile(r"sample|orig", re.IGNORECASE)
_ALIKE = 0.5  # the cosine between two time points' differences among samples
_SIZEABLE = 0.1  # of the variance within samples, over all axes
_FAR, _UNMATCHED = 2, 10  # times the variance within samples, and that ratio at other time points
_LIBRARY_CELLS = 30  # early embryos lie as far apart, but have fewer cells


def set_aside(
    genes: Genes, ignore: str | Iterable[str] | None, *, conditions: bool
) -> tuple[np.ndarray, list[str]]:
    """A mask of the genes that may make no lineage, and notes that say which they are.

    Only the genes themselves go. Regressing their score out of the others would also remove a
    lineage that divides faster than its sister.
    """
    asked = [str(name) for name in one_or_many(ignore)]
    places = genes.find(asked)
    if asked and not (places >= 0).any():
        raise InputError(
            f"None of the genes to ignore ({preview(asked)}) is in the data, whose genes are "
            f"{preview(genes.names)}."
        )
    aside, notes = _mask(genes, places), []
    if aside.all():
        raise InputError("ignore leaves no gene to use.")
    if asked:
        absent = [name for name, place in zip(asked, places, strict=True) if place < 0]
        notes.append(f"Ignored as asked: {counted(int(aside.sum()), 'gene')}.")
        notes += [f"The data has no gene {preview(absent)} to ignore."] if absent else []
    if not conditions:
        return aside, notes
    kinds = {
        "of the cell cycle": of_cell_cycle(genes),
        "of sex": _mask(genes, genes.find(_SEX)),
        "of the mitochondrial genome": genes.mitochondrial,
    }
    every = np.logical_or.reduce([aside, *kinds.values()])
    if every.all():  # a panel of nothing else was chosen to study them
        return aside, notes
    if told := [
        f"{counted(int(mask.sum()), 'gene')} {kind} ({preview(sorted(genes.names[mask]), 2)})"
        for kind, mask in kinds.items()
        if mask.any()
    ]:
        notes.append(
            f"Set aside, since they show a cell's condition and not its lineage: {listing(told)}."
        )
    return every, notes


def sample_column(
    obs: pd.DataFrame, sample: str | bool | None, time: TimePoints, *, look: bool
) -> tuple[str | None, list[str]]:
    """The column of samples, if any, and a note where it was not the user who named it."""
    if sample is False or (isinstance(sample, str) and sample == "none" and sample not in obs):
        return None, []
    if sample is not None and sample is not True:
        return sample, []
    found: dict[bytes, str] = {}
    for name in sorted(str(name) for name in obs if look and _SAMPLE.fullmatch(str(name))):
        codes = grouped(obs[name]).codes
        strata = len(np.unique(codes.astype(int) * (len(time) + 1) + time.codes))
        # It must divide some time point, and not into single cells.
        if len(np.unique(time.codes)) < strata <= 0.75 * len(codes):
            found.setdefault(pd.factorize(codes)[0].tobytes(), name)
    names = list(found.values())
    if len(names) > 1:
        return None, [
            f"No sample was used, since {listing(map(repr, names))} could each be it. Name one "
            "with sample=."
        ]
    if not names:
        return None, []
    return names[0], [
        f"The column {names[0]!r} {TAKEN}. If it holds sorted or dissected "
        "populations, turn this off with sample=False (--sample none)."
    ]


def are_populations(points: Sequence[np.ndarray], samples: Sequence[np.ndarray]) -> bool:
    """Whether samples differ as sorted or dissected populations do, and embryos do not.

    Each time point gives its cells' `points`, on axes fitted without regard to samples, and their
    sample codes. Each embryo differs in its own way, whereas populations differ in the same way
    at two time points or more. A difference at one alone must dwarf those at all others.
    """
    found = [own for own in map(_covariances, points, samples) if own is not None]
    total = np.sum([between for between, _, _ in found], axis=0)
    recurring = 0
    for between, within, _ in found if len(found) > 1 else []:
        others = total - between
        axis = np.linalg.eigh(others)[1][:, -1]
        alike = np.vdot(between, others) > _ALIKE * np.linalg.norm(between) * np.linalg.norm(others)
        least = max(axis @ within @ axis, _SIZEABLE * within.trace())
        recurring += bool(alike and axis @ between @ axis > least)
    ratios = sorted(
        (between.trace() / (within.trace() + 1e-12), cells) for between, within, cells in found
    )
    (second, _), (first, cells) = [(0, 0), (0, 0), *ratios][-2:]
    return recurring > 1 or (cells >= _LIBRARY_CELLS and first > max(_FAR, _UNMATCHED * second))


def _covariances(
    points: np.ndarray, samples: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float] | None:
    """Those between and within samples, and a sample's usual size; None without two samples."""
    _, codes, sizes = np.unique(samples, return_inverse=True, return_counts=True)
    if (count := np.count_nonzero(sizes > 1)) < 2:
        return None
    used = sizes[codes] > 1
    points = points[used] - points[used].mean(axis=0, dtype=np.float64)
    means = group_means(points, codes[used], len(sizes))[codes[used]]
    within = (points - means).T @ (points - means) / (len(points) - count)
    between = (means.T @ means - (count - 1) * within) / len(points)  # less what chance gives
    return between, within, float(np.median(sizes[sizes > 1]))


def _mask(genes: Genes, places: np.ndarray) -> np.ndarray:
    return np.isin(np.arange(len(genes)), places)
