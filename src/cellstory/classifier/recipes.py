"""The two recipes, the settings of the published one, and the record of a model's steps."""

from dataclasses import dataclass

from cellstory._utils.errors import InputError

METHODS = {
    "default": "The classifier scored each type by a binomial likelihood of log counts per 10,000, "
    "over marker genes weighted by their rank.",
    "paper": "The classifier was SuperCT's network (Xie et al. 2019) on the presence of genes, "
    "trained with Keras.",
}
RECIPES = tuple(METHODS)
MOST_TYPES = 500
MOST_FITTED = 300_000  # cells held in memory for fitting a network; the profiles use every cell


@dataclass(frozen=True)
class NetworkParams:
    """The shape of SuperCT's network, and how it is fitted."""

    hidden: tuple[int, ...] = (200, 100)
    dropout: float = 0.4
    shuffled: float = 0.05  # share of shuffled profiles that are added as "unknown"
    held_out: float = 0.2
    batch: int = 1024
    learning_rate: float = 1e-3
    review_per_type: int = 400


PAPER = NetworkParams()


def checked_recipe(name: str) -> str:
    """The name, or a refusal that lists the recipes."""
    if name not in RECIPES:
        raise InputError(f"There is no recipe {name!r}. Choose 'default' or 'paper'.")
    return name


@dataclass(frozen=True)
class Step:
    """One call of train, pretrained, refine, expand, rename or drop."""

    action: str
    label: str
    cells: int
    types: int
    added: tuple[str, ...]
    seed: int
