"""The chain of steps, and what it does to requests and to streamed replies."""
