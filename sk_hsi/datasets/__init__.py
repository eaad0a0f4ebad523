"""A real scene, simulated potatoes, and damage to add to either."""

from ._contaminate import contaminate
from ._indian_pines import load_indian_pines
from ._potatoes import make_potatoes

__all__ = ["contaminate", "load_indian_pines", "make_potatoes"]
