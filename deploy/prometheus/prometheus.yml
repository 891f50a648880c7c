# For docker-compose.yml, where the name `worker` resolves to every replica.
global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files:
  - alerts.yml
scrape_configs:
  - job_name: stream-svdd
    dns_sd_configs:
      - names: [worker]
        type: A
        port: 6066
