"""What the page may send."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field, StringConstraints

_ONE_LINE = AfterValidator(lambda text: " ".join(text.split()))
Name = Annotated[str, StringConstraints(max_length=100, pattern=r"\S"), _ONE_LINE]


class FromReviewer(BaseModel):
    reviewer: Name


class Renaming(FromReviewer):
    name: Name


class AboutRow(FromReviewer):
    row: int = Field(gt=-(2**53), lt=2**53, strict=True)


class GivenAnswer(AboutRow):
    """`seen` is how many answers the row had had when the page showed it.

    `saw_votes` says that the page showed a colleague's yes or no with it.
    """

    seen: int = Field(ge=0, strict=True)
    verdict: Literal["yes", "no", "skipped", "pending", "withdrawn"]
    reason: Annotated[str, StringConstraints(max_length=200), _ONE_LINE] = ""
    note: Annotated[str, StringConstraints(max_length=5000, strip_whitespace=True)] = ""
    final: bool = False
    saw_votes: bool = False


class Query(FromReviewer):
    words: str = Field("", max_length=500)
    only: str = Field("all", max_length=20)
    page: int = Field(1, ge=1, lt=2**31)


class Polling(BaseModel):
    """`known` is the version of the progress that the page has."""

    known: int = -1


class Download(BaseModel):
    file: Literal[
        "found.csv",
        "found.ris",
        "excluded.csv",
        "excluded.ris",
        "conflicts.csv",
        "duplicates.csv",
        "ledger.csv",
        "record.html",
    ]
