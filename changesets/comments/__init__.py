"""Comment threads on ChangeSet items, forms and versions."""
