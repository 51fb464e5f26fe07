"""Alembic runs this file for every command."""

from alembic import context

from store.database import open_engine
from store.tables import Table

engine = open_engine(context.config.attributes["settings"])
with engine.begin() as connection:
    context.configure(connection, target_metadata=Table.metadata, render_as_batch=True, transactional_ddl=True)
    context.run_migrations()
engine.dispose()
