"""The SDTM trial design datasets."""
