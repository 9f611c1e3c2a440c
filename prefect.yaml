# A job's two deployments, for a Prefect server of your own. docs/scheduling.md has the steps.
name: segmill

# Reads the job file in SEGMILL_JOB, and picks names that no other job has on this server.
build:
  - segmill.flows.deployments.describe_job:
      id: job

# Workers run the installed package, so there is no code to fetch.
pull: []

deployments:
  - name: "{{ job.nightly }}"
    description: Segments the last day that had ended when the run was due.
    entrypoint: segmill.flows.segment.segment
    parameters:
      job_file: "{{ job.file }}"
    schedules:
      - cron: "{{ job.cron }}"
        timezone: "{{ job.timezone }}"
    work_pool:
      name: segmill
    concurrency_limit:
      limit: 1
      collision_strategy: ENQUEUE

  - name: "{{ job.backfill }}"
    description: Segments the missing nights from start to end.
    entrypoint: segmill.flows.backfill.backfill
    parameters:
      job_file: "{{ job.file }}"
    work_pool:
      name: segmill
    concurrency_limit:
      limit: 1
      collision_strategy: ENQUEUE
