"""Tells a caption that a person wrote from what a camera or a program puts in its place."""

import re

_MAKERS = (
    "canon|nikon|sony|olympus|samsung|panasonic|fujifilm|pentax|kodak|minolta|konica|casio|leica"
    "|ricoh|sanyo|sigma|hp|benq|gopro|dji|huawei|xiaomi|lg|htc|motorola|apple|mediatek"
)
_PROGRAMS = (
    r"gimp|photoshop|adobe|gd-jpeg|ijg|jpegmini|imagemagick|graphicsmagick|paint\.net|picasa"
    "|irfanview|acd systems|lead technologies|intel\\(r\\)|handmade software|accusoft|matplotlib"
    "|inkscape|ezgif|jpeg-recompress|ulead|u-lead|snipaste|greenshot"
)
_BOILERPLATE = re.compile(
    "|".join(
        (
            rf"(?:(?:{_MAKERS}|digital|still|camera|cameras|dsc|imaging|techwin|picture)\b\W*)+",
            r"<?(?:digimax|samsung|kenox) [\w /-]{1,40}>",
            r"(?:(?:created|written|generated|optimi[sz]ed|compressed|processed|edited|made|file)"
            rf"\W+)*(?:creator: |with |by |the |software: )*(?:{_PROGRAMS})(?!\w)"
            r"[\w ,.()=:/®©\[\]-]{0,70}",
            r"processed with vsco(?:cam)?(?: with \w+ preset)?",
            r"lav[cf][\d.]+|applemark|fbmd[0-9a-f]+|oplus_\d+|exif_jpeg\w*|gcm_tag.*",
            r"default|untitled|screenshot|my beautiful picture|user comments?|(?:\w+ )?preview",
            # Huawei's shooting modes.
            r"dav|sdr|hdr|hdrpl|mde|cof|rbt|ptr|btr|bty|dig|rhdr|nor|edf|ozedf|oznor|smart|qrf",
            r"(?:dcim[\\/]\w+[\\/])?(?:dsc[fn_]?|img_?|_mg_|gopr|dji_|pict|imgp|p|g[xh]?)?[\d_-]+"
            r"(?:\.\w{3,4})?",
            # A list of settings.
            r"(?>[\w .-]{1,30}[=:] ?(?:[\d.-]+|null|auto)[;,\n ]*){4,}[\w .=:-]{0,40}",
        )
    ),
    re.IGNORECASE,
)
_LONGEST = 600


def is_boilerplate(text: str) -> bool:
    line = text.strip()
    return line.lower().startswith("fbmd0") or bool(
        len(line) <= _LONGEST and _BOILERPLATE.fullmatch(line)
    )
