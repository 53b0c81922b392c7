"""Which model is ahead of which."""

from geotell.analysis.comparisons import Comparison, ComparisonKind, plainest
from geotell.analysis.scores import Scores, SetupScore


def leads_of(scores: Scores) -> dict[tuple[str, str], Comparison]:
    """By the name of the setup that is ahead, then that of the one behind."""
    return {(c.setup, c.against): c for c in scores.comparisons if c.kind is ComparisonKind.LEAD}


def ranking(scores: Scores) -> list[SetupScore]:
    """Each model in its plainest setup, the best GeoScore first.

    One that tried only easy samples must not gain by it, so none stays just above a model that
    beats it on the samples that they share.
    """
    leads = leads_of(scores)
    # Among equally plain setups the comparisons chose by the order of the run, not of `--sort`.
    compared = {name for pair in leads for name in pair}
    models = {setup.recipe.locator for setup in scores.setups if setup.name in compared}
    others = plainest([s.recipe for s in scores.setups if s.recipe.locator not in models])
    ranked = [s for s in scores.setups if s.name in compared or s.recipe in others]
    ranked.sort(key=lambda setup: (-setup.accuracy.geoscore_mean.value, setup.name))
    for end in range(1, len(ranked)):
        place = end
        while place and (ranked[place].name, ranked[place - 1].name) in leads:
            ranked[place - 1], ranked[place] = ranked[place], ranked[place - 1]
            place -= 1
    return ranked
