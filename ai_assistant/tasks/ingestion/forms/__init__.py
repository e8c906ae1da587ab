"""From the rows of a schedule, and the text that describes them, to forms and their edit checks."""
