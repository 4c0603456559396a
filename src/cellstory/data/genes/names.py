"""From the rows of a `var` table to genes: which rows are genes, and what each is called."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl

from cellstory._utils.errors import InputError, preview
from cellstory.data.columns import MISSING, locate, text_of
from cellstory.data.genes import orthologs
from cellstory.data.genes.identity import ENSEMBL, Genes

GENOME_PREFIX = r"^((?i:human|mouse|hg19|hg38|grch3\d|mm9|mm10|mm39|grcm3\d)(?:-\d{4}-A)?)[_-]+"

_NO_GENE = (
    r"(?i)^(ERCC[-_.])?g?ERCC[-_.]?\d{5}|^SIRV\d|TotalSeq|[|.-]pAbO$"
    r"|^(X?__|N_)?(no_?feature|ambiguous|too_low|not_aligned|alignment_|unmapped|multimapping)"
)
_GENE = rf"{ENSEMBL}|^(WBGene|FBgn|AT[1-5]G)\d+|^(?i:gene)[-_ .]?\d+$"
_CELL = r"[ACGT]{8}|^(?i:cell)[-_ .]?\d+$"
_OTHER_ID = r"^(\d+|WBGene\d+|FBgn\d+|AT[1-5CM]G\d+)$"
# BD Rhapsody's CD3D|NM_000732.4|Reference_end, and the CD3D|915 of others.
_TRANSCRIPT = r"\|([NX][MR]_\d|ENS[A-Z]*T\d|\d+$).*"
_SMALLEST_GENOME = 500
_NUMBERED_FAMILY = r"^(?i:IG[HKL][VDJ]|TR[ABDG][VDJ]|MIR|SNOR|RNU|KRTAP)"  # IGHV1-69-2 is a gene
_SYMBOL_COLUMN = r"(?i)symbol|(^|gene|feature)[_. ]?(short_)?names?$|^(gene|feature)s?$|^_index$"
_MONTHS = {"sep": "SEPT", "mar": "MARCH", "mär": "MARCH", "mrz": "MARCH", "dec": "DEC"}
_MONTHS |= {"dez": "DEC", "09": "SEPT", "03": "MARCH", "12": "DEC"}
_DATES = (
    r"^(?<day>\d{1,2})[-. /]+(?<month>[^\d\W]{3})[^\d\W]*\.?(?:[-. /]+\d{2,4})?$",
    r"^(?<month>[^\d\W]{3})t?[- /](?<day>\d{1,2})$",
    r"^\d{4}-(?<month>\d\d)-(?<day>\d\d)(?:[ T]00:00:00)?$",
)


@dataclass(frozen=True)
class Identified:
    """`columns` gives each row of `var` its index in `genes`, or -1 for what is no gene."""

    genes: Genes
    columns: np.ndarray
    notes: tuple[str, ...]


def identify(var: pd.DataFrame, totals: np.ndarray) -> Identified:
    """Name the genes. `totals`, a sum per row of `var`, picks the species of a mixed sample."""
    keep, notes = genes_only(var, totals)
    symbols, ids = _symbols_and_ids(var[keep])
    symbols, dated = _undo_dates(symbols)
    species = orthologs.species_of(symbols, ids)
    if species is not None:
        if (symbols == "").any():
            from_table = orthologs.symbols_of(ids, species).fill_null("")
            symbols = symbols.zip_with(symbols != "", from_table)
        symbols = _undo_numbering(symbols)
    if dated:
        notes.append(f"A spreadsheet had turned gene names into dates: {preview(dated)}.")

    names = symbols.zip_with(symbols != "", ids)
    unnamed = pl.Series([f"unnamed gene {row + 1}" for row in np.flatnonzero(names == "")])
    names = names.scatter((names == "").arg_true(), unnamed) if len(unnamed) else names
    first, merged = np.unique(locate(names, names).to_numpy(), return_inverse=True)
    if len(first) < len(names):
        repeated = names.filter(names.is_duplicated()).unique().sort()
        notes.append(f"Genes listed more than once were summed: {preview(repeated)}.")
    columns = np.full(len(var), -1, dtype=np.int32)
    columns[keep] = merged
    genes = Genes(names.to_numpy()[first], ids.to_numpy()[first], species)
    return Identified(genes, columns, tuple(notes))


def genes_only(var: pd.DataFrame, totals: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """A mask of the rows that are genes of the main species, and a note on each kind left out."""
    names = _text(var.index)
    keep = ~bare_names(var).str.contains(_NO_GENE).to_numpy()
    notes = []
    if not keep.all():
        others = preview(names.filter(~keep), 3)
        notes.append(f"{(~keep).sum():,} rows that are no genes ({others}) were left out.")
    for column in {"feature_types", "feature_type"} & set(var.columns):
        kinds = _text(var[column])
        expressed = (kinds == "Gene Expression").to_numpy()
        if expressed.any() and not expressed.all():
            others = preview(kinds.filter(~expressed).unique().sort())
            notes.append(
                f"{(~expressed).sum():,} features that are no genes ({others}) were left out."
            )
            keep &= expressed

    genomes = names.str.extract(GENOME_PREFIX)
    if len(names) / 2 < genomes.null_count() < len(names) and "genome" not in var.columns:
        genomes = genomes.fill_null("the unmarked genome")  # Seurat marks only the lesser species
    if "genome" in var.columns:
        named = _text(var["genome"])
        sizes = dict(named.value_counts().rows())
        added = [one for one, size in sizes.items() if is_addition(one, size, max(sizes.values()))]
        genomes = genomes.fill_null(named.set(named.is_in([*added, ""]), None))
    if genomes.null_count() == len(names):
        genomes = names.str.extract(r"^(ENS[A-Z]*G)\d")
    weights = pl.DataFrame({"genome": genomes, "total": totals}).filter(keep).drop_nulls()
    ranked = weights.group_by("genome").sum().sort("total", "genome", descending=True)["genome"]
    if len(ranked) > 1:
        other = (genomes != ranked[0]).fill_null(False).to_numpy() & keep
        notes.append(
            f"The genes of {ranked[0]} have most of the signal and were kept; "
            f"{other.sum():,} of {preview(ranked[1:])} were left out."
        )
        keep &= ~other
    if not keep.any():
        raise InputError(f"There are no genes among the features ({preview(names)}).")
    return keep, notes


def is_species(genome: str) -> bool:
    """Whether this is the name of a human or mouse genome."""
    return bool(re.match(GENOME_PREFIX, genome + "_"))


def is_addition(genome: str, features: int, largest: int) -> bool:
    """Whether a genome of a reference is a reporter or a virus, and no other species."""
    return features < min(_SMALLEST_GENOME, largest / 2) and not is_species(genome)


def bare_names(var: pd.DataFrame) -> pl.Series:
    """The features' names without the genome that a reference of several genomes adds to them."""
    names = _text(var.index)
    if "genome" in var.columns:
        genomes = _text(var["genome"])
        plain = names.str.strip_prefix(genomes + "_")
        stripped = plain.str.strip_chars_start("_")
        names = stripped.zip_with(plain != names, names.str.strip_suffix("_" + genomes))
    return names.str.replace(GENOME_PREFIX, "")


def _text(values: pd.Index | pd.Series) -> pl.Series:
    listed = np.asarray(values, object)
    if pd.api.types.infer_dtype(listed, skipna=False) != "string":
        listed = np.array(
            [text_of(value) for value in np.where(pd.isna(listed), "", listed)], object
        )
    texts = pl.Series(listed.tolist(), dtype=pl.String).str.strip_chars()
    # Many genes called NA have no name, and are not one gene. A single nan is a gene of the fly.
    rows = texts.is_in([*MISSING, "-", "--", "---", "."]).arg_true()
    return texts.scatter(rows.filter(texts[rows].is_duplicated()), "") if len(rows) else texts


def gene_likeness(names: pd.Index) -> float:
    """From -1 for a list of barcodes to 1 for one of genes."""
    bare = _text(names).str.replace(GENOME_PREFIX, "").str.replace(_TRANSCRIPT, "")
    bare = orthologs.symbols_of_entrez(bare).fill_null(bare)
    # Plate wells such as C2 and F3 are gene symbols too.
    symbols = orthologs.known(bare) & ~bare.str.contains(r"^[A-Za-z]\d+$")
    genes = symbols | bare.str.contains(_GENE)
    return float(genes.to_numpy().mean() - bare.str.contains(_CELL).to_numpy().mean())


def _symbols_and_ids(var: pd.DataFrame) -> tuple[pl.Series, pl.Series]:
    """Each is empty where unknown. Either may stand in the index, in a column, or both in one."""
    index = bare_names(var).str.replace(_TRANSCRIPT, "")
    columns = {
        str(name): _text(var[name]).str.replace(GENOME_PREFIX, "")
        for name in var.select_dtypes(["object", "category", "string"]).columns
    }
    found = [values.str.extract(f"({ENSEMBL})") for values in (index, *columns.values())]
    ids = min(found, key=lambda values: values.null_count()).fill_null("")

    symbols = _without_ids(index)
    if 2 * ((symbols == "") | symbols.str.contains(_OTHER_ID)).sum() > len(var):
        named = pl.Series(list(columns), dtype=pl.String).str.contains(_SYMBOL_COLUMN)
        options = [
            (orthologs.known(values).sum() + len(var) / 10 * is_named, name)
            for (name, values), is_named in zip(columns.items(), named, strict=True)
        ]
        if options and max(options)[0] >= len(var) / 10:
            better = _without_ids(columns[max(options)[1]])
            ids = ids.zip_with(ids != "", symbols)
            symbols = better.zip_with(better != "", symbols)
        else:
            listed = [_text(var[name]) for name in var if "entrez" in str(name).lower()]
            for numbers in (symbols, *listed):
                if (found_symbols := orthologs.symbols_of_entrez(numbers)).count():
                    return found_symbols.fill_null(symbols), ids.zip_with(ids != "", numbers)
    return symbols, ids


def _without_ids(names: pl.Series) -> pl.Series:
    return names.str.replace(rf"[\s_|:(-]*{ENSEMBL}(\.\d+)?(_PAR_Y)?[\s_|:)-]*", "")


def _undo_dates(symbols: pl.Series) -> tuple[pl.Series, list[str]]:
    """SEPT7 for 7-Sep. 1-Mar and 2-Mar each stand for two genes, so they stay, and stay apart."""
    restored, seen = symbols.clone(), []
    capitals = 2 * (symbols == symbols.str.to_uppercase()).sum() > len(symbols)
    for pattern in _DATES:
        for row in symbols.str.contains(pattern).arg_true():
            date = symbols[row : row + 1].str.extract_groups(pattern)[0]
            family, day = _MONTHS.get(date["month"].lower()), int(date["day"])
            # Worm genes such as mar-1 and dec-2 are real names; a spreadsheet writes Dec-02.
            if family is None or symbols[row][0].islower():
                continue
            name = f"{family}{day}".replace("SEPT15", "SEP15")
            name = name if capitals else name.capitalize()
            if family == "MARCH" and day < 3:
                name = f"{symbols[row]} (row {row + 1})"
            restored[row] = name
            seen.append(f"{symbols[row]} is read as {name}")
    return restored, seen


def _undo_numbering(symbols: pl.Series) -> pl.Series:
    """TBCE for the TBCE-1 or TBCE.1 that anndata or R makes of a second TBCE."""
    rows = symbols.str.contains(r".[-.][1-9]$").arg_true()
    if not len(rows):
        return symbols
    names = symbols[rows]
    stems = names.str.head(-2)
    numbered = stems.is_in(symbols.implode()) & ~orthologs.known(names)
    numbered &= ~names.str.contains(_NUMBERED_FAMILY)
    # Clones such as AC004556.1 end in a dot and a digit too.
    numbered &= (names.str.slice(-2, 1) == "-") | orthologs.known(stems)
    return symbols.clone().scatter(rows, stems.zip_with(numbered, names))
