"""One self-contained HTML page about a model."""

from i2v.report.page import write_report

__all__ = ["write_report"]
