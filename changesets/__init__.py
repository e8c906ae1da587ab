"""ChangeSets: the only way to change a design."""
