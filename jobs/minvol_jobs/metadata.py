"""What a user says about a job, beside what it is to compute: a name, labels and a webhook."""

import unicodedata
from typing import Annotated, Any

import orjson
from pydantic import AfterValidator, Field, field_validator

from minvol.options import Arguments


def _one_line(text: str) -> str:
    if any(unicodedata.category(letter) in ("Cc", "Cs", "Zl", "Zp") for letter in text):
        raise ValueError("it must be one line of text, with no control characters")
    return text


def _no_separator(key: str) -> str:
    if ":" in key or "," in key:
        raise ValueError("a label's key may hold no colon or comma")
    return key


_OneLine = AfterValidator(_one_line)
Name = Annotated[str, Field(min_length=1, max_length=255), _OneLine]
Key = Annotated[str, Field(min_length=1, max_length=64), _OneLine, AfterValidator(_no_separator)]
Value = Annotated[str, Field(max_length=255), _OneLine]


class Naming(Arguments):
    """What can still be changed once the job is queued."""

    name: Name | None = Field(None, description="What to call the job, in up to 255 characters.")
    labels: dict[Key, Value] = Field(
        default_factory=dict,
        max_length=32,
        description="Up to 32 keys of up to 64 characters, each with a text of up to 255, to find "
        "the job by. In a query or a form: `subject:7,run:2`.",
    )

    @field_validator("labels", mode="before")
    @classmethod
    def _from_text(cls, labels: Any) -> Any:
        if not isinstance(labels, str):
            return {} if labels is None else labels
        if labels.lstrip().startswith("{"):  # as JSON, a value may hold a comma
            try:
                return orjson.loads(labels)
            except orjson.JSONDecodeError:
                raise ValueError('write subject:7,run:2, or JSON like {"subject": "7"}') from None
        pairs = [pair.partition(":") for pair in labels.split(",") if pair.strip()]
        if not all(colon for _, colon, _ in pairs):
            raise ValueError("write each label as key:value, as in subject:7,run:2")
        parsed = {key.strip(): value.strip() for key, _, value in pairs}
        if len(parsed) < len(pairs):
            raise ValueError("a key is given twice")
        return parsed


class Metadata(Naming):
    webhook: str | None = Field(
        None, max_length=2000, description="A URL that gets a signed POST when the job ends."
    )
