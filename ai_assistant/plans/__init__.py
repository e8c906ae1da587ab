"""Plans: natural-language requests turned into tool steps, which are approved and then executed."""
