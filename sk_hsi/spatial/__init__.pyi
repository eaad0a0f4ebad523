from ._edge import EdgePreservingFilter as EdgePreservingFilter
from ._profile import MorphologicalProfile as MorphologicalProfile
