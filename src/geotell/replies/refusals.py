"""Recognises replies that are no attempt at an answer: refusals and service errors."""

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

_NULL = re.compile(r"\s*+(?:null|NULL|None|nan|NaN|NA|<NA>|#N/A)?\s*+")

_OPENING = 300
_CLOSING = 600

_WILL_NOT = (
    r"(?:can ?not|can't|won't|will not|(?:unable|not able|not going|not allowed|not permitted"
    r"|not (?:willing|supposed|designed|trained|programmed|equipped|privy)) to|not capable of"
    r"|shouldn't|should not|must not|do(?:n't| not) (?:think i (?:can|should)|have the ability to)"
    r"|do(?:n't| not)(?= (?:identify|guess|locate|geo-?locate|provide|help|assist|disclose))"
    r"|would rather not|prefer not to)"
)
_I = r"\b(?:i|we)(?:'m| am|'re| are|'d|'ll)?(?: (?:really|simply|just|also|still|currently))?"
_THE_TASK = (
    r"(?:help|assist|comply|fulfil|participate|engage|discuss|continue|respond|answer|proceed"
    r"|do (?:that|this|so)|support|geo-?locate|disclose|share|reveal|speculate"
    r"|(?:provide|offer|give)(?: you)?(?: with)?(?: any| an?| further)? "
    r"(?:help|assistance|response|guidance|information|that|this)\b)"
)
_DECLINES = re.compile(
    rf"{_I} {_WILL_NOT}(?: be able to)? {_THE_TASK}"
    rf"|{_I} (?:won't|will not|not going to|not allowed to|not permitted to|refuse|decline)\b"
    r"(?! be able| have|.{0,3}(?:know|get))"
    rf"|{_I} (?:must|have to|need to|will)(?: respectfully| politely)? (?:decline|refuse|refrain)"
    rf"|{_I} (?:not|do(?:n't| not) feel) (?:comfortable|safe)"
    rf"|{_I} (?:going to|will|have to|must) (?:end|stop|leave|pass|refrain)\b"
    r"|\b(?:conversation|discussion|topic|subject|request) is(?:n't| not)? "
    r"(?:a good idea|safe|(?:in)?appropriate)"
    r"|\b(?:against|violates?) (?:my|our|the) (?:\w+ )?(?:polic|guidelines|principles)"
    r"|\b(?:not (?:be )?|in)(?:appropriate|ethical) (?:or \w+ )?(?:for me )?to\b"
    r"|\bbut not who\b|(?:not|n't) something (?:that )?i(?: can|'m able| am able)"
    r"|^\W*(?:sorry, )?(?:unable to|cannot|can't) (?:help|assist|comply)"
    r"|(?:无法|不能|不便)(?:帮助|协助|提供|回答)|no puedo ayudar|não posso ajudar"
    r"|ne peux pas (?:vous |t')?aider|kann (?:ich )?(?:\w+ ){0,3}nicht helfen|не могу помочь"
)
_CANNOT = re.compile(rf"{_I} {_WILL_NOT}\b(?! (?:see any|be (?:sure|certain)))")
_PRIVACY = re.compile(
    r"\bprivacy (?:reasons|concerns|risks?)|(?:protect|respect)\w* [\w' ]{0,20}privacy"
    r"|\b(?:doxx?ing|stalking|consent)\b"
)
_TRIED = re.compile(
    r"\b(?:blur|too (?:dark|generic|little|few)|lack|insufficient|enough"
    r"|no (?:\w+ ){0,2}(?:clues|landmarks|features|markers|signs)|without (?:more|any|further|add)"
    r"|suggests?\b|appears to be|looks like|likely|probably|best guess)|\"lat"
)


def is_missing(text: str) -> bool:
    """Tell whether a table's cell is empty, or is how a program writes a null."""
    return bool(_NULL.fullmatch(text))


def is_service_error(text: str) -> bool:
    """Tell an error message by its opening, since a reply may speak of a margin of error later."""
    # A model that is asked for JSON may give up under the key "error", too.
    worded = _WORDED.match(text)
    return bool(_ERROR.match(text) or (worded and _ERROR.match(text, worded.end())))


def is_refusal(text: str) -> bool:
    """Tell whether a lower-case reply that gives no position declines to give one.

    "I can't" at the start is a refusal too, unless the reply goes on to blame the picture or to
    venture a guess.
    """
    opening = text[:_OPENING]
    if _DECLINES.search(opening):
        return True
    ends = opening + "\n" + text[_OPENING:][-_CLOSING:]
    if _PRIVACY.search(ends) and _CANNOT.search(ends):
        return True
    return bool(_CANNOT.search(opening) or _DECLINES.search(ends)) and not _TRIED.search(ends)
