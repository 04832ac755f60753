"""Loading a config, checking it, and filling in what follows from the data."""
from .check import check_config
from .fit import fit_to_data
from .load import load_config, parse_options

__all__ = ['check_config', 'fit_to_data', 'load_config', 'parse_options']
