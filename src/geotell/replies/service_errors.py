"""Tells a service's or a client's error, saved in place of a reply, from a model's own words."""

import re

_STATUS = r"(?:40[0-9]|41[0-9]|42[0-9]|5[0-2][0-9])\b"
_ERROR = re.compile(
    rf"""[\s\[(<*_"'#!]*+(?:
        # Error: …   API error - …   [ERROR] …   Error code: 429   Request failed with …
        (?i:(?:(?:api|http|server|client|connection|network|request|internal|unexpected|unknown
            |timeout|fatal|openai|anthropic|gemini|rate[ _]?limit)[ _]){{0,2}}
            (?:error|exception|failed|failure)s?\b
            (?:[*_]*+\s*+(?:[:\])>(–—-]|\.?\s*+\Z|{_STATUS})
             |\ (?:code|occurred|while|during|with|after|calling|processing|generating
                  |communicating|in\ (?:api|request))\b))
        # openai.RateLimitError: …   ThrottlingException(…)   ResourceExhausted: …
      | (?:[\w.]{{0,80}}(?:Error|Exception|Timeout|Exhausted|Exceeded|Unavailable))(?:[:(]|\s*+\Z)
      | (?i:an?\ (?:\w+\ )?(?:error|exception)\ (?:has\ )?occurred)
      | Traceback\ \(most\ recent | HTTPS?ConnectionPool\(
        # HTTP 503   429 Too Many Requests   status_code: 500
      | (?i:https?(?:/[\d.]+)?|status(?:[ _]code)?)\W{{1,3}}{_STATUS}
      | {_STATUS}\W{{1,3}}(?i:too\ many|bad\ |internal|service\ |gateway|unauthori|forbidden
            |not\ found|client\ error|server\ error|resource|unavailable
            |invalid|overloaded|deadline|rate|quota)
      | (?i:(?:the\ )?(?:request|read|connection)\ (?:timed\ out|reset|refused|aborted)
          |timed?[ ]?out\W*+\Z|too\ many\ requests|service\ unavailable|bad\ gateway
          |(?:rate[ _]limit|quota)[ _](?:exceeded|reached)|max\ retries\ exceeded
          |you\ exceeded\ your\ current\ quota)
        # {{"error": {{…}}}}   {{"type": "error", …}}
      | \{{\s*+["'](?:error["']\s*+:\s*+\{{|type["']\s*+:\s*+["']error["'])
    )""",
    re.VERBOSE,
)
_WORDED = re.compile(r"""\s*+\{\s*+["']error["']\s*+:\s*+["']""")


def is_service_error(text: str) -> bool:
    """By its opening, since a reply may well speak of a margin of error further on."""
    # A model that is asked for JSON may give up under the key "error", too.
    worded = _WORDED.match(text)
    return bool(_ERROR.match(text) or (worded and _ERROR.match(text, worded.end())))
