"""Records plain Python arithmetic as a typed graph, differentiates it, and hands it to a back end.

docs/architecture.md has the tour.
"""
