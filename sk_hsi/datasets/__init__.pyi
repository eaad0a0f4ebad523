from ._contaminate import contaminate as contaminate
from ._indian_pines import load_indian_pines as load_indian_pines
from ._potatoes import make_potatoes as make_potatoes
from ._trays import make_trays as make_trays
