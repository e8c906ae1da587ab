"""Services that write participant records. Views and the API both call them."""
