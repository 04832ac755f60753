"""The panels of the Create view, one for each way to a new picture."""
from .browse import Browse
from .directions import Directions
from .mix import Mix
from .panel import Panel
from .photo import Photo
from .vary import Vary

PANELS: list[type[Panel]] = [Browse, Vary, Mix, Directions, Photo]
