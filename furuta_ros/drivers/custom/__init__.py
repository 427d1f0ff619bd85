"""A driver class of the user's, with our servo, limits and watchdog around it."""
