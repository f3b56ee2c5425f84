"""What the name of a column says about it."""

import re

_ID_WORDS = "id|uid|uuid|guid|key|no|nr|number|code|phone|ssn|#"
_ID_NAME = re.compile(
    rf"(.* )?({_ID_WORDS})|id .*|index|idx|row|rownum|unnamed \d+|index level \d+"
    r"|(user|customer|client|patient|account|order|item|row)id"
)
_PLACE_CODE = re.compile(r"(.* )?(zip5?|zipcode|postcode|postal|plz|fips|cep)( .*)?")
_ENTITY = re.compile(
    r"(.* )?(customer|client|user|patient|person|subject|participant|member|employee|student"
    r"|account|household|device|company|merchant|vendor|supplier|email|mrn)( ?(id|name|code))?"
)


def is_id_name(name: str) -> bool:
    """Whether a name is one that identifiers have, such as `customer_id` or `OrderNo`."""
    return bool(_ID_NAME.fullmatch(_words(name)))


def is_code_name(name: str) -> bool:
    """Whether a name is one that identifiers or postal codes have."""
    return is_id_name(name) or bool(_PLACE_CODE.fullmatch(_words(name)))


def is_entity_name(name: str) -> bool:
    """Whether a name suggests the id of a customer, a patient or the like."""
    words = _words(name)
    return (is_id_name(name) and not words.endswith("code")) or bool(_ENTITY.fullmatch(words))


def _words(name: str) -> str:
    """Returns the words of a name in lower case, with one space between them."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return " ".join(re.findall(r"[^\W_]+|#", spaced))
