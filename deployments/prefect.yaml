# Deployments for a team's own Prefect server and workers. See docs/operating.md.
# A worker runs in a temporary folder, so every path here has to be absolute.
name: evalmill
pull: []

definitions:
  pool: &pool
    name: evalmill

deployments:
  - name: nightly
    entrypoint: evalmill.deployed.nightly
    work_pool: *pool
    parameters:
      suite: "{{ $EVALMILL_SUITE }}"
      workspace: "{{ $EVALMILL_WORKSPACE }}"
    schedules:
      - cron: "0 2 * * *"
        timezone: UTC

  - name: benchmark
    entrypoint: evalmill.deployed.benchmark
    work_pool: *pool
    parameters:
      workspace: "{{ $EVALMILL_WORKSPACE }}"

  - name: ingest
    entrypoint: evalmill.deployed.ingest
    work_pool: *pool
    parameters:
      workspace: "{{ $EVALMILL_WORKSPACE }}"

  - name: generate
    entrypoint: evalmill.deployed.generate
    work_pool: *pool
    parameters:
      workspace: "{{ $EVALMILL_WORKSPACE }}"
