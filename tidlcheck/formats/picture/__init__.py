"""The SVG picture."""
