"""Results for people: an offline page, and a formatted workbook."""

from sizerun.report.page import write_report
from sizerun.report.workbook import write_workbook

__all__ = ["write_report", "write_workbook"]
