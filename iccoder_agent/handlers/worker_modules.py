"""What the worker imports for the tools that use it. Apart from the tools, so that it is known before they load."""

SUMMARY_MODULES = ("iccoder_agent.query.named_summary", "pywellen")
QUERY_MODULES = ("iccoder_agent.query.rows", "iccoder_agent.design.slang_frontend", "pywellen")
LINT_MODULES = ("iccoder_agent.lint.linter",)
DESIGN_MODULES = ("iccoder_agent.query.design", "iccoder_agent.design.slang_frontend")
TRACE_MODULES = (
    "iccoder_agent.trace.tracer",
    "iccoder_agent.design.slang_frontend",
    "iccoder_agent.trace.ranking.localise",
)
