"""Patient ids that stand for nobody."""

import re

_PLACEHOLDER = re.compile(
    r"0*|x+|(anon(ymous|ymi[sz]ed)?|unknown|none|null|na|no|deidentified|removed|redacted"
    r"|default|dummy|empty|notavailable|unspecified|)(patient)?(id)?"
)


def is_placeholder_id(patient: str) -> bool:
    """Tell whether an id is blank, or is what anonymisers and typists put in place of one.

    Examples
    --------
    >>> from sklearn_medcbir.io import is_placeholder_id
    >>> is_placeholder_id("Anonymous"), is_placeholder_id("ANON-17")
    (True, False)
    """
    return bool(_PLACEHOLDER.fullmatch(re.sub(r"[\W_]", "", patient.lower())))
