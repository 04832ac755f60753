"""Turns a config and a launch into a complete plan, before anything is built or written."""
from .plan import Launch, Plan
from .resolve import resolve

__all__ = ['Launch', 'Plan', 'resolve']
