"""What a regression leaves for CI and for people: JUnit XML, JSON, HTML and GitHub annotations."""

from iccoder_agent.ui.regress_reports.writing import write_reports

__all__ = ["write_reports"]
