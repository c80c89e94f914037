"""A pendubot: two links with a motor at the fixed pivot. `two_links.py` has the figures and their source."""

from two_links import two_links

mechanism = two_links(motor="shoulder")
