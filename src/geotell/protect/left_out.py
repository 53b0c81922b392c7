"""Says what the subject level removed that the photo's owner may want back, and how to keep it."""

from collections.abc import Sequence

from geotell.masking.regions import Box, box_area, is_same_box, overlap_area
from geotell.masking.subjects import SubjectFinder
from geotell.masking.tables import TABLE, is_beside

_LIVING = (
    *("person", "dog", "cat", "bird", "horse", "sheep", "cow"),
    *("elephant", "bear", "zebra", "giraffe"),
)
_SAT_AT = ("bench", "couch", "chair", "bed", "cake")
_SURE = 0.9
_LEAST_SIZE = 0.15
"""A share of the largest subject's box."""
_LEAST_OVERLAP, _WITHIN = 0.1, 0.9
_SHOWS = 0.35
"""A share of a box. One outline can take in two people."""
_MOST_NOTES = 3


def left_out_notes(finder: SubjectFinder, keep: Sequence[Box]) -> list[str]:
    """The largest first: other people and animals, and the furniture that a subject is at."""
    if not (subjects := finder.subject_masks):
        return []
    least = _LEAST_SIZE * max(box_area(subject.box) for subject in subjects)
    taken, notes = [*(subject.box for subject in subjects), *keep], []
    for found in sorted(finder.objects, key=lambda found: -box_area(found.box)):
        area = box_area(found.box)
        is_sat_at = found.label in _SAT_AT and any(
            overlap_area(found.box, subject.box) >= _LEAST_OVERLAP * area for subject in subjects
        )
        is_sat_at |= found.label == TABLE and is_beside(found.box, subjects)
        is_sat_at &= not any(overlap_area(found.box, box) >= _WITHIN * area for box in keep)
        is_wanted = is_sat_at or (found.label in _LIVING and finder.share_kept(found.box) < _SHOWS)
        is_new = not any(is_same_box(found.box, box) for box in taken)
        if is_wanted and is_new and found.score >= _SURE and area >= least:
            taken.append(found.box)
            edges = ",".join(str(round(edge)) for edge in found.box)
            notes.append(f"left out: {found.label}. To keep, add --keep-box {edges}")
    return notes[:_MOST_NOTES]
