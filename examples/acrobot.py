"""An acrobot: two links with a motor between them. `two_links.py` has the figures and their source."""

from two_links import two_links

mechanism = two_links(motor="elbow")
