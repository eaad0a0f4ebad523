from ._mean import ObjectMean as ObjectMean
from ._table import object_table as object_table
from ._vote import ObjectVote as ObjectVote
