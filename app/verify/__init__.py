"""`sluicegate verify`: planted values through the real server, to prove what is covered."""
