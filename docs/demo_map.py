"""Draw the README's picture: ``python docs/demo_map.py MAP PICTURE``, after ``sk-hsi demo``."""

import sys

import sk_hsi as hsi

map_file, picture_file = sys.argv[1:]
scene = hsi.load_indian_pines()
maps = {"Labels": scene.labels, "The demo's map": hsi.read_labels(map_file)}
figure = hsi.MapDisplay(scene.cube, maps, scene.class_names).plot().figure_
figure.savefig(picture_file, dpi=90, bbox_inches="tight")
