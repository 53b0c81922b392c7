"""Distance, GeoScore, sampling and the gazetteer."""
