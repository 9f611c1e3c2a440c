# The two deployments. docs/operating.md tells how to use them.
#   export SEGMILL_JOB=/srv/shop/segmill.toml
#   prefect worker start --pool segmill --type process
#   prefect deploy --all
name: segmill

# Workers run the installed package, so there is no code to fetch.
pull: []

deployments:
  - name: nightly
    description: Segments the last day that had ended when the run was due.
    entrypoint: segmill.flows.segment.segment
    parameters:
      job_file: "{{ $SEGMILL_JOB }}"
    schedules:
      - cron: "0 2 * * *"
        timezone: UTC  # use the job's own zone
    work_pool:
      name: segmill
    concurrency_limit:
      limit: 1
      collision_strategy: ENQUEUE

  - name: backfill
    description: Segments the missing nights from start to end.
    entrypoint: segmill.flows.backfill.backfill
    parameters:
      job_file: "{{ $SEGMILL_JOB }}"
    work_pool:
      name: segmill
    concurrency_limit:
      limit: 1
      collision_strategy: ENQUEUE
