-- One row per night in the schema. The `current_` views show the latest of them.
create table if not exists {{ path(ledger) }} (
    as_of date primary key,
    run_id text not null,
    delivered_at timestamptz not null default now()
);
alter table {{ path(ledger) }} add revision integer not null default 0;
comment on column {{ path(ledger) }}.as_of is 'The night.';
comment on column {{ path(ledger) }}.run_id is 'The run that was delivered for it.';
comment on column {{ path(ledger) }}.delivered_at is 'When it was delivered.';
comment on column {{ path(ledger) }}.revision is 'How often its changes had been counted again.';
comment on table {{ path(ledger) }} is {{ ("One row per delivered night. " ~ mark) | literal }}
