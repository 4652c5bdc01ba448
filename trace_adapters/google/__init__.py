"""The two Google cluster traces."""
