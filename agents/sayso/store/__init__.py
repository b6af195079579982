"""SQL is the record; Redis only caches templates."""
