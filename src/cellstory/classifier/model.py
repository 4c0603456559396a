"""A trained cell-type classifier."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from cellstory._utils.errors import InputError, preview
from cellstory._utils.files import PathLike
from cellstory.classifier import editing, storage
from cellstory.classifier.calls import Calls
from cellstory.classifier.corrections import labels_to_learn
from cellstory.classifier.counts import unscaled
from cellstory.classifier.parts import ModelParts
from cellstory.classifier.predicting.prediction import predict
from cellstory.classifier.profiles import signatures
from cellstory.classifier.recipes import METHODS, checked_recipe
from cellstory.classifier.training.learning import Action, learn, to_learn
from cellstory.data.columns import groups, named_codes
from cellstory.data.expression import Values
from cellstory.data.labelling import Labelling
from cellstory.data.palette import UNKNOWN
from cellstory.data.results.methods import installed, paragraph
from cellstory.data.results.source import places_in


@dataclass(frozen=True, eq=False, repr=False)
class Model(ModelParts):
    """A cell-type classifier: a summary of each type, and none of the cells that it learned from.

    `train`, `pretrained` and `load` make one. A method that changes it returns a new model.

    Attributes
    ----------
    types
        The names that it gives, with "unknown" among them if that was learned as a class.
    recipe
        "default", or "paper" for SuperCT's network.
    genes
        The marker genes that it reads in cells that have them all.
    hierarchy
        The branches above its types, such as "T cell"; empty unless it was given one.
    history
        A row for each step that made it.
    notes
        What the latest step did with its input, and each type's score on held-out cells.

    Examples
    --------
    >>> import cellstory as cs
    >>> model = cs.train(cs.datasets.pbmc(), label="cell_type")
    >>> len(model.types), model.history["action"].to_list()
    (10, ['train'])
    """

    def __repr__(self) -> str:
        return (
            f"Model({len(self.types)} types: {preview(self.types)}; {len(self.genes):,} genes; "
            f"{self.recipe} recipe; {', '.join(step.action for step in self.steps)})"
        )

    @property
    def history(self) -> pl.DataFrame:
        """A row per step: step, action, label, cells, types, added, seed."""
        rows = [vars(step) | {"added": ", ".join(step.added)} for step in self.steps]
        return pl.DataFrame(rows).insert_column(0, pl.Series("step", range(1, len(rows) + 1)))

    @property
    def methods(self) -> str:
        """A paragraph for a paper: how the model was made, with versions and citations."""
        steps = [
            f"{step.action} ({step.label}"
            + (f"; {step.cells:,} cells, seed {step.seed})" if step.cells else ")")
            for step in self.steps
        ]
        text = f"{METHODS[self.recipe]} It has {len(self.types)} types, and these steps made it: "
        return paragraph(f"{text}{', '.join(steps)}.", installed())

    def predict(
        self,
        cells: Any,
        sample: str | None = None,
        *,
        adapt: bool = True,
        layer: str | None = None,
        values: Values | None = None,
        threshold: float = 0.5,
    ) -> Calls:
        """Name each cell, or call it "unknown".

        The model first learns from up to 3,000 of the cells how they differ from its reference, so
        that another platform, depth, species or treatment does not pass for a new type. A cell's
        call therefore depends on the others, though not on their order.

        Parameters
        ----------
        cells
            An AnnData of counts, CPM or log values: in memory, backed or Dask.
        sample
            A column of obs. Each of its groups is adapted to on its own, which suits data that
            joins platforms or studies.
        adapt
            False calls each cell in isolation, and then rejects only those far from every type.
            The paper's recipe always does.
        layer
            A layer, "raw" or "X". By default, a matrix that is not scaled.
        values
            What the matrix holds, where the guess in `notes` is wrong: "counts", "normalised",
            "log" (natural), "log2" or "log10".
        threshold
            The novelty, from 0 to 1, above which a cell is "unknown".

        Returns
        -------
        Calls
            `cells` has `cell`, `label`, `nearest`, `confidence` and `novelty`, a row per cell.

        Examples
        --------
        >>> import cellstory as cs
        >>> cells = cs.datasets.pbmc()
        >>> calls = cs.train(cells[::2], label="cell_type").predict(cells[1::2])
        >>> calls.fractions["label"][0]
        'Dendritic'
        """
        if not 0 <= threshold <= 1:
            raise InputError(f"The threshold is a novelty from 0 to 1, so {threshold} will not do.")
        source = unscaled(cells, layer, values)
        adapt = bool(adapt) and self.weights is None
        found = predict(self, source, sample, adapt)
        names, unknown, empty = (*self.types, UNKNOWN), len(self.types), found.empty
        novel = (found.novelty > threshold) | empty
        chance = found.probabilities[np.arange(len(empty)), found.nearest]
        table = pl.DataFrame(
            {
                "cell": source.cells,
                "label": named_codes(names, np.where(novel, unknown, found.nearest)),
                "nearest": named_codes(names, np.where(empty, unknown, found.nearest)),
                "confidence": np.where(empty, 0, chance),
                "novelty": np.where(empty, 1, found.novelty),
            }
        )
        name = f"the {self.steps[0].label}" if self.is_ready else "a trained model"
        settings = {"sample": sample, "adapt": adapt, "threshold": threshold}
        return Calls(
            self.hierarchy.place(table, self.types, found.probabilities),
            found.probabilities,
            self.types,
            source,
            found.genes_found,
            len(self.inputs),
            (*source.notes, *found.notes),
            self.hierarchy,
            {"model": name, "recipe": self.recipe, **settings, "layer": layer, "values": values},
            found.remarks,
        )

    def refine(
        self,
        cells: Any,
        label: Any,
        *,
        layer: str | None = None,
        values: Values | None = None,
        unknown: Iterable[str] = (),
        seed: int = 0,
    ) -> "Model":
        """A new model that has also learned from these cells of its own types.

        They may be of any of the types, and of the other species. The earlier ones are not needed.

        Parameters
        ----------
        cells, layer, values, unknown, seed
            As for `train`.
        label
            A column of obs, or calls of these cells, corrected or not.

        Returns
        -------
        Model
            With a further profile for each type among the cells.

        Examples
        --------
        >>> import cellstory as cs
        >>> cells = cs.datasets.pbmc()
        >>> model = cs.train(cells[::2], label="cell_type").refine(cells[1::2], label="cell_type")
        >>> model.history["action"].to_list()
        ['train', 'refine']
        """
        return self._taught("refine", cells, label, layer, values, unknown, None, seed)

    def expand(
        self,
        cells: Any,
        label: Any,
        *,
        layer: str | None = None,
        values: Values | None = None,
        unknown: Iterable[str] = (),
        hierarchy: Any = None,
        seed: int = 0,
    ) -> "Model":
        """A new model that also knows the new types among these cells.

        Cells of its present types may be among them, and refine those.

        Parameters
        ----------
        cells, layer, values, unknown, seed
            As for `train`.
        label
            A column of obs, or calls of these cells in which some were given a new name.
        hierarchy
            The places of the new types in the model's hierarchy, as for `train`.

        Returns
        -------
        Model
            The new types follow the present ones.

        Examples
        --------
        >>> import cellstory as cs
        >>> cells = cs.datasets.pbmc()
        >>> is_b = cells.obs["cell_type"] == "CD19+ B"
        >>> model = cs.train(cells[~is_b], label="cell_type")
        >>> model.expand(cells[is_b], label="cell_type").types[-1]
        'CD19+ B'
        """
        return self._taught("expand", cells, label, layer, values, unknown, hierarchy, seed)

    def rename(self, names: Mapping[str, str]) -> "Model":
        """A new model with other names. Types that are given one name become one.

        Parameters
        ----------
        names
            The new name of each type or branch to change.

        Returns
        -------
        Model
            Its history records the change.

        Examples
        --------
        >>> import cellstory as cs
        >>> model = cs.train(cs.datasets.pbmc(), label="cell_type")
        >>> "B cell" in model.rename({"CD19+ B": "B cell"}).types
        True
        """
        return Model.of(editing.renamed(self, names))

    def drop(self, types: str | Iterable[str]) -> "Model":
        """A new model without some types. Their cells become "unknown", or a similar type.

        Parameters
        ----------
        types
            Types, or whole branches of the hierarchy.

        Returns
        -------
        Model
            Its history records the change.

        Examples
        --------
        >>> import cellstory as cs
        >>> model = cs.train(cs.datasets.pbmc(), label="cell_type")
        >>> model.drop(["CD34+"]).history["types"].to_list()
        [10, 9]
        """
        return Model.of(editing.dropped(self, types))

    def signatures(self, n: int = 50) -> pl.DataFrame:
        """The genes whose presence says most about each type, as in the SuperCT paper.

        Parameters
        ----------
        n
            The most genes for one type.

        Returns
        -------
        polars.DataFrame
            `type`, `gene`, `gain` (information, in bits), and `share_in` and `share_out`: the
            shares of the type's cells, and of all others, that have the gene.

        Examples
        --------
        >>> import cellstory as cs
        >>> best = cs.train(cs.datasets.pbmc(), label="cell_type").signatures(n=1)
        >>> best.filter(type="CD19+ B")["gene"].item()
        'CD79A'
        """
        return signatures(self.profiles, self.types, self.transcriptome.names, n)

    def save(self, path: PathLike) -> None:
        """Write one file, whole or not at all, which `cellstory.load` reads.

        Parameters
        ----------
        path
            The file to write, by custom ending in ".cellstory". An earlier one is replaced.

        Examples
        --------
        >>> import tempfile
        >>> import cellstory as cs
        >>> model = cs.train(cs.datasets.pbmc(), label="cell_type")
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     model.save(f"{folder}/blood.cellstory")
        ...     cs.load(f"{folder}/blood.cellstory").types == model.types
        True
        """
        storage.save(self, path)

    def _taught(
        self,
        action: Action,
        cells: Any,
        label: Any,
        layer: str | None,
        values: Values | None,
        unknown: Iterable[str],
        hierarchy: Any,
        seed: int,
    ) -> "Model":
        if isinstance(label, Labelling) and hasattr(cells, "obs_names"):
            places_in(cells, label.source)  # refuses other cells of the same names
        source = unscaled(cells, layer, values)
        found = labels_to_learn(
            label, source.obs, self.types, self.hierarchy, lambda: self.predict(source)
        )
        return Model.of(learn(action, self, source, to_learn(*found, unknown), hierarchy, seed))


def train(
    cells: Any,
    label: str,
    *,
    recipe: str = "default",
    layer: str | None = None,
    values: Values | None = None,
    unknown: Iterable[str] = (),
    hierarchy: Any = None,
    seed: int = 0,
) -> Model:
    """Train a cell-type classifier on the cells that have a type in the column `label`.

    Placeholders such as "Unknown", "unassigned" and "N/A" mean no label, and a type of one cell is
    left out. The model's `notes` give each type's score on held-out cells; a warning says if the
    labels as a whole cannot be learned.

    Parameters
    ----------
    cells
        An AnnData of counts, CPM or log values: in memory, backed or Dask.
    label
        The column of obs that holds the types.
    recipe
        "default", or "paper" for SuperCT's network as published.
    layer
        A layer, "raw" or "X". By default, a matrix that is not scaled.
    values
        What the matrix holds, where the guess in `notes` is wrong: "counts", "normalised", "log"
        (natural), "log2" or "log10".
    unknown
        Labels whose cells are learned as "unknown", such as "doublet".
    hierarchy
        Each type's parent, as in `{"CD4 T": "T cell"}`, or the members of each branch. A cell then
        gets the finest label that its probabilities support.
    seed
        Decides which cells are held out for the scores, and the course of the paper's training.

    Returns
    -------
    Model
        The same for any order of the cells and genes.

    Examples
    --------
    >>> import cellstory as cs
    >>> cells = cs.datasets.pbmc()
    >>> model = cs.train(cells[::2], label="cell_type")
    >>> model.predict(cells[1::2]).concordance("cell_type") > 0.7
    True
    """
    recipe, source = checked_recipe(recipe), unscaled(cells, layer, values)
    labels = to_learn(groups(source.obs, label), str(label), unknown)
    return Model.of(learn("train", recipe, source, labels, hierarchy, seed))


def load(path: PathLike) -> Model:
    """Read a model that `Model.save` wrote. A damaged, foreign or newer file is refused."""
    return Model.of(storage.load(path))
