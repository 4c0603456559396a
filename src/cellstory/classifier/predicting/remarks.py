"""What a prediction says in words: how far the query is, what is new, and what its genes hide."""

from collections.abc import Iterator, Sequence

import numpy as np

from cellstory._utils.errors import preview
from cellstory._utils.text import percent
from cellstory.classifier.markers import RESOLVED, Markers
from cellstory.classifier.parts import ModelParts
from cellstory.classifier.predicting.adaptation import Adaptation

_DISTANCES = (
    (0.1, "close to the reference"),
    (0.2, "shifted from the reference, as by another batch, platform or treatment"),
    (0.35, "far from the reference, as another species or a strong treatment is"),
    (np.inf, "unlike the reference, as another tissue is"),
)


def of_query(
    model: ModelParts, adaptations: Sequence[Adaptation | None], sizes: np.ndarray
) -> tuple[str, ...]:
    """How far the samples are from the reference, and whether their unknown cells form a group."""
    fitted = [(each, size) for each, size in zip(adaptations, sizes, strict=True) if each]
    if not fitted:
        return ()
    distances = [each.distance for each, _ in fitted]
    distance = np.average(distances, weights=[size for _, size in fitted])
    # No real cell fits a profile that was pooled over studies closely.
    scale = 2 if model.is_ready else 1
    words = next(words for limit, words in _DISTANCES if distance < limit * scale)
    spread = f", {min(distances):.2f} to {max(distances):.2f} by sample" if len(fitted) > 1 else ""
    said = [f"The query is {words} (distance {distance:.2f} on a scale from 0 to 1{spread})."]

    novel = [(each.group, (each.excess > 1).mean() * size) for each, size in fitted]
    total = sum(cells for _, cells in novel)
    if groups := [(group, group.share * cells) for group, cells in novel if group]:
        group, cells = max(groups, key=lambda pair: pair[1])
        genes = ", ".join(model.transcriptome.names[group.genes])
        where = " in one sample" * (len(fitted) > 1)
        said.append(
            f"Of the cells that fit no single type well, {percent(cells / total)} form a group"
            f"{where}{f', marked by {genes}' * bool(genes)}: it may be a type or state that the "
            "model lacks."
        )
    elif total >= 1:
        said.append("The unknown cells lie scattered, and form no group.")
    return tuple(said)


def of_genes(model: ModelParts, markers: Markers) -> Iterator[str]:
    """The pairs of types that all genes tell apart, but a query's markers do not."""
    names = np.array(model.types, object)[model.profiles.types]
    lost = (markers.margins < RESOLVED) & (model.markers.margins >= RESOLVED)
    pairs = {tuple(sorted(names[pair])) for pair in np.argwhere(lost)}
    if listed := sorted(f"{first} from {second}" for first, second in pairs if first != second):
        yield f"The genes of this data cannot tell apart: {preview(listed, 20)}."
