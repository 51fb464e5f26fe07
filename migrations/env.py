"""Alembic runs this file for every command."""

from alembic import context

from store.database import open_engine
from store.tables import Table

engine = open_engine(context.config.attributes["settings"])
# As a writer, so that processes that start together migrate one after another.
with engine.execution_options(writing=True).begin() as connection:
    context.configure(connection, target_metadata=Table.metadata, render_as_batch=True, transactional_ddl=True)
    context.run_migrations()
engine.dispose()
