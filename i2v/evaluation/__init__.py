"""Holding sessions out, and scoring a model on them beside baselines."""

from i2v.evaluation.evaluator import Evaluator, evaluate
from i2v.evaluation.results import Estimate, Evaluation, Scores, Task
from i2v.evaluation.splitting import HeldOut, split

__all__ = ["Estimate", "Evaluation", "Evaluator", "HeldOut", "Scores", "Task", "evaluate", "split"]
