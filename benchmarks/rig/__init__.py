"""What the speed and fault runs share: processes, a mock model, callers and their texts."""
