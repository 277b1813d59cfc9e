"""Measures of a sample, under any distance or kernel."""

from fewpoints.geometry.measures import diameter, margin, net, radius
from fewpoints.geometry.polytopes import PolytopeDistance, polytope_distance

__all__ = ["PolytopeDistance", "diameter", "margin", "net", "polytope_distance", "radius"]
