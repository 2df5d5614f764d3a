global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

# Compose's DNS gives an address for each replica, so scaled services are scraped whole.
# The alerts and the health dashboard rely on these two job names.
scrape_configs:
  - job_name: sluicegate-proxy
    dns_sd_configs:
      - {names: [proxy], type: A, port: 8080, refresh_interval: 10s}
  - job_name: sluicegate-worker
    dns_sd_configs:
      - {names: [worker], type: A, port: 8080, refresh_interval: 10s}
