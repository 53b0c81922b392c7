"""The page that `audit --html` writes."""

from pathlib import Path

import pytest

from geotell.audit.findings import Audit, Finding, Kind, PhotoAudit
from geotell.report.audit_page import write_audit_page
from geotell.support.errors import InputError

AUDIT = Audit(
    [
        PhotoAudit(Path("a.jpg"), [Finding(Kind.COORDINATES, "EXIF", "46.5, 7.25")]),
        PhotoAudit(Path("b.jpg"), [Finding(Kind.COORDINATES, "XMP", "1.5, 2.5")]),
        PhotoAudit(Path("c.jpg"), [Finding(Kind.TIME_ZONE, "EXIF", "+02:00")]),
        PhotoAudit(Path("d.jpg"), error="It is cut short."),
        PhotoAudit(Path("e.jpg")),
    ]
)


def test_the_page_opens_with_a_summary(visit, tmp_path):
    write_audit_page(AUDIT, tmp_path / "audit.html")
    page = visit(tmp_path / "audit.html", width=360)
    assert page.locator("#summary li").all_inner_texts() == [
        "2 give away an exact position",
        "1 gives away an unknown amount: not examined in full",
        "1 gives away text, codes or other metadata",
        "1 gives away nothing but the scene itself",
    ]
    page.click("#summary >> text=c.jpg")
    assert page.inner_text(":target h2") == "c.jpg"


def test_only_an_earlier_audits_page_is_replaced(tmp_path):
    out = tmp_path / "index.html"
    write_audit_page(AUDIT, out)
    write_audit_page(Audit(AUDIT.photos[:1]), out)
    assert "b.jpg" not in out.read_text(encoding="utf-8")
    out.write_text("<title>My holiday</title>")
    with pytest.raises(InputError, match="not the page of an audit"):
        write_audit_page(AUDIT, out)
    assert out.read_text() == "<title>My holiday</title>"
