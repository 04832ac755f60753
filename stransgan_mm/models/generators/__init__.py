from .strans import STransGenerator

__all__ = ['STransGenerator']
