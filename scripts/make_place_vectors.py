"""Write the place vectors that geotell ships, from the pinned weights of each model.

    python scripts/make_place_vectors.py [REPO ...]

Run it when a pinned revision, the gazetteer or the places' prompts change. On one core it takes
about 4 minutes for `local` and 15 for `local:large`.
"""

import sys
from math import isclose
from unittest.mock import patch

import numpy as np
import torch

from geotell.cli.console import progress_display
from geotell.models.local import pretrained
from geotell.models.local.atlas import embed_places, save_places, shipped_file
from geotell.models.local.encoder import Encoder


def main() -> None:
    for repo in sys.argv[1:] or pretrained.PINNED:
        # In float32 on a CPU, so that every machine writes the same vectors.
        with (
            patch.object(pretrained, "best_device", lambda: torch.device("cpu")),
            patch.object(pretrained, "cpu_dtype", lambda: torch.float32),
        ):
            encoder = Encoder(repo, with_text=True)
        if not isclose(encoder.scale, pretrained.PINNED[repo].scale, rel_tol=1e-5):
            sys.exit(f"Set the scale of {repo} to {encoder.scale:.4f} in pretrained.PINNED.")
        with progress_display() as progress:
            places, vectors = embed_places(encoder, progress)
        save_places(shipped_file(repo), places, vectors.astype(np.float16))


if __name__ == "__main__":
    main()
