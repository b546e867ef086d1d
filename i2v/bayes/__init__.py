"""Vectors that know how sure they are. docs/bayes.md describes both models."""

from i2v.bayes.paragraphs import BayesianParagraphVectors
from i2v.bayes.posterior import Posterior
from i2v.bayes.skip_gram import BayesianSkipGram

__all__ = ["BayesianParagraphVectors", "BayesianSkipGram", "Posterior"]
