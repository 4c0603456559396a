"""All that a model remembers of its cells: a summary of each type, and its signature genes."""

from dataclasses import dataclass, fields, replace

import numpy as np
import polars as pl

from cellstory._utils.errors import InputError
from cellstory.classifier.counts import SIZE, Counts, GeneAligner, logged
from cellstory.data.columns import strings
from cellstory.data.gene_sums import add_gene_sums
from cellstory.data.palette import UNKNOWN

MOMENTS = ("detected", "level", "mean", "variance")
FEWEST = 10  # the summary of fewer cells would give those cells away
FEWEST_SHARING = 2  # cells of a smaller type that must have a gene for it to be remembered
_KEPT_GENES = 100  # the most that are remembered of such a type


@dataclass(frozen=True)
class TypeProfiles:
    """One row for each type in each data set that a model has learned from.

    The first five arrays have shape (profiles,), the others (profiles, genes). `steps` numbers the
    data sets, and `foreign` marks the other species. `level` is the mean count per 10,000; `mean`
    and `variance` are of its log.
    """

    types: np.ndarray
    steps: np.ndarray
    cells: np.ndarray
    depths: np.ndarray
    foreign: np.ndarray
    measured: np.ndarray
    detected: np.ndarray
    level: np.ndarray
    mean: np.ndarray
    variance: np.ndarray

    def __len__(self) -> int:
        return len(self.types)

    @property
    def major(self) -> np.ndarray:
        """A mask of all but the profiles that are small beside another of their type and data set.

        An average over types leaves those out, or a type would count once for each population.
        """
        same = (self.types[:, None] == self.types) & (self.steps[:, None] == self.steps)
        return 2 * self.cells >= (same * self.cells).max(axis=1)

    def arrays(self) -> dict[str, np.ndarray]:
        """Every array by name."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def take(self, rows: np.ndarray) -> "TypeProfiles":
        """These rows only."""
        return TypeProfiles(*(array[rows] for array in self.arrays().values()))

    def retyped(self, codes: np.ndarray) -> "TypeProfiles":
        """With `codes[type]` as each row's type, and without the rows for which that is -1."""
        types = codes[self.types]
        return replace(self, types=types).take(np.flatnonzero(types >= 0))

    def joined(self, later: "TypeProfiles") -> "TypeProfiles":
        """These rows, then those."""
        pairs = zip(self.arrays().values(), later.arrays().values(), strict=True)
        return TypeProfiles(*map(np.concatenate, pairs))

    def coverage(self, present: np.ndarray) -> float:
        """The share of a typical cell's molecules that lies in these genes."""
        return float(np.median(self._coverages(present)))

    def expected(self, genes: np.ndarray, present: np.ndarray) -> "TypeProfiles":
        """The profiles of these genes, as a query that has only the `present` genes shows them.

        A gene that a profile's data set lacked has the moments of the most similar other profile.
        """
        moments = {name: getattr(self, name).take(genes, axis=1) for name in MOMENTS}
        detected, level, mean, variance = moments.values()
        # A query's totals are corrected by one typical coverage, which is not each type's own.
        coverages, depths = self._coverages(present), self.depths
        factors = (np.median(coverages) / coverages)[:, None]
        if np.abs(factors - 1).max() > 0.05:
            logs = np.clip(mean / np.maximum(detected, 1e-3), 1e-3, np.log(SIZE))
            growth = logged(np.expm1(logs) * factors) / logs
            level *= factors
            mean *= growth
            variance *= growth**2
            depths = depths / factors[:, 0]
        measured = self.measured.take(genes, axis=1)
        if not measured.all():
            common = mean[:, measured.all(axis=0)]
            gram = common @ common.T
            for row in np.flatnonzero(~measured.all(axis=1)):
                order = np.argsort(np.diag(gram) - 2 * gram[row], kind="stable")
                gaps = np.flatnonzero(~measured[row])
                donors = order[measured[np.ix_(order, gaps)].argmax(axis=0)]
                for table in moments.values():
                    table[row, gaps] = table[donors, gaps]
        return replace(self, depths=depths, measured=measured, **moments)

    def _coverages(self, present: np.ndarray) -> np.ndarray:
        shares = self.level @ present.astype(np.float32) / self.level.sum(axis=1)
        # A data set that lacked some genes cannot say what share they hold.
        listed = self.measured.sum(axis=1)
        whole = listed == listed.max()
        return np.clip(np.where(whole, shares, np.median(shares[whole])), 1e-3, 1)


def add_cells(sums: np.ndarray, counts: Counts, codes: np.ndarray) -> None:
    """Add cells to the (types, genes, 4) sums of their codes; -1 leaves one out."""
    level = counts.normalised()
    add_gene_sums(sums, level, codes, logged(level.data))


def from_sums(
    sums: np.ndarray,
    types: np.ndarray,
    cells: np.ndarray,
    depths: np.ndarray,
    aligner: GeneAligner,
    step: int,
) -> TypeProfiles:
    """The exact profiles of these sums. `coarsened` makes them fit to be stored."""
    moments = np.divide(np.moveaxis(sums, 2, 0), cells[:, None], order="C", dtype=np.float32)
    moments[3] = np.maximum(moments[3] - moments[2] ** 2, 0)
    count = len(types)
    return TypeProfiles(
        types.astype(np.int32),
        np.full(count, step, np.int32),
        cells.astype(np.int32),
        depths.astype(np.float32),
        np.full(count, aligner.foreign),
        np.tile(aligner.present, (count, 1)),
        *moments,
    )


def coarsened(profiles: TypeProfiles, earlier: TypeProfiles | None) -> TypeProfiles:
    """The profiles in a file's half precision, with little left of those of very few cells.

    Such a profile is the usual one, but for the rounded means of its most distinct genes. A gene
    that only one of its cells has is never among those.
    """
    moments, depths = _moments(profiles), profiles.depths
    if (few := profiles.cells < FEWEST).any():
        others = moments[:, ~few]
        if earlier is not None:
            others = np.concatenate([others, _moments(earlier) * profiles.measured[0]], axis=1)
        # Where every type is tiny, only the mean of all cells is safe to keep.
        usual = np.median(others, axis=1) if others.size else np.average(moments, 1, profiles.cells)
        depths = np.where(few, 2 ** np.rint(np.log2(depths)), depths)
        for row in np.flatnonzero(few):
            moments[:, row] = _coarse(moments[:, row], usual, profiles.cells[row], depths[row])
    # A model must be the same before and after it is saved.
    stored = np.minimum(moments, SIZE).astype(np.float16).astype(np.float32)
    return replace(profiles, depths=depths, **dict(zip(MOMENTS, stored, strict=True)))


def _moments(profiles: TypeProfiles) -> np.ndarray:
    return np.stack([getattr(profiles, name) for name in MOMENTS])


def _coarse(own: np.ndarray, usual: np.ndarray, cells: int, depth: float) -> np.ndarray:
    """The (4, genes) moments of a type of very few cells."""
    shared = np.rint(own[0] * cells) >= FEWEST_SHARING
    mean = np.where(shared, own[2], np.minimum(own[2], usual[2]))
    change = np.abs(mean - usual[2]) / np.sqrt(0.5 + (mean + usual[2]) / cells)
    change[~shared & (own[0] > 0)] = 0
    kept = np.argsort(-change, kind="stable")[: min(_KEPT_GENES, len(mean) // 5)]
    kept = kept[change[kept] > 0]
    rounded = np.rint(2 * mean[kept]) / 2
    level = np.expm1(rounded)
    detected = np.minimum(-np.expm1(-level * depth / SIZE), 0.9)
    spread = rounded**2 * (1 - detected) / np.maximum(detected, 1e-3) + 0.25 * detected
    coarse = usual.copy()
    coarse[:, kept] = detected, level, rounded, spread
    return coarse


def signatures(
    profiles: TypeProfiles, types: tuple[str, ...], genes: np.ndarray, n: int
) -> pl.DataFrame:
    """Per type, the genes of highest gain among those that it detects more often than others do.

    The gain is H(type) - H(type | gene present or absent), in bits. `share_in` and `share_out`
    are the shares of the type's cells, and of all others, that detect the gene.
    """
    if n < 1:
        raise InputError(f"n is the number of genes for each type, so {n} will not do.")
    cells = profiles.measured * profiles.cells[:, None].astype(float)
    hits = profiles.detected * cells
    everyone, all_hits = np.maximum(cells.sum(axis=0), 1), hits.sum(axis=0)
    tables = []
    for code, name in enumerate(types):
        if name == UNKNOWN:
            continue
        inside, own_hits = (part[profiles.types == code].sum(axis=0) for part in (cells, hits))
        share_in = own_hits / np.maximum(inside, 1)
        share_out = (all_hits - own_hits) / np.maximum(everyone - inside, 1)
        prior = inside / everyone
        # Information is mutual, so the entropy of the gene serves as well as that of the type.
        left = prior * _entropy(share_in) + (1 - prior) * _entropy(share_out)
        gain = _entropy(all_hits / everyone) - left
        raised = np.flatnonzero(share_in > share_out)
        top = raised[np.argsort(-gain[raised], kind="stable")[:n]]
        columns = {
            "type": pl.Series([name] * len(top), dtype=pl.String),
            "gene": strings(genes[top]),
            "gain": gain[top],
            "share_in": share_in[top],
            "share_out": share_out[top],
        }
        tables.append(pl.DataFrame(columns))
    return pl.concat(tables)


def _entropy(share: np.ndarray) -> np.ndarray:
    both = np.clip([share, 1 - share], 1e-300, 1)
    return -(both * np.log2(both)).sum(axis=0)
