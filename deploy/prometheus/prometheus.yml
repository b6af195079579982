global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [recording.yml, alerts.yml]

scrape_configs:
  - job_name: sayso
    # Compose answers a service's name with the address of each of its containers.
    dns_sd_configs:
      - {names: [gateway], type: A, port: 8470, refresh_interval: 10s}
      - {names: [vad, features, scoring, decision], type: A, port: 9471, refresh_interval: 10s}
    relabel_configs:
      - {source_labels: [__meta_dns_name], target_label: role}
