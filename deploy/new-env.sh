#!/bin/sh
# Adds a random value to .env, or to the file named, for each secret that it lacks.
set -eu

file=${1:-.env}
umask 077
touch "$file"
# Without a final newline, the first addition would join the last line.
[ -z "$(tail -c 1 "$file")" ] || echo >> "$file"

for name in APP_KEY ADMIN_KEY REDIS_PASSWORD GRAFANA_PASSWORD; do
  if ! grep -Eq "^[[:space:]]*(export[[:space:]]+)?${name}[[:space:]]*=" "$file"; then
    value=$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n')
    echo "$name=$value" >> "$file"
    echo "Added $name to $file"
  fi
done
