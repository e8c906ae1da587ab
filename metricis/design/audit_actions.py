actions = [
    ("version_create", "Opened a draft version"),
    ("version_submit", "Submitted a version for signature"),
    ("version_return", "Returned a version to draft"),
    ("version_approve", "Approved a version"),
    ("version_publish", "Published a version"),
    ("version_supersede", "Superseded a version"),
]
