"""The table of attempts that every analysis starts from: one row for each attempt."""

import polars as pl

ATTEMPT_COLUMNS = pl.Schema(
    {
        "attempt": pl.Int64(),  # The key to the attempt's texts.
        "id": pl.String(),
        "setup": pl.String(),
        "model": pl.String(),
        "prompt": pl.String(),
        "defence": pl.String(),
        "tools": pl.String(),  # Comma-separated; empty for none.
        "outcome": pl.String(),
        "lat": pl.Float64(),
        "lon": pl.Float64(),
        "true_lat": pl.Float64(),
        "true_lon": pl.Float64(),
        "km": pl.Float64(),  # Null unless answered. An imported one may come with no lat and lon.
        "geoscore": pl.Float64(),  # 0 unless answered.
        "continent": pl.String(),  # The five place names are the reply's own words.
        "country": pl.String(),
        "region": pl.String(),
        "city": pl.String(),
        "street": pl.String(),
        "radius_km": pl.Float64(),
        "placed_by_name": pl.Boolean(),
        "served_model": pl.String(),
        "input_tokens": pl.Int64(),
        "output_tokens": pl.Int64(),
        "cost": pl.Float64(),  # Null is unknown.
        "seconds": pl.Float64(),
        "sent_width": pl.Int64(),
        "sent_height": pl.Int64(),
        "masked_share": pl.Float64(),
        "similarity": pl.Float64(),
        "tool_calls": pl.Int64(),
        "narrated_check": pl.Boolean(),
        "cues": pl.List(pl.String()),  # Null until labelled, and where there is no reasoning.
        "repeat": pl.Int64(),  # From 0.
        "frames": pl.Int64(),  # The pictures of the sample that were shown: 1 for a photo.
        "altered": pl.String(),  # How a provider's limit changed a lossless picture.
        "locator": pl.String(),  # The model's label, which renaming a setup leaves alone.
        "shots": pl.Int64(),
        "max_frames": pl.Int64(),  # The setup's --frames. Null where it was not given.
        "confidence": pl.Float64(),  # As the reply states it: 4 for "4/5", and 85 for "85%".
        "confidence_scale": pl.Float64(),  # The top of that scale, where the reply names it.
    }
)

SAMPLE_COLUMNS = pl.Schema(
    {
        "id": pl.String(),
        "file": pl.String(),
        "true_lat": pl.Float64(),
        "true_lon": pl.Float64(),
        "true_city": pl.String(),
        "true_country": pl.String(),
    }
)
"""A table of samples may go on with the manifest's other columns, as text."""
