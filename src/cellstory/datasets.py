"""Data sets: embedded, simulated, and public ones that are downloaded once and cached."""

from cellstory.classifier.atlas import atlas_models
from cellstory.data.sets.atlases import mouse_cell_atlas, tabula_muris
from cellstory.data.sets.catalogue import load, names
from cellstory.data.sets.download import cache_folder
from cellstory.data.sets.droplets import cord_blood, sorted_pbmc, tenx
from cellstory.data.sets.embedded import mouse_embryo_qpcr, pbmc
from cellstory.data.sets.embryos import human_embryo, mouse_embryo, zebrafish_embryo
from cellstory.data.sets.published import published
from cellstory.data.sets.reproduction import beside_paper
from cellstory.data.sets.vocabulary import atlas_types, with_broad_types
from cellstory.data.simulation import simulate

__all__ = [
    "atlas_models",
    "atlas_types",
    "beside_paper",
    "cache_folder",
    "cord_blood",
    "human_embryo",
    "load",
    "mouse_cell_atlas",
    "mouse_embryo",
    "mouse_embryo_qpcr",
    "names",
    "pbmc",
    "published",
    "simulate",
    "sorted_pbmc",
    "tabula_muris",
    "tenx",
    "with_broad_types",
    "zebrafish_embryo",
]
