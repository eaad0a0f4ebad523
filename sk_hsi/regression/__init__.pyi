from ._pls import PLSRegressor as PLSRegressor
from ._spectral import SpectralRegressor as SpectralRegressor
