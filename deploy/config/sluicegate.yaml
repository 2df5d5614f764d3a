# The configuration for Compose and Kubernetes, which set the upstream and Redis by variables.
# Add `policies` here; without them the built-in default applies.
keys:
  - {name: app, key_env: APP_KEY}
  - {name: admin, key_env: ADMIN_KEY, admin: true}
judging:
  in_proxy: false # left to the workers
