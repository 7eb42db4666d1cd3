# For plain `dagster dev` in this folder, which would otherwise forget its runs when it stops.
storage:
  sqlite:
    base_dir: .dagster-dev
compute_logs:
  module: dagster.core.storage.local_compute_log_manager
  class: LocalComputeLogManager
  config:
    base_dir: .dagster-dev/logs
telemetry:
  enabled: false
nux:
  enabled: false
