-- One row per night in the schema. The `current_` views show the latest of them.
create table {{ path(ledger) }} (
    as_of date primary key,
    run_id text not null,
    delivered_at timestamptz not null default now()
);
comment on table {{ path(ledger) }} is {{ mark | literal }}
