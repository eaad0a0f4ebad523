from ._finder import ObjectFinder as ObjectFinder
from ._finder import find_objects as find_objects
from ._labels import label_objects as label_objects
from ._mean import ObjectMean as ObjectMean
from ._open_set import OpenSetClassifier as OpenSetClassifier
from ._table import object_table as object_table
from ._vote import ObjectVote as ObjectVote
