"""The installation's own form library, which is shared by its studies and matched before the shipped one."""
