"""Loading a config with the command line's changes, and checking its keys."""
from .check import check_config
from .load import load_config, with_options
from .options import parse_options

__all__ = ['check_config', 'load_config', 'parse_options', 'with_options']
