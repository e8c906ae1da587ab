"""Importing from the study's EDC: a three-way merge of the file, the stored rows and the previous file."""
