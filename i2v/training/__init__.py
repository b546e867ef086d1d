"""The one trainer behind every model: describe a Job, and run its epochs with a Trainer."""

from i2v.training.job import Content, Job, Lists, Table
from i2v.training.sampling import category_sampler, noise_sampler
from i2v.training.trainer import Progress, Schedule, Trainer, infer_tags

__all__ = [
    "Content",
    "Job",
    "Lists",
    "Progress",
    "Schedule",
    "Table",
    "Trainer",
    "category_sampler",
    "infer_tags",
    "noise_sampler",
]
