"""The route that lists the users."""

from datetime import UTC, datetime

from fastapi import APIRouter
from pydantic import BaseModel, Field

from minvol_api.routes.dependencies import Caller, TheService

router = APIRouter(tags=["users"])


class UserView(BaseModel):
    name: str
    is_active: bool = Field(description="False once their key is revoked.")
    created_at: datetime = Field(description="Of their latest key.")
    stored_bytes: int


class UserList(BaseModel):
    you: str = Field(description="The name that your key belongs to.")
    users: list[UserView]


@router.get("/users")
def list_users(service: TheService, user: Caller) -> UserList:
    """Everyone with a named key, for the administrator. Anyone else sees only themselves."""
    users = [
        UserView(**vars(each) | {"created_at": datetime.fromtimestamp(each.created_at, UTC)})
        for each in service.keys.listing()
        if user.is_admin or each.name == user.name
    ]
    return UserList(you=user.name, users=users)
