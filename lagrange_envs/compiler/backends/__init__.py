"""What runs a graph. Each back end is one file or one folder."""
