"""The posteriors of some documents."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Posterior:
    """A Gaussian for each document, in the order given.

    Attributes:
        mean: float32 (documents, vector_size).
        variance: float32 (documents, vector_size): the diagonal of the covariance.
        entropy: float64 (documents), in nats, of the whole covariance. Lower is surer.
        known: int64 (documents): the words that the model knew. With none, the posterior is the prior.
    """

    mean: np.ndarray
    variance: np.ndarray
    entropy: np.ndarray
    known: np.ndarray

    def __len__(self) -> int:
        return len(self.entropy)
