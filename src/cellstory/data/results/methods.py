"""The paragraph that a paper's methods section needs."""

import platform
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from importlib import metadata
from typing import Any

from cellstory._utils.text import listing

_LIBRARIES = ("anndata", "numpy", "scipy", "scikit-learn")
_NAMED_ONLY = ("PyDESeq2", "Keras", "scanpy")  # their versions matter where the text names them

# A paragraph lists the works whose key it holds.
REFERENCES = {
    "Benjamini and Hochberg 1995": "Controlling the false discovery rate: a practical and "
    "powerful approach to multiple testing. J R Stat Soc B 57:289.",
    "Benjamini and Yekutieli 2001": "The control of the false discovery rate in multiple testing "
    "under dependency. Ann Stat 29:1165.",
    "Haghverdi et al. 2016": "Diffusion pseudotime robustly reconstructs lineage branching. "
    "Nat Methods 13:845.",
    "Love et al. 2014": "Moderated estimation of fold change and dispersion for RNA-seq data "
    "with DESeq2. Genome Biol 15:550.",
    "Muzellec et al. 2023": "PyDESeq2: a python package for bulk RNA-seq differential expression "
    "analysis. Bioinformatics 39:btad547.",
    "Shah et al. 2020": "An experiment on ab initio discovery of biological knowledge from "
    "scRNA-seq data using machine learning. Patterns 1:100071.",
    "Smyth 2004": "Linear models and empirical Bayes methods for assessing differential "
    "expression in microarray experiments. Stat Appl Genet Mol Biol 3:Article 3.",
    "Xie et al. 2019": "SuperCT: a supervised-learning framework for enhanced characterization "
    "of single-cell transcriptomic profiles. Nucleic Acids Res 47:e48.",
}


@cache
def installed() -> dict[str, str]:
    """The versions of Python and of the packages that results rest on."""
    found = {"cellstory": "(not installed)", "Python": platform.python_version()}
    for name in ("cellstory", *_LIBRARIES, *_NAMED_ONLY):
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found


def account(
    method: str, notes: Iterable[str], settings: Mapping[str, Any], edits: Iterable[str]
) -> str:
    """What one step did: its method, what it did to the data, its settings and manual edits."""
    said = [method, *notes]
    if given := [f"{name}={value!r}" for name, value in settings.items() if value is not None]:
        said.append(f"Settings: {', '.join(given)}.")
    if changed := list(edits):
        said += ["Manual edits, in order:", *changed]
    return " ".join(filter(None, said))


def paragraph(text: str, versions: Mapping[str, str]) -> str:
    """The accounts of all steps, closed by the software and by the works that they cite."""
    ours, *others = (
        f"{name} {version}"
        for name, version in versions.items()
        if name not in _NAMED_ONLY or name in text
    )
    said = [text, f"The analysis used {ours}, with {listing(others)}."]
    if cited := [f"{key}, {work}" for key, work in REFERENCES.items() if key in text]:
        said += ["References:", *cited]
    return " ".join(said)
