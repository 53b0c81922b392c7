"""Street pictures from Panoramax, Mapillary and Google."""
