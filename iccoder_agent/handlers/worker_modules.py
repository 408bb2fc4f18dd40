"""What the worker imports for the tools that use it. Apart from the tools, so that it is known before they load."""

SUMMARY_MODULES = ("iccoder_agent.wave.summary", "pywellen")
TRACE_MODULES = (
    "iccoder_agent.trace.tracer",
    "iccoder_agent.design.slang_frontend",
    "iccoder_agent.trace.ranking.localise",
)
