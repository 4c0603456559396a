"""What a model says of each cell, read at any level of its hierarchy and corrected by hand."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from cellstory._utils.errors import InputError, preview
from cellstory._utils.text import counted
from cellstory.classifier.evaluation.disagreement import Disagreements, disagreements
from cellstory.classifier.evaluation.metrics import Classification, concordance, confusion
from cellstory.classifier.hierarchy import Hierarchy, checked_names
from cellstory.classifier.recipes import METHODS
from cellstory.data.columns import codes_of, is_placeholder, named_codes, one_or_many, text_of
from cellstory.data.expression import Expression
from cellstory.data.labelling import Labelling, labels_of
from cellstory.data.palette import UNKNOWN
from cellstory.data.selection import positions


@dataclass(frozen=True, eq=False, repr=False)
class Calls(Classification):
    """The name of each cell, as `Model.predict` gives it. A method returns new calls.

    Attributes
    ----------
    cells
        A row per input cell. `label` is the finest name that the evidence supports, or "unknown",
        and `confidence` its probability. `nearest` is the most probable single type, and `novelty`,
        from 0 to 1, says how badly the cell fits it. `ontology_id` is the Cell Ontology term of
        `label`, for a model that has terms.
    types
        The model's types.
    hierarchy
        The branches above the types, such as "T cell".
    genes_found, genes_total
        How many of the model's genes the cells have, and how many there are.
    notes
        What was assumed of the input, and what limits the calls.
    parameters
        The settings of the prediction.
    remarks
        Sentences of the narrative on how far the cells are from the model, and on unknown ones.
    edits
        A sentence for each step by which these calls came from the model's own.

    Examples
    --------
    >>> import cellstory as cs
    >>> cells = cs.datasets.pbmc()
    >>> calls = cs.train(cells[::2], label="cell_type").predict(cells[1::2])
    >>> calls.correct([0, 1, 2], "doublet").edits
    ('3 cells were relabelled doublet.',)
    """

    label_column: ClassVar[str] = "label"

    _cells: pl.DataFrame
    _probabilities: np.ndarray
    types: tuple[str, ...]
    _source: Expression
    genes_found: int
    genes_total: int
    notes: tuple[str, ...]
    hierarchy: Hierarchy = field(default_factory=Hierarchy)
    parameters: dict[str, Any] = field(default_factory=dict)
    remarks: tuple[str, ...] = ()
    edits: tuple[str, ...] = ()
    _actions: tuple[str, ...] = ()
    _corrected: np.ndarray = field(default_factory=lambda: np.zeros(0, int))

    def __repr__(self) -> str:
        counts = [f"{label} {cells:,}" for label, cells, _ in self.fractions.iter_rows()]
        return (
            f"Calls({len(self.cells):,} cells: {preview(counts)}; "
            f"{self.genes_found:,} of {self.genes_total:,} genes found)"
        )

    @property
    def cells(self) -> pl.DataFrame:
        """The call of each cell."""
        return self._cells

    @property
    def source(self) -> Expression:
        """The cells that were named."""
        return self._source

    @property
    def label_order(self) -> tuple[str, ...]:
        """The model's types, names given by hand, then "unknown".

        Of a hierarchy, only the names in use are listed, so that their colours stay apart.
        """
        given = set(self.cells["label"].unique())
        names = self.hierarchy.names(self.types)
        if self.hierarchy.parents:
            nearest = set(self.cells["nearest"].unique())
            names = (*(n for n in names if n in given), *(n for n in names if n in nearest - given))
        return (*names, *sorted(given - {*names, UNKNOWN}), UNKNOWN)

    @property
    def corrected(self) -> np.ndarray:
        """A mask of the cells that were labelled by hand."""
        return np.isin(np.arange(len(self.cells)), self._corrected)

    @property
    def history(self) -> pl.DataFrame:
        """A row per step, the prediction first: step, action, description."""
        steps = [f"{counted(len(self.cells), 'cell')} were named by the model.", *self.edits]
        return pl.DataFrame(
            {
                "step": range(1, len(steps) + 1),
                "action": ["predict", *self._actions],
                "description": steps,
            }
        )

    @property
    def probabilities(self) -> pl.DataFrame:
        """cell, and a column per type; a row sums to 1."""
        names = ["cell (type)" if name == "cell" else name for name in self.types]
        table = pl.DataFrame(self._probabilities, schema=names, orient="row")
        return table.insert_column(0, self.cells["cell"])

    @property
    def fractions(self) -> pl.DataFrame:
        """label, cells, fraction; the largest first."""
        counts = self.cells["label"].value_counts(name="cells")
        counts = counts.sort("cells", "label", descending=[True, False])
        return counts.with_columns(fraction=pl.col("cells") / len(self.cells))

    @property
    def narrative(self) -> str:
        """The calls in plain sentences."""
        named = self.fractions.filter(pl.col("label") != UNKNOWN)
        shares = [f"{label} ({share:.0%})" for label, _, share in named.head(3).iter_rows()]
        broad = named.filter(~pl.col("label").is_in(self.types))
        said = [
            f"The model named {named['cells'].sum():,} of {len(self.cells):,} cells, using "
            f"{len(named) - len(broad)} of its {len(set(self.types) - {UNKNOWN})} types."
        ]
        if shares:
            said.append(f"Most common: {', '.join(shares)}.")
        if len(branches := broad.filter(pl.col("label").is_in([*self.hierarchy.parents.values()]))):
            said.append(
                f"Named only by a broader label, such as {branches['label'][0]}: "
                f"{counted(int(branches['cells'].sum()), 'cell')}."
            )
        if len(strange := self.cells.filter(pl.col("label") == UNKNOWN)):
            said.append(f"Unknown: {len(strange):,} ({len(strange) / len(self.cells):.0%}).")
        said += self.remarks
        said.append(f"The data has {self.genes_found:,} of the model's {self.genes_total:,} genes.")
        return " ".join([*said, *self.edits])

    def broader(self, level: int | str | Iterable[str] | None = None) -> Self:
        """The same calls at a broader level of the hierarchy.

        Parameters
        ----------
        level
            Branches to read whole, such as "T cell", or a depth, with 1 for the top. By default
            the major types of a ready model (T cell, macrophage, neuron and so on), and the top of
            any other hierarchy.

        Returns
        -------
        Calls
            `confidence` is that of the broader label. A label outside the branches stays.

        Examples
        --------
        >>> import cellstory as cs
        >>> cells = cs.datasets.pbmc()
        >>> tree = {"myeloid": ["CD14+ Monocyte", "Dendritic"]}
        >>> calls = cs.train(cells[::2], label="cell_type", hierarchy=tree).predict(cells[1::2])
        >>> calls.broader().fractions["label"][0]
        'myeloid'
        """
        tree, names = self.hierarchy, self.hierarchy.names(self.types)
        if not tree.parents:
            raise InputError(
                "These calls have no broader labels. Train the model with hierarchy=, or join "
                "labels with rename."
            )
        level = (tree.major or 1) if level is None else level
        if isinstance(level, int | np.integer):
            if level < 1:
                raise InputError(f"Levels are counted from 1, the top, so {level} will not do.")
            branches = [name for name in names if len(tree.path(name)) == level]
        else:
            branches = checked_names(one_or_many(level), names)
        # The finest of the branches, so that ["leukocyte", "T cell"] keeps T cells apart.
        new = {name: step for name in names for step in tree.path(name) if step in branches}
        labels = self.labels.replace(new)
        cells = self.cells.with_columns(label=labels, confidence=self._confidence(labels))
        return self._edited("broader", "The labels were read at a broader level.", cells)

    def by_cluster(self, clusters: Any = None, **options: Any) -> pl.DataFrame:
        """A name for each cluster, with its own confidence.

        A cluster takes the finest label that covers most of its cells.

        Parameters
        ----------
        clusters
            A column of obs, another result such as a tree, or a label per cell. By default,
            Leiden's clusters; `disagreements().cells` says which cells are in each.
        **options
            `resolution` and `seed` of Leiden's clustering.

        Returns
        -------
        polars.DataFrame
            `cluster`, `cells`, `label`, `share` (of its cells that have this label or one under
            it), `confidence` (the share expected to have it rightly), and `ontology_id` where the
            model has terms. The largest cluster is first.

        Examples
        --------
        >>> import cellstory as cs
        >>> cells = cs.datasets.pbmc()
        >>> calls = cs.train(cells[::2], label="cell_type").predict(cells[1::2])
        >>> calls.by_cluster("cell_type").select("cluster", "label").row(0)
        ('Dendritic', 'Dendritic')
        """
        clusters = self.disagreements(**options) if clusters is None else clusters
        if isinstance(clusters, Labelling) and clusters.cells["cell"].equals(self.cells["cell"]):
            member = clusters.labels
        else:
            member = labels_of(clusters, self.source.obs)
        if (counts := member.alias("cluster").drop_nulls().value_counts(name="cells")).is_empty():
            raise InputError("No cell has a cluster. Give a column that names each cell's cluster.")
        table = counts.sort("cells", "cluster", descending=[True, False]).cast({"cells": pl.Int64})
        sizes, rows = table["cells"].to_numpy(), codes_of(member, table["cluster"])

        given = sorted(self.labels.unique())
        names = [*self.hierarchy.names(given), UNKNOWN]
        inside, codes = self.hierarchy.membership(given, names), codes_of(self.labels, given)
        votes = np.zeros((len(table) + 1, len(given)))  # the last row is for cells of no cluster
        np.add.at(votes, (rows, codes), 1)
        shares = votes[:-1] @ inside / sizes[:, None]
        chosen = self.hierarchy.supported(shares, names, 0.5)

        agrees = (inside[codes, chosen[rows]] > 0) & (rows >= 0)
        sure = self._confidence(named_codes(names, chosen[rows])).to_numpy()
        sure = np.where(self.labels == UNKNOWN, self.cells["novelty"], sure)
        table = table.with_columns(
            label=named_codes(names, chosen),
            share=shares[np.arange(len(table)), chosen],
            confidence=np.bincount(rows[agrees], sure[agrees], len(table)) / sizes,
        )
        return self.hierarchy.with_terms(table)

    def rename(self, names: Mapping[str, str]) -> Self:
        """The same calls under other names. Labels that are given one name become one.

        Parameters
        ----------
        names
            The new name of each label or branch to change.

        Returns
        -------
        Calls
            A label keeps its Cell Ontology term, unless it is joined with others.

        Examples
        --------
        >>> import cellstory as cs
        >>> cells = cs.datasets.pbmc()
        >>> calls = cs.train(cells[::2], label="cell_type").predict(cells[1::2])
        >>> calls.rename({"CD19+ B": "B cell"}).edits
        ('CD19+ B was renamed B cell.',)
        """
        new = checked_renaming(names, [*self.hierarchy.names(self.types), *self.label_order])
        # Naming the unknown cells says nothing of the type that any cell is nearest to.
        of_types = {old: name for old, name in new.items() if old != UNKNOWN}
        after = [of_types.get(name, name) for name in self.types]
        types = tuple(dict.fromkeys(after))
        joined = np.equal.outer(after, types).astype(np.float32)
        renamed = replace(
            self,
            types=types,
            _probabilities=self._probabilities @ joined,
            hierarchy=self.hierarchy.renamed(of_types, self.types),
            _cells=self.cells.with_columns(pl.col("nearest").replace(of_types)),
        )
        labels = self.labels.replace(new)
        cells = renamed.cells.with_columns(label=labels, confidence=renamed._confidence(labels))
        said = " ".join(f"{old} was renamed {name}." for old, name in new.items())
        by_hand = np.flatnonzero((self.labels == UNKNOWN) & (labels != UNKNOWN))
        return renamed._edited("rename", said, cells, by_hand)

    def correct(self, selection: Any, label: str) -> Self:
        """The same calls, with one label given to some cells by hand.

        `model.refine(cells, corrected)` then learns from them, or `expand` if the label is new.

        Parameters
        ----------
        selection
            An explorer's `selection` or `selected`: row numbers, cell names, a mask, or a table
            with the column `cell`.
        label
            A type, a branch, a new name or "unknown".

        Returns
        -------
        Calls
            The corrected cells have confidence 1, and keep the model's `nearest` and `novelty`.

        Examples
        --------
        >>> import cellstory as cs
        >>> cells = cs.datasets.pbmc()
        >>> calls = cs.train(cells[::2], label="cell_type").predict(cells[1::2])
        >>> calls.correct([0, 1], "pDC").labels[:2].to_list()
        ['pDC', 'pDC']
        """
        name, rows = _checked_label(label), np.array(positions(selection, self.cells), int)
        if not len(rows):
            raise InputError(
                "No cell is selected. Select some in the explorer, or give their rows."
            )
        cells = self.cells.with_columns(self.labels.clone().scatter(rows, name))
        said = (
            f"{counted(len(rows), 'cell')} {'was' if len(rows) == 1 else 'were'} relabelled {name}."
        )
        return self._edited("correct", said, cells, rows)

    def confusion(self, truth: Any, mapping: Any = None) -> pl.DataFrame:
        """How often each true label got each call.

        Parameters
        ----------
        truth
            A column of obs, another result, a label per cell, or marker genes by type.
        mapping
            Translates true labels into the model's, as in
            `{"CD4 T": "T cell", "Myeloid": ["Monocyte", "DC"], "Doublet": None}`. Any name of a
            list is right, and None leaves the cells out.

        Returns
        -------
        polars.DataFrame
            `truth`, `label` and `cells`, for every pair that occurs.

        Examples
        --------
        >>> import cellstory as cs
        >>> cells = cs.datasets.pbmc()
        >>> calls = cs.train(cells[::2], label="cell_type").predict(cells[1::2])
        >>> calls.confusion("cell_type").columns
        ['truth', 'label', 'cells']
        """
        return confusion(self, truth, mapping)

    def concordance(self, truth: Any, mapping: Any = None) -> float:
        """The share of cells whose label is their true one, among types that the model knows.

        Parameters
        ----------
        truth, mapping
            As for `confusion`.

        Returns
        -------
        float
            From 0 to 1. "unknown", and a label broader than the truth, count as wrong.

        Examples
        --------
        >>> import cellstory as cs
        >>> cells = cs.datasets.pbmc()
        >>> calls = cs.train(cells[::2], label="cell_type").predict(cells[1::2])
        >>> calls.concordance("cell_type") > 0.6
        True
        """
        return concordance(self, truth, mapping)

    def disagreements(self, clusters: Any = None, **options: Any) -> Disagreements:
        """Where these calls and a clustering part ways.

        Parameters
        ----------
        clusters
            A column of obs, another result or a label per cell. By default, Leiden's clusters.
        **options
            `expected`, the types that belong in the tissue; `resolution` and `seed` for Leiden.

        Returns
        -------
        Disagreements
            One type in several clusters, clusters called unknown, and types out of place.

        Examples
        --------
        >>> import cellstory as cs
        >>> cells = cs.datasets.pbmc()
        >>> calls = cs.train(cells[::2], label="cell_type").predict(cells[1::2])
        >>> calls.disagreements("cell_type").clusters.columns
        ['cluster', 'cells', 'label', 'share']
        """
        return disagreements(self, clusters, **options)

    def _method(self) -> str:
        said = [f"Cells were named with {self.parameters.get('model', 'a trained model')}."]
        if recipe := self.parameters.get("recipe"):
            said.append(METHODS[recipe])
        if self.parameters.get("adapt"):
            said.append("The shift between its reference and these cells was estimated from them.")
        if self.hierarchy.parents:
            said.append("Each cell took the finest label that its probabilities supported.")
        return " ".join([*said, "A cell that fitted no type was called unknown."])

    def _confidence(self, labels: pl.Series) -> pl.Series:
        """Each cell's confidence in a label that covers its present one."""
        names = list(labels.unique())
        members, codes = self.hierarchy.membership(self.types, names), codes_of(labels, names)
        found = self.cells["confidence"].to_numpy(writable=True)
        # The probabilities of a cell that fits no type say nothing of it.
        named = ((self.labels != UNKNOWN) & (labels != UNKNOWN)).to_numpy()
        for code, inside in enumerate(members.T > 0):
            rows = np.flatnonzero((codes == code) & named)
            summed = self._probabilities[np.ix_(rows, inside)].sum(axis=1)
            found[rows] = summed.clip(found[rows], 1)
        return pl.Series(found)

    def _edited(self, action: str, said: str, cells: pl.DataFrame, by_hand: Any = ()) -> Self:
        corrected = np.union1d(self._corrected, by_hand).astype(int)
        cells = cells.with_columns(cells["confidence"].clone().scatter(corrected, 1.0))
        return replace(
            self,
            _cells=self.hierarchy.with_terms(cells),
            edits=(*self.edits, said),
            _actions=(*self._actions, action),
            _corrected=corrected,
        )


def checked_renaming(names: Any, known: Iterable[str]) -> dict[str, str]:
    """A user's old and new names as text, or a refusal."""
    if not isinstance(names, Mapping) or not names:
        raise InputError(f'Give old names and new ones, as in {{"T": "T cell"}}, not {names!r}.')
    old = checked_names(names, list(dict.fromkeys(known)))
    return dict(zip(old, map(_checked_label, names.values()), strict=True))


def _checked_label(label: Any) -> str:
    if not np.isscalar(label) or not text_of(label):
        raise InputError(f'{label!r} is no name for a type. Give text, or "unknown".')
    return UNKNOWN if is_placeholder(text_of(label)) else text_of(label)
