"""The proxy: who may call, where requests go, and the way of one exchange through it."""
