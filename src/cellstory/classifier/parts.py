"""What a model consists of. Training, prediction and storage take and return these parts."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from cellstory._utils.errors import InputError, preview
from cellstory.classifier.counts import GeneAligner
from cellstory.classifier.hierarchy import Hierarchy
from cellstory.classifier.markers import RESOLVED, Markers, markers_among
from cellstory.classifier.profiles import TypeProfiles
from cellstory.classifier.recipes import Step
from cellstory.classifier.weights import Weights
from cellstory.data.genes.identity import GeneMatch, Genes, match
from cellstory.data.genes.orthologs import SPECIES

FEWEST_FOUND = 0.2  # share of a network's genes that a query must have
FEWEST_MARKERS = 10  # that the default must find among a query's genes


@dataclass(frozen=True, eq=False, repr=False)
class ModelParts:
    """A summary of each type, and for the paper's recipe a network.

    "unknown" is among `types` if that was learned as a class. `transcriptome` is every gene of the
    training data, and `notes` describe the latest step.
    """

    types: tuple[str, ...]
    transcriptome: Genes
    profiles: TypeProfiles
    weights: Weights | None
    steps: tuple[Step, ...]
    notes: tuple[str, ...]
    hierarchy: Hierarchy = field(default_factory=Hierarchy)

    @classmethod
    def of(cls, parts: "ModelParts") -> Self:
        """The same parts as this class."""
        return cls(**{part.name: getattr(parts, part.name) for part in fields(parts)})

    @property
    def recipe(self) -> str:
        """The name of its recipe, "default" or "paper"."""
        return "default" if self.weights is None else "paper"

    @property
    def is_ready(self) -> bool:
        """Whether it is a ready model, or was made from one."""
        return self.steps[0].action == "pretrained"

    @property
    def pooled(self) -> np.ndarray:
        """A mask of a ready model's own profiles, which were pooled from the means of studies."""
        return (self.profiles.steps == 0) & self.is_ready

    @cached_property
    def markers(self) -> Markers:
        """The default classifier for cells that have every gene."""
        return markers_among(self.profiles, np.ones(len(self.transcriptome), bool))

    @property
    def inputs(self) -> np.ndarray:
        """The places of `genes` in the transcriptome."""
        return self.markers.genes if self.weights is None else self.weights.inputs

    @property
    def genes(self) -> Genes:
        """The genes that the model reads in cells that have them all."""
        return self.transcriptome.take(self.inputs)

    def aligner(self, present: Genes) -> tuple[GeneAligner, tuple[str, ...]]:
        """How to read cells that have these genes, with notes; a refusal if they have too few."""
        found = match(self.transcriptome, present)
        foreign = {present.species, self.transcriptome.species} == set(SPECIES)
        aligner = GeneAligner(found.columns, len(self.transcriptome), foreign=foreign)
        if self.weights is not None:
            places = np.full(len(self.transcriptome) + 1, -1, np.int32)
            places[self.inputs] = np.arange(len(self.inputs))
            GeneMatch(self.genes, present, places[found.columns], ()).require(FEWEST_FOUND)
        elif found.found < min(FEWEST_MARKERS, len(self.transcriptome)):
            raise self._too_few(aligner.present, f"; the data has {preview(present.names)}")
        return self.covered(aligner), found.notes

    def covered(self, aligner: GeneAligner) -> GeneAligner:
        """The aligner with the share of a typical cell's molecules that its genes hold."""
        return replace(aligner, coverage=self.profiles.coverage(aligner.present))

    def markers_among(self, present: np.ndarray) -> Markers:
        """The default classifier on these genes (a mask); a refusal if they tell nothing apart."""
        if present.all():
            return self.markers
        markers = markers_among(self.profiles, present)
        if len(markers.genes) < min(FEWEST_MARKERS, len(self.inputs)) or (
            markers.margins.max() < RESOLVED <= self.markers.margins.max()
        ):
            raise self._too_few(present)
        return markers

    def _too_few(self, present: np.ndarray, instead: str = "") -> InputError:
        strongest = self.inputs[np.argsort(self.markers.ranks, kind="stable")]
        absent = self.transcriptome.names[strongest[~present[strongest]]]
        return InputError(
            f"Only {present.sum():,} of the model's {len(present):,} genes are in the data, and "
            f"they do not tell its types apart. Missing are {preview(absent)}{instead}. Give more "
            "genes, named by symbol or Ensembl id, and of a species that the model knows."
        )
