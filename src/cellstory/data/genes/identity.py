"""Gene identity, and matching one list of genes to another."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from cellstory._utils.errors import InputError, preview
from cellstory.data.columns import strings
from cellstory.data.genes import orthologs
from cellstory.data.genes.orthologs import Places

ENSEMBL = r"ENS[A-Z]*G\d{6,}"

_MITOCHONDRIAL = r"^(?i:mt[-.:_]|(nduo|ctc|ctb)-\d$|ATMG\d)"
# Ways to tell that a wanted gene is a present one, the surest first. Symbols count across species
# too: homologs share them, and a small panel's species is only a guess.
_ACROSS = (("_pairs", "_pairs"), ("_folded", "_folded"))
_WITHIN = (("_ids", "_ids"), ("_names", "_names"), ("_ids", "_names"), ("_names", "_ids"), *_ACROSS)


@dataclass(frozen=True, eq=False)
class _Keys:
    """One way to know each gene of a list."""

    keys: np.ndarray

    @cached_property
    def places(self) -> Places:
        return Places(self.keys.tolist())


@dataclass(frozen=True, eq=False)
class Genes:
    """Distinct genes. A name is the symbol where one is known; an id is empty where none is."""

    names: np.ndarray
    ids: np.ndarray
    species: str | None

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return f"Genes({len(self):,} of {self.species or 'any species'}: {preview(self.names)})"

    @property
    def homologous(self) -> np.ndarray:
        """A mask of the genes with a one-to-one ortholog in both human and mouse."""
        return self._pairs.keys >= 0

    @property
    def mitochondrial(self) -> np.ndarray:
        """A mask of the genes of the mitochondrial genome."""
        return strings(self.names).str.contains(_MITOCHONDRIAL).to_numpy()

    def take(self, indices: Any) -> "Genes":
        """These genes only."""
        return Genes(self.names[indices], self.ids[indices], self.species)

    def find(self, names: Iterable[str]) -> np.ndarray:
        """The index of each symbol or id that a user typed, in any case; -1 where absent."""
        typed = [str(name).strip() for name in names]
        ids = [found[0] if (found := re.search(ENSEMBL, name)) else name for name in typed]
        folded = orthologs.fold(pl.Series(typed, dtype=pl.String)).to_list()
        ways = [(self._names, typed), (self._ids, ids), (self._folded, folded)]
        for species in orthologs.SPECIES if self.species else ():
            ways.append((self._pairs, orthologs.pairs(folded, ids, species).tolist()))
        places = np.full(len(typed), -1, np.int32)
        for own, keys in ways:
            if (places < 0).any():
                places = np.where(places < 0, own.places.of(keys), places)
        return places

    def to_json(self) -> dict[str, Any]:
        """Plain lists, as a model file stores them."""
        return {"names": self.names.tolist(), "ids": self.ids.tolist(), "species": self.species}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Genes":
        """The inverse of `to_json`."""
        names, ids, species = stored["names"], stored["ids"], stored["species"]
        all_text = all(isinstance(text, str) for text in (*names, *ids))
        if not all_text or len(names) != len(ids) or species not in (*orthologs.SPECIES, None):
            raise InputError("The list of genes is damaged.")
        return cls(np.array(names, dtype=object), np.array(ids, dtype=object), species)

    @cached_property
    def _names(self) -> _Keys:
        return _Keys(self.names)

    @cached_property
    def _folded(self) -> _Keys:
        return _Keys(orthologs.fold(strings(self.names)).to_numpy())

    @cached_property
    def _ids(self) -> _Keys:
        return _Keys(self.ids)

    @cached_property
    def _pairs(self) -> _Keys:
        if self.species is None:
            return _Keys(np.full(len(self), -1))
        return _Keys(orthologs.pairs(self._folded.keys.tolist(), self.ids.tolist(), self.species))


@dataclass(frozen=True)
class GeneMatch:
    """`columns` gives each present gene a distinct index among the wanted ones, or -1."""

    wanted: Genes
    present: Genes
    columns: np.ndarray
    notes: tuple[str, ...]

    @property
    def found(self) -> int:
        """How many of the wanted genes are present."""
        return int((self.columns >= 0).sum())

    def require(self, share: float) -> None:
        """Refuse where less than this share of the wanted genes is present."""
        if self.found >= share * len(self.wanted):
            return
        absent = np.delete(self.wanted.names, self.columns[self.columns >= 0])
        raise InputError(
            f"Only {self.found:,} of the model's {len(self.wanted):,} genes are in the data, and "
            f"{share:.0%} are needed. Missing are {preview(absent)}; the data has "
            f"{preview(self.present.names)}. Give the full matrix and not selected genes, "
            "named by symbol or Ensembl id, and of a species that the model knows."
        )


def match(wanted: Genes, present: Genes) -> GeneMatch:
    """Match by id, then by symbol; between human and mouse, by the ortholog table first."""
    columns = np.full(len(present), -1, dtype=np.int32)
    free = np.ones(len(wanted) + 1, dtype=bool)
    free[-1] = False
    across = {wanted.species, present.species} == set(orthologs.SPECIES)
    for ours, theirs in _ACROSS if across else _WITHIN:
        rows = np.flatnonzero(columns < 0)  # few after the first ways, which spares the later work
        keys = getattr(present.take(rows), theirs).keys
        places = getattr(wanted, ours).places.of(keys.tolist())
        taken, first = np.unique(places[free[places]], return_index=True)
        columns[rows[free[places]][first]] = taken
        free[taken] = False

    notes: tuple[str, ...] = ()
    if across:
        notes = (f"The {present.species} genes were mapped to their {wanted.species} orthologs.",)
    elif wanted.species != present.species:
        notes = (
            f"Genes were matched by name alone: only one side is known to be "
            f"{wanted.species or present.species}.",
        )
    return GeneMatch(wanted, present, columns, notes)
