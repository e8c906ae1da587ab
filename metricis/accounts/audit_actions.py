actions = [
    ("sign_in", "Signed in"),
    ("sign_out", "Signed out"),
    ("sign_in_refused", "Sign-in refused"),
    ("password_change", "Changed a password"),
    ("token_create", "Made an API token"),
]
