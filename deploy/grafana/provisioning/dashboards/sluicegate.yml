apiVersion: 1
providers:
  - name: sluicegate
    folder: Sluicegate
    type: file
    options:
      path: /etc/grafana/dashboards
