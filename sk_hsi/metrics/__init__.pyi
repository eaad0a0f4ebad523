from ._accuracy import accuracy_report as accuracy_report
from ._report import AccuracyReport as AccuracyReport
from ._separability import bhattacharyya as bhattacharyya
from ._separability import jeffries_matusita as jeffries_matusita
from ._separability import transformed_divergence as transformed_divergence
from ._spectral import sid as sid
from ._spectral import sid_sam as sid_sam
from ._spectral import spectral_angle as spectral_angle
