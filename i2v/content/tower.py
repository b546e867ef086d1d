"""The trained function from an item's content to its vector."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from i2v.content.features import Features
from i2v.items import stored_array
from i2v.search import row_norms

TILT, GREATEST_TILT = 0.4, 0.6  # toward the crowd, for each unit of expected log events


@dataclass(frozen=True, eq=False)
class Tower:
    features: Features
    table: np.ndarray  # float32 (features, size), with the fields' weights multiplied in
    appeal: np.ndarray  # float32 (features): their part in an item's log events, less the mean
    crowd: np.ndarray  # float32 (size): the unit direction of the average event
    length: float  # of a typical trained vector

    def place(self, matrix: Any) -> np.ndarray:
        """A vector for each row of `Features.encode`, or zeros if it has no trained feature.

        A trained item that sells well ends up nearer to the average event, and so in more lists. One
        whose content promises that is turned the same way.
        """
        vectors = with_length(matrix @ self.table, 1)
        tilts = np.clip(TILT * (matrix @ self.appeal), -GREATEST_TILT, GREATEST_TILT) * vectors.any(axis=1)
        vectors += tilts[:, None] * self.crowd
        return with_length(vectors, self.length)

    def rotated(self, rotation: np.ndarray) -> "Tower":
        return replace(self, table=self.table @ rotation, crowd=self.crowd @ rotation)

    def meta(self) -> dict[str, Any]:
        return {"columns": self.features.columns, "length": self.length}

    def arrays(self) -> dict[str, np.ndarray]:
        own = {"feature_vectors": self.table, "feature_appeal": self.appeal, "crowd": self.crowd}
        return own | self.features.arrays()

    @classmethod
    def restore(cls, meta: dict[str, Any], arrays: Mapping[str, np.ndarray], size: int) -> "Tower":
        features = Features.restore(meta["columns"], arrays)
        return cls(
            features,
            stored_array(arrays, "feature_vectors", np.float32, len(features), size),
            stored_array(arrays, "feature_appeal", np.float32, len(features)),
            stored_array(arrays, "crowd", np.float32, size),
            float(meta["length"]),
        )


def typical_length(norms: np.ndarray) -> float:
    return float(np.median(norms[norms > 0])) if norms.any() else 1.0


def with_length(vectors: np.ndarray, length: float) -> np.ndarray:
    """The vectors, scaled in place. Zero stays zero."""
    norms = row_norms(vectors)[:, None]
    return np.divide(vectors, norms / np.float32(length), out=vectors, where=norms > 0)
