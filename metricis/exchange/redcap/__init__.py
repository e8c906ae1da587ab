"""REDCap project XML and CSV files."""
