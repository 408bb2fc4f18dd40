"""iccoder-agent. The interface is the command line; `__version__` is the only public Python name."""

__version__ = "0.1.0"
__all__ = ["__version__"]
