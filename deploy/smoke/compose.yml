# Adds a stand-in for the model, so that the stack can be tested without a key or a GPU:
#   docker compose -f docker-compose.yml -f deploy/smoke/compose.yml up --build --wait
# with UPSTREAM_URL=http://upstream:8000/v1 and any UPSTREAM_API_KEY.
services:
  upstream:
    image: python:3.12-slim
    init: true
    user: nobody
    command: [python, /smoke/upstream.py, 0.0.0.0, "8000"]
    volumes: ["./deploy/smoke:/smoke:ro"]
    networks: [model]
