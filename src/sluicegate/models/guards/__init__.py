"""Safety classifiers behind an endpoint: guard models and OpenAI's moderation API."""
