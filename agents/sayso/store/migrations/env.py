"""Alembic's entry point. `sayso.store.database` hands it a connection that already holds the lock."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], transactional_ddl=True)
context.run_migrations()
