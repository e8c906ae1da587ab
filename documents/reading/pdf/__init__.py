"""From a PDF to the tables printed in it."""
