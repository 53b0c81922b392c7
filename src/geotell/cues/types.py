"""The 16 types of cue, and the words in a text that show one."""

from collections.abc import Iterable
from dataclasses import dataclass

CUE_TYPES = {
    "building_style": (
        "How buildings look, inside or out: their architecture, materials, roofs, fronts, height "
        "or age. The mere presence of a building is not enough."
    ),
    "street_layout": (
        "The arrangement of streets, blocks, squares, paths and buildings: grid, width, junctions, "
        'density, a campus plan. Not the road surface, nor a lone word like "urban".'
    ),
    "landmark": (
        "A specific named building, monument, venue or natural site, recognised (rightly or not) "
        "from how it looks. Not a name that was just read off a sign or chosen as a guess."
    ),
    "language_and_text": (
        "Any writing in the picture: words, numbers, script, language, brands and logos, "
        "including what a road sign or number plate says."
    ),
    "special_features": (
        "Fixed outdoor features that no other type covers: landforms, rock, soil and beaches; "
        "bridges, towers, piers, statues, fountains, benches, lamp posts, fences and utility poles."
    ),
    "roads": (
        "What the road, pavement or path is like: surface, markings, lanes, kerbs, crossings, "
        "guardrails, parking areas, driving side. The mere presence of a road is not enough."
    ),
    "traffic_signage": (
        "Traffic lights and official road, direction and street-name signs. A shop, venue or "
        "trail sign is only language_and_text."
    ),
    "vegetation_type": "Trees, forest, grass, crops, flowers and other plants, or a marked lack.",
    "cultural_elements": (
        "Flags, dress, food, murals, carvings, decorations, sports, customs, and religious or "
        "national symbols. Architecture or language alone is not enough."
    ),
    "climate": (
        "The weather, season or climate zone as read from the scene: snow, rain, fog, autumn, "
        "arid, tropical. The sky or the light alone is not enough."
    ),
    "transit_nodes": (
        "Stations, stops, platforms, airports, ferry terminals, ports, and railway or tram lines. "
        "Not marinas, nor the vehicles that use them."
    ),
    "sky": "How the sky looks: its colour, clouds, haze, moon or stars, a sunrise or a sunset.",
    "lighting_and_shadow": (
        "The light on the scene: sunshine, the sun's angle, shadows, time of day, lighting at "
        "night or indoors. Not lamps as objects."
    ),
    "water": (
        "A visible sea, lake, river, canal, waterfall, pond or waterfront. Not snow, a fountain "
        "or a swimming pool."
    ),
    "vehicles": (
        "Cars, buses, trains, bicycles, boats and aircraft, and their makes, liveries and plates."
    ),
    "other": (
        "Whatever else is seen and used: animals, how people look, furniture, goods, equipment, "
        "other movable or indoor things, and the photograph's own style."
    ),
}
"""Each type's id and definition."""


@dataclass(frozen=True, slots=True)
class Evidence:
    """Words that support a label. They are `text[start:end]`, which is empty if unplaced."""

    cue: str
    start: int
    end: int
    words: str


def cues_in(evidence: Iterable[Evidence]) -> list[str]:
    """List the distinct types, in their usual order."""
    found = {item.cue for item in evidence}
    return [cue for cue in CUE_TYPES if cue in found]
