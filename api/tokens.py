"""Routes for tokens."""

from fastapi import APIRouter

from api import schemas
from api.access import needs
from api.context import Paged, TheStore
from store import tokens
from store.database import newest_first
from store.tables import Token

router = APIRouter(prefix="/tokens", tags=["tokens"], dependencies=[needs("admin")])


@router.post("", status_code=201)
def issue_token(store: TheStore, body: schemas.TokenRequest) -> schemas.NewToken:
    with store.writing() as db:
        row, secret = tokens.issue(db, body.name, body.role)
    return schemas.NewToken(**schemas.Token.model_validate(row).model_dump(), token=secret)


@router.get("")
def list_tokens(store: TheStore, paged: Paged) -> list[schemas.Token]:
    with store.reading() as db:
        return [schemas.Token.model_validate(row) for row in paged(lambda page: page.of(db, newest_first(Token)))]


@router.delete("/{token_id}")
def revoke_token(store: TheStore, token_id: str) -> schemas.Token:
    with store.writing() as db:
        return schemas.Token.model_validate(tokens.revoke(db, token_id))
