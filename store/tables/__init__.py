"""The database. Times are seconds since the epoch; a change here needs a migration."""

from store.tables.access import *  # noqa: F403
from store.tables.base import *  # noqa: F403
from store.tables.data import *  # noqa: F403
from store.tables.flights import *  # noqa: F403
from store.tables.models import *  # noqa: F403
from store.tables.work import *  # noqa: F403
