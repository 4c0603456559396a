"""The studies that the ready models are built from, and the genes that their species share."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from cellstory._utils.errors import InputError
from cellstory._utils.progress import progress
from cellstory.classifier.counts import SIZE, GeneAligner, unscaled
from cellstory.classifier.profiles import FEWEST, add_cells
from cellstory.data.columns import groups, is_placeholder
from cellstory.data.genes import orthologs
from cellstory.ready import catalogue

# Ribosomal, mitochondrial, sex-linked, nuclear and unnamed genes follow the protocol or the donor.
_TECHNICAL = re.compile(
    r"(?i)rp[ls](\d+[alxy]?\d?|p\d|a)$|mt-|mtrnr|rnr\d|loc\d|linc\d|gm\d|.*-as\d"
    r"|(malat1|neat1|meg3|xist|ddx3y|eif1ay|tmsb4y|kdm5d|uty)$"
)
# These mark a state that any type can be in, and would mark the types of a study that had it.
_STATES = re.compile(
    # the response to interferon
    r"(?i)(ifi\d.*|ifit.*|ifih1|isg\d+|mx[12]|oas.*|rsad2|gbp\d.*|cxcl(9|10|11)|herc[56]|samd9l?"
    r"|apobec3a|tnfsf10|xaf1|usp18|cmpk2|ly6e|stat1|iigp1|ido1|b2m|hla-[abce]"
    # stress and inflammation
    r"|fosb?|jun[bd]?|egr1|atf3|dusp1|ier[23]|socs3|zfp36|nr4a1|hspa.*|hsp90.*|hsph1|dnaj[ab]1"
    r"|mt[12][a-z]?|nfkbi[az]|tnfaip[36]|sod2|ccl[2348](l\d)?|cxcl[1238]|il6|il1rn|c15orf48"
    # division
    r"|mki67|top2a|ube2c|birc5|pclaf|tyms|rrm2|cdk1|cdc20|ccn[ab][12]|cenp[aefmuw]|nusap1|pttg1"
    r"|tk1|hmgb2|tpx2|aspm|cdca\d|cks1b|cks2|spc2[45]|pbk|hmmr|prc1|zwint|cdkn3)$"
)
_NUCLEI = ("_Descartes", "_AllenBrainAtlas", "Heart_HCA")


@dataclass(frozen=True)
class Study:
    """The (profiles, genes) mean counts per 10,000 of one data set, and each profile's type."""

    name: str
    species: str
    genes: np.ndarray
    types: np.ndarray
    levels: np.ndarray

    @classmethod
    def of(cls, name: str, species: str, genes: Any, types: Any, means: np.ndarray) -> "Study":
        """A study of these mean counts, without the genes that say nothing of a type.

        A former symbol is left out too: listed by one study alone, it would mark its types.
        """
        kept = np.array([gene in _symbols() and _tells_of_type(gene) for gene in genes])
        levels = SIZE * means[:, kept] / means[:, kept].sum(axis=1, keepdims=True)
        names = np.array(genes, str)[kept]
        return cls(name, species, names, np.array(types, str), levels.astype(np.float32))

    @property
    def of_nuclei(self) -> bool:
        """Whether it sequenced nuclei, which are further from most queries than whole cells are."""
        return self.name.endswith(_NUCLEI)


def read_library(folder: Path) -> list[Study]:
    """The studies of study_labels.tsv from a copy of the CellProfileLibrary, under our names."""
    try:
        import rdata
    except ImportError as error:
        raise InputError("Building needs rdata. Run pip install rdata.") from error

    studies = []
    labels = catalogue.table("study_labels").drop_nulls("type")
    for rows in progress(labels.partition_by("study"), what="Reading profiles"):
        name = rows["study"][0]
        if not (path := folder / f"{name}.RData").is_file():
            raise InputError(
                f"There is no file {path}. Give a copy of Nanostring-Biostats/CellProfileLibrary, "
                "the folder that holds Human and Mouse."
            )
        matrix = rdata.read_rda(path, default_encoding="latin1")["profile_matrix"]
        means = matrix[rows["name"].to_list()].to_numpy().T
        studies.append(
            Study.of(name, name.split("/")[0].lower(), matrix.index, rows["type"], means)
        )
    return studies


def study_of(cells: Any, label: str, name: str) -> Study:
    """The mean profiles of a user's labelled cells. A label may be a Cell Ontology id."""
    source = unscaled(cells, None)
    if source.genes.species is None:
        raise InputError("The labelled cells are neither human nor mouse, going by their genes.")
    found, count = groups(source.obs, label), len(source.genes)
    aligner = GeneAligner(np.arange(count, dtype=np.int32), count)
    sums = np.zeros((len(found.names), count, 4))
    for span in source.spans():
        add_cells(sums, aligner.counts(source.read(span), np.arange(count)), found.codes[span])
    sizes = np.bincount(found.codes + 1, minlength=len(sums) + 1)[1:]
    kept = np.flatnonzero((sizes >= FEWEST) & [not is_placeholder(name) for name in found.names])
    if not len(kept):
        raise InputError(f"No type of the column {label!r} has {FEWEST} cells.")
    of_term = {term: kind for kind, term in catalogue.hierarchy().terms.items()}
    types = [of_term.get(found.names[code], found.names[code]) for code in kept]
    return Study.of(name, source.genes.species, source.genes.names, types, sums[kept, :, 1])


def homologs(studies: list[Study]) -> tuple[dict[str, np.ndarray], sparse.csr_array]:
    """The sorted genes of each species, and a (human, mouse) matrix of ones for homologous pairs.

    The one-to-one orthologs lack the families that mark some types best, such as the insulins and
    the haemoglobins, so homologs.tsv comes first.
    """
    human, mouse = (
        {gene for study in studies if study.species == species for gene in study.genes.tolist()}
        for species in orthologs.SPECIES
    )
    families = catalogue.table("homologs").select(pl.all().str.split(" "))
    pairs = [(one, other) for ours, theirs in families.rows() for one in ours for other in theirs]
    listed = orthologs.table().select("human_symbol", "mouse_symbol").drop_nulls().rows()
    upper = {gene.upper(): gene for gene in sorted(mouse)}
    for more in (
        [pair for pair in listed if pair[0] in human and pair[1] in mouse],
        [(gene, upper[gene]) for gene in sorted(human) if gene in upper],
        [
            pair
            for pair in listed
            if (pair[0] in human or pair[1] in mouse) and all(map(_tells_of_type, pair))
        ],
    ):
        ours, theirs = map(set, zip(*pairs, strict=True))
        pairs += [pair for pair in more if pair[0] not in ours and pair[1] not in theirs]
    sides = list(zip(*pairs, strict=True))
    genes = [
        np.array(sorted({*own, *side})) for own, side in zip((human, mouse), sides, strict=True)
    ]
    places = tuple(map(np.searchsorted, genes, sides))
    matrix = sparse.csr_array((np.ones(len(pairs)), places), tuple(map(len, genes)))
    return dict(zip(orthologs.SPECIES, genes, strict=True)), matrix


@cache
def _symbols() -> frozenset[str]:
    return frozenset(orthologs.symbols()["symbol"])


def _tells_of_type(gene: str) -> bool:
    return not (_TECHNICAL.match(gene) or _STATES.match(gene))
