"""Routes for drone maps."""

from fastapi import APIRouter

from api.access import needs

router = APIRouter(prefix="/maps", tags=["maps"], dependencies=[needs("viewer")])
