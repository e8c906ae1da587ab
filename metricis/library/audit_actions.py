actions = [
    ("library_form_save", "Saved a library form"),
    ("library_form_retire", "Retired a library form"),
]
