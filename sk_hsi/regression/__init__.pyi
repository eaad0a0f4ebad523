from ._pls import PLSRegressor as PLSRegressor
