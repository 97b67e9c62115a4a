"""A job as the server last described it."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from minvol_client.errors import JobFailed, Refused


class Job(BaseModel):
    """Fields that are not listed here, such as `created_at`, are kept as the server sent them."""

    model_config = ConfigDict(frozen=True, extra="allow")

    id: str
    kind: str
    state: str
    progress: dict[str, Any] = Field(repr=False)
    error: dict[str, Any] | None = Field(repr=False)
    input: dict[str, Any] | None = Field(repr=False)
    outcome: dict[str, Any] | None = Field(repr=False)

    def __repr__(self) -> str:
        return f"Job(id={self.id!r}, kind={self.kind!r}, state={self.state!r})"

    __str__ = __repr__

    @property
    def has_ended(self) -> bool:
        return self.state not in ("queued", "running")

    def raise_unless_succeeded(self) -> None:
        if self.error and self.error.get("code") == "bad_input":
            raise Refused(self.error["message"], field=self.error.get("field"))
        if self.state != "succeeded":
            cause = f" {self.error['message']}" if self.error else ""
            raise JobFailed(f"Job {self.id} ended as {self.state}.{cause}")
