"""The pages of participants, imports and cutover."""
